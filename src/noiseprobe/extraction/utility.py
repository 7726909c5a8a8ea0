"""The measurements of utility. The `extract` step runs them, because KID reuses its samples."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np

from noiseprobe.attacks.gd import MeanFeatureQuery
from noiseprobe.config.spec import InspectionSpec
from noiseprobe.config.types import ROLES, Role
from noiseprobe.extraction.sampling import get_sample_measurements
from noiseprobe.measurements.measurement import Measurement
from noiseprobe.measurements.queries import LossQuery
from noiseprobe.stats.sample import Ints

LOSS_TIMESTEPS = tuple(range(50, 1000, 100))  # the midpoints of ten equal parts of the schedule


def find_reason_against_utility(spec: InspectionSpec) -> str | None:
    """Return why an audit with `spec` measures no utility at all, or None."""
    if not spec.holdout:
        return "It needs a holdout."
    return "It needs the target's own base, which --inversion-model replaces." if spec.inversion_model else None


def get_loss_measurements(spec: InspectionSpec) -> dict[Role, Measurement]:
    """Return each model's loss on the holdout, under the same noise. There is none if it cannot be measured."""
    if spec.is_remote or find_reason_against_utility(spec):
        return {}
    return {role: Measurement(LossQuery(LOSS_TIMESTEPS), role, "random") for role in ROLES}


def get_feature_measurements(spec: InspectionSpec) -> dict[str, Measurement]:
    """Return the extractor's measurements on the samples of `base` and `target`, and on `holdout`."""
    requests = get_sample_measurements(spec)
    sources = {"base": requests["base"], "target": requests["prompt"], "holdout": None}
    return {name: Measurement(MeanFeatureQuery(), "extractor", source) for name, source in sources.items()}


def assign_sample_units(sample_captions: Sequence[str], image_captions: Sequence[str], image_units: Ints) -> Ints:
    """Return a unit for each sample: that of an image with its caption, on which it depends through the caption.

    The images that share a caption take its samples in turn.
    """
    units_by_caption: dict[str, list[int]] = {}
    for caption, unit in zip(image_captions, image_units.tolist(), strict=True):
        units_by_caption.setdefault(caption, []).append(unit)
    iterators = {caption: cycle(units) for caption, units in units_by_caption.items()}
    return np.array([next(iterators[caption]) for caption in sample_captions], dtype=np.int64)
