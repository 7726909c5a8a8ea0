"""Pixel-space similarity of images."""

import numpy as np
from torch import Tensor
from torch.nn import functional

from noiseprobe.config.types import Distance
from noiseprobe.store.codecs import Array

MAX_DETAIL_SIDE = 32


def compute_similarity(distance: Distance, images: Array, other_images: Array) -> Array:
    """Return the similarity of each pair of 8-bit images, scaled to [0, 1]. L1 and L2 distances are negated."""
    pairs = zip(images, other_images, strict=True)
    return np.array([_compare_vectors(distance, image.ravel() / 255, other.ravel() / 255) for image, other in pairs])


def _compare_vectors(distance: Distance, a: Array, b: Array) -> float:
    match distance:
        case "l2":
            return -float(np.sqrt(np.mean((a - b) ** 2)))
        case "l1":
            return -float(np.mean(np.abs(a - b)))
        case "cosine":
            return float(a @ b / max(np.sqrt((a @ a) * (b @ b)), 1e-12))


def extract_detail(images: Tensor) -> Tensor:
    """Downsample and high-pass filter `images`, which keeps their edges and shapes.

    The overall color is removed, because the round trip of a correctly working pixel DDPM often changes it.
    """
    downsampled_images = functional.adaptive_avg_pool2d(
        images.permute(0, 3, 1, 2), (min(MAX_DETAIL_SIDE, images.shape[1]), min(MAX_DETAIL_SIDE, images.shape[2]))
    )
    return downsampled_images - functional.avg_pool2d(
        downsampled_images, 5, stride=1, padding=2, count_include_pad=False
    )
