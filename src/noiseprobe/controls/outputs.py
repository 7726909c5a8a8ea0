"""Controls that the model outputs are complete, finite and not blank."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from noiseprobe.config.types import Role
from noiseprobe.controls.datasets import SET_TITLES
from noiseprobe.measurements.measurement import Measurement
from noiseprobe.schemas.result import Control
from noiseprobe.store.codecs import Array

MAX_BLANK_RANGE = 4  # of 255, in every channel
MAX_BLANK_FRACTION = 0.01
LOCAL_MODEL_ADVICE = "Check the model's weights and VAE; on a GPU, try --precision fp32."
ENDPOINT_ADVICE = "A blank image scores as a non-member. Disable the endpoint's safety filter."


def check_attacks_fitted(unfitted_attacks: Sequence[str]) -> Control:
    """Fail if any attack could not be fitted on the auxiliary images."""
    detail = (
        f"Outputs on the auxiliary images are missing or not finite, so {', '.join(unfitted_attacks)} could not be "
        "fitted."
        if unfitted_attacks
        else "Every attack that requires fitting was fitted on the auxiliary images only."
    )
    return Control(name="fitted", kind="sanity", held=not unfitted_attacks, detail=detail)


def find_blank_images(images: Array) -> Array:
    """Return a mask of the images in which no channel spans more than `MAX_BLANK_RANGE`."""
    return np.array(
        [np.ptp(image.transpose(2, 0, 1).reshape(3, -1).copy(), axis=1).max() <= MAX_BLANK_RANGE for image in images]
    )


def check_completeness(measured_count: int, image_count: int, *, has_sanity_outputs: bool) -> Control:
    """Fail unless every distinct image and every sanity measurement has its outputs."""
    passed = measured_count == image_count and has_sanity_outputs
    detail = (
        f"All {image_count:,} distinct images were scored."
        if passed
        else f"Shards are missing: {measured_count:,} of {image_count:,} images were measured"
        f"{'' if has_sanity_outputs else ', and the sanity controls on the models did not run'}. Run the audit again."
    )
    return Control(name="complete", kind="sanity", held=passed, detail=detail)


def check_outputs_finite(nonfinite_counts: Counter[Measurement], image_count: int) -> Control:
    """Fail if any output is NaN or infinite. The detail gives each model's highest count over its measurements."""
    max_counts = {measurement.role: count for measurement, count in reversed(nonfinite_counts.most_common()) if count}
    failures = [
        f"The {role}'s outputs are NaN or infinite for {count:,} of {image_count:,} images."
        for role, count in max_counts.items()
    ]
    detail = " ".join([*failures, LOCAL_MODEL_ADVICE]) if failures else "No output is NaN or infinite."
    return Control(name="outputs-finite", kind="sanity", held=not failures, detail=detail)


def check_outputs_not_blank(blank_masks: dict[Role, Array], groups: Array, *, is_remote: bool) -> Control:
    """Fail if a model's generated images are blank for more than `MAX_BLANK_FRACTION` of a set.

    Each set is checked separately: a safety filter that blanks members more often hides exactly the images that leak.
    If there are members, blank outputs for candidates are reported but do not fail the control.
    """
    set_masks = {group: groups == group for group in SET_TITLES if (groups == group).any()}
    sentences = [
        f"The {role}'s outputs are blank for "
        + ", ".join(
            f"{is_blank[rows].sum():,} of {rows.sum():,} {SET_TITLES[group]}" for group, rows in set_masks.items()
        )
        + "."
        for role, is_blank in blank_masks.items()
        if is_blank.any()
    ]
    if "member" in set_masks:
        set_masks.pop("candidate", None)
    passed = all(
        is_blank[rows].mean() <= MAX_BLANK_FRACTION for is_blank in blank_masks.values() for rows in set_masks.values()
    )
    if not passed:
        sentences.append(ENDPOINT_ADVICE if is_remote else LOCAL_MODEL_ADVICE)
    detail = " ".join(sentences) or "No output is blank."
    return Control(name="outputs-not-blank", kind="sanity", held=passed, detail=detail)
