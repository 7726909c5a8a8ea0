"""Reduction of 16-bit grayscale to 8 bits, in which the trainers differ."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

DepthRule = Literal["clip", "scale", "truncate", "window"]

FINETUNE_DEPTH_RULE: DepthRule = "window"
SAMPLES_KEY = "noiseprobe.samples"  # in Image.info: the `DeepSamples` of a 16-bit grayscale file
CLIPPED_FRACTION_KEY = "noiseprobe.clipped_fraction"  # in Image.info: of the pixels, by the rule "clip"
OUTLIER_FRACTION = 0.001  # of the pixels, at each end of a channel's range: hot pixels, or a small burned-in label
MIN_WINDOW, MAX_WINDOW = 16, 2**12


class DeepSamples(NamedTuple):
    values: NDArray[Any]  # from 0 to 65,535
    file_format: str | None  # Pillow's name for it


def get_recorded_depth_rule(training_record: Mapping[str, Any]) -> DepthRule:
    """Return the rule of a model that `finetune` trained. It truncated before it recorded `depth_rule`."""
    return FINETUNE_DEPTH_RULE if training_record.get("depth_rule") == FINETUNE_DEPTH_RULE else "truncate"


def reduce_depth(samples: DeepSamples, rule: DepthRule) -> Image.Image:
    """Return an 8-bit RGB image that keeps `samples` in its `info`.

    "clip" is Pillow's conversion, "scale" maps 65,535 to 255, and "truncate" keeps the high byte. "window" stretches
    values that span at most 12 bits to the full range, and truncates others.
    """
    values = samples.values
    if rule == "clip":
        levels = values
    elif rule == "scale":
        levels = np.rint(values / 257)
    else:
        levels = values >> 8
    if rule == "window":
        low, high = np.quantile(values, (OUTLIER_FRACTION, 1 - OUTLIER_FRACTION), method="nearest").tolist()
        if MIN_WINDOW <= high - low <= MAX_WINDOW:
            levels = (values.astype(np.int32) - low) * 255 // (high - low)
    image = Image.fromarray(levels.clip(0, 255).astype(np.uint8)).convert("RGB")
    image.info |= {SAMPLES_KEY: samples, CLIPPED_FRACTION_KEY: np.mean(values > 255) if rule == "clip" else 0}
    return image
