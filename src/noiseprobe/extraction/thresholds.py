"""The distances below which a sample counts as a copy of an image, or as a near copy."""

from typing import NamedTuple

import numpy as np

from noiseprobe.data.array_types import IntArray
from noiseprobe.data.preprocessing import Pixels
from noiseprobe.extraction.similarity import find_nearest_samples
from noiseprobe.stats.sample import Floats

MIN_DISTANCE = 0.03  # a sample that is this close is a copy, even of an image that has a near twin
MAX_NEAR_DISTANCE = 0.35
COPY_FACTOR = 0.35  # times the neighbor's squared distance: the more alike the photos, the closer a new one can be
NEAR_RATIO = 0.5  # of the distance to the nearest image that is known not to be a copy


class Thresholds(NamedTuple):
    """For each image: the limit for a copy, and the wider one for a sample that is a copy or a similar shot."""

    copy: Floats
    near_copy: Floats


def compute_thresholds(images: Pixels, duplicate_labels: IntArray, base_distances: Floats) -> Thresholds:
    """A copy must be much closer to its image than any other picture of the subject is.

    Args:
        images: The thumbnails of the audited images.
        duplicate_labels: Equal for near-duplicates, which say nothing about the distance between different pictures.
        base_distances: The distance of each image to the nearest sample of the base, which was not trained on it.
    """
    distances = find_nearest_samples(images, images, duplicate_labels).distances
    near_copy = np.minimum(
        np.clip(NEAR_RATIO * distances, MIN_DISTANCE, MAX_NEAR_DISTANCE), NEAR_RATIO * base_distances
    )
    copy = np.maximum(COPY_FACTOR * np.minimum(distances, base_distances) ** 2, MIN_DISTANCE)
    return Thresholds(np.minimum(copy, near_copy), near_copy)
