"""Detection of blank images, which are nearly uniform after decoding to 8-bit RGB."""

from typing import Literal

import numpy as np
from PIL import Image

from noiseprobe.data.bit_depth import CLIPPED_FRACTION_KEY, OUTLIER_FRACTION, SAMPLES_KEY
from noiseprobe.data.pixels import TRANSPARENT_KEY

MAX_UNIFORM_RANGE = 8  # in 8-bit levels
TWELVE_BIT_RANGE = 16  # the 8-bit levels that 12 bits of a 16-bit file are reduced to
MAX_CLIPPED_FRACTION = 0.5

BlankCause = Literal["16-bit", "clipped", "transparent", "black", "uniform"]


def find_blank_cause(image: Image.Image) -> BlankCause | None:
    """Return why `image`, from `open_image` or `reduce_depth`, is blank, or None if it is not."""
    cumulative = np.reshape(image.histogram(), (3, 256)).cumsum(axis=1) / (image.width * image.height)
    lowest, highest = (cumulative <= OUTLIER_FRACTION).sum(axis=1), (cumulative < 1 - OUTLIER_FRACTION).sum(axis=1)
    value_range, is_black = (highest - lowest).max(), highest.max() < TWELVE_BIT_RANGE
    if image.info.get(CLIPPED_FRACTION_KEY, 0) > MAX_CLIPPED_FRACTION:
        return "clipped"
    if SAMPLES_KEY in image.info and value_range <= TWELVE_BIT_RANGE:
        return "16-bit"
    if value_range > MAX_UNIFORM_RANGE and not is_black:
        return None
    if image.info.get(TRANSPARENT_KEY):
        return "transparent"
    return "black" if is_black else "uniform"
