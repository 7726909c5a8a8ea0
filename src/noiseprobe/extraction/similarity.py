"""The search for each image's nearest sample, which may be mirrored, cropped or recolored.

Only aligned detail is compared. A semantic embedding would also match a new picture of the same subject.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from noiseprobe.data.array_types import IntArray
from noiseprobe.data.preprocessing import Pixels
from noiseprobe.extraction.alignment import (
    COARSE_BAND,
    FINE_BAND,
    THUMBNAIL_SIZE,
    Band,
    align_pairs,
    apply_band_pass,
    compute_centers,
)
from noiseprobe.stats.sample import Floats

DESCRIPTOR_BAND = Band(12, (2.1, 4.8))
# Each stage keeps the best samples for each image: a band, its alignment steps, and the samples that it receives.
STAGES = ((COARSE_BAND, 3, 12), (FINE_BAND, 2, 3))
MAX_PRODUCT_SIZE = 2**24  # the number of descriptor similarities in memory at once
MAX_BATCH_IMAGES = 32

# The part of an image that a sample may show: its scale, and its center from -1 to 1. Alignment refines it.
WINDOWS = [
    (1.0, 0.0, 0.0),
    *((0.88, y, x) for y in (-0.1, 0, 0.1) for x in (-0.1, 0, 0.1)),
    *((1.0, y, x) for y, x in ((-0.2, 0), (0.2, 0), (0, -0.2), (0, 0.2))),
    *((0.78, y, x) for y in (-0.15, 0, 0.15) for x in (-0.15, 0, 0.15)),
    (1.15, 0.0, 0.0),
]
# The maps from a sample's coordinates to the image's, for each window and its mirror image.
SCALES = torch.tensor([(scale, sign * scale) for scale, _, _ in WINDOWS for sign in (1, -1)])[..., None]
OFFSETS = torch.tensor([(y, x) for _, y, x in WINDOWS for _ in (1, -1)])[..., None]


class NearestSamples(NamedTuple):
    """For each image, the index of its nearest sample and their distance, from 0 for a copy to 1."""

    indices: IntArray
    distances: Floats


def create_thumbnails(images: Iterable[Pixels]) -> Pixels:
    size = THUMBNAIL_SIZE, THUMBNAIL_SIZE
    return np.stack([np.asarray(Image.fromarray(image).resize(size, Image.Resampling.LANCZOS)) for image in images])


@torch.inference_mode()
def find_nearest_samples(images: Pixels, samples: Pixels, labels: IntArray | None = None) -> NearestSamples:
    """Find the nearest of the thumbnails `samples` for each of the thumbnails `images`.

    With `labels`, `samples` are the images themselves, and none matches an image with its own label. An image without
    any match has the distance 1.
    """
    batches = (samples[start : start + MAX_BATCH_IMAGES] for start in range(0, len(samples), MAX_BATCH_IMAGES))
    descriptors = torch.cat([_compute_descriptors(_convert_to_tensor(batch), 1)[:, 0] for batch in batches])
    batch_size = max(1, min(MAX_BATCH_IMAGES, MAX_PRODUCT_SIZE // (len(SCALES) * len(samples))))
    matches = []
    for rows in (slice(start, start + batch_size) for start in range(0, len(images), batch_size)):
        batch = _convert_to_tensor(images[rows])
        similarities, windows = (_compute_descriptors(batch, len(SCALES)) @ descriptors.T).abs().max(dim=1)
        if labels is not None:
            similarities[labels[rows, None] == labels] = -torch.inf
        matches.append(_refine_matches(batch.mean(dim=1, keepdim=True), samples, similarities, windows))
    indices, distances = (torch.cat(column) for column in zip(*matches, strict=True))
    return NearestSamples(indices.numpy(), distances.clamp(max=1).double().numpy())


def _refine_matches(images: Tensor, samples: Pixels, similarities: Tensor, windows: Tensor) -> tuple[Tensor, Tensor]:
    """Align ever fewer samples, starting from each pair's best window. Return the best sample and its distance."""
    rows = torch.arange(len(images))[:, None]
    distances, indices = (-similarities).topk(min(len(samples), STAGES[0][2]), largest=False)
    warps = torch.cat([1 / SCALES, -OFFSETS / SCALES], dim=2)[windows[rows, indices]]
    for band, step_count, sample_count in STAGES:
        columns = distances.argsort(dim=1)[:, :sample_count]
        is_excluded, indices = distances[rows, columns].isinf(), indices[rows, columns]
        distances, warps = align_pairs(
            images.repeat_interleave(indices.shape[1], dim=0),
            _convert_to_tensor(samples[indices.flatten().numpy()]),
            warps[rows, columns].flatten(0, 1),
            band,
            step_count,
        )
        distances, warps = (
            distances.view_as(indices).masked_fill(is_excluded, torch.inf),
            warps.unflatten(0, indices.shape),
        )
    distances, columns = distances.min(dim=1)
    return indices[rows[:, 0], columns], distances


def _compute_descriptors(images: Tensor, window_count: int) -> Tensor:
    """Return a unit vector of coarse detail for each image and each of the first `window_count` windows."""
    scales = SCALES[:window_count]
    positions = compute_centers(DESCRIPTOR_BAND.grid_size) * scales + OFFSETS[:window_count]
    detail = apply_band_pass(images.mean(dim=1)[:, None, None], positions, scales, DESCRIPTOR_BAND)
    return functional.normalize((detail.sign() * detail.abs().sqrt()).flatten(2), dim=2)


def _convert_to_tensor(thumbnails: Pixels) -> Tensor:
    return torch.tensor(thumbnails).permute(0, 3, 1, 2).contiguous().float()
