"""Notices of the assumptions that neither a training record nor the model can confirm."""

from noiseprobe.models.model_ref import ModelRef
from noiseprobe.schemas.result import Notice

ENDPOINT_NOTICE = (
    "An endpoint returns only images, so the audit could not check that it was trained on the members, with these "
    "captions and at this resolution and crop, and not on the holdout."
)
NO_RECORD_NOTICE = (
    "No record confirms the target's training set, so the controls tested the model's outputs instead. They cannot "
    "rule out: wrong members, if the fine-tuning was very light or noisy, or leaks near the limit; other training "
    "images that leak more than the members; a holdout of which a small fraction was trained on; a holdout that was "
    "trained on with random flips, if the images are aligned or were also cropped and rotated; and captions, "
    "preprocessing, a LoRA scale, a base or a noise schedule that differ only slightly from those used in training."
)
NO_HOLDOUT_NOTICE = (
    "No record confirms the target's training set, and there is no holdout to check it against. The audit cannot rule "
    "out other training images, or members, captions and preprocessing that differ only slightly from the training's."
)


def list_assumptions(target: ModelRef, *, is_verified: bool, has_holdout: bool) -> list[Notice]:
    """Return no notice if `is_verified`: the control `training-record` then states the remaining assumptions."""
    local_notice = NO_RECORD_NOTICE if has_holdout else NO_HOLDOUT_NOTICE
    return [] if is_verified else [Notice(text=ENDPOINT_NOTICE if target.is_remote else local_notice)]
