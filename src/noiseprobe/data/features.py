"""Features of an image and its caption that need no model: the inputs of the model-free shift control."""

import numpy as np
from numpy.typing import NDArray

from noiseprobe.data.preprocessing import Pixels


def compute_pixel_features(pixels: Pixels) -> NDArray[np.float64]:
    """Return the mean color, contrast, saturation, clipped fractions, log size, and sharpness at three scales."""
    channels = np.ascontiguousarray(pixels.transpose(2, 0, 1), dtype=np.float32) / 255
    gray = channels.mean(axis=0)
    contrast = float(gray.std())
    features = [*channels.mean(axis=(1, 2)), contrast, np.ptp(channels, axis=0).mean()]
    features += [(gray < 0.02).mean(), (gray > 0.98).mean(), *np.log2(gray.shape)]
    for step in (1, 2, 4):
        views = [view for view in (gray, gray.T) if 2 * step < len(view)]
        second_differences = (view[2 * step :] - 2 * view[step:-step] + view[: -2 * step] for view in views)
        sharpness = sum(np.abs(difference).mean() for difference in second_differences)
        features.append(np.log((sharpness + 1e-3) / (contrast + 1e-3)))
    return np.array(features, dtype=np.float64)


def compute_caption_features(caption: str) -> NDArray[np.float64]:
    """Return `log1p` of the character count and of the word count."""
    return np.log1p([len(caption), len(caption.split())], dtype=np.float64)
