"""Candidate pairs for the crop search: each image is matched against a grid of windows of every other image.

A descriptor is a normalized block of low-frequency DCT coefficients. The signs of the lowest ones are a hash key, so a
window is compared only with the images that probe its bucket (multi-probe locality-sensitive hashing).
"""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from noiseprobe.data.array_types import FloatArray, IntArray
from noiseprobe.data.preprocessing import Pixels

OVERVIEW_SIZE = 32
FREQUENCY_COUNT = 7  # along each axis
MAX_KEY_BITS = 14
PROBE_BITS = 6  # an image probes every value of its least certain key bits
MIN_SIMILARITY = 0.7
CANDIDATES_PER_IMAGE = 6
CHUNK_IMAGES = 2048  # the number of images whose window descriptors are in memory at once
MAX_PRODUCT_SIZE = 2**22  # the number of similarities in memory at once

# The start and end of a window along one axis, as fractions of the side: in twelfths, and at least seven of them long.
INTERVALS = np.array([(start / 12, end / 12) for start in range(6) for end in range(start + 7, 13)], dtype=np.float32)
# (vertical, horizontal) frequencies from low to high, without the constant one.
FREQUENCIES = np.array(sorted(product(range(FREQUENCY_COUNT), repeat=2), key=lambda pair: math.hypot(*pair))[1:])


@dataclass(frozen=True)
class CropCandidates:
    """Row i proposes that image `crops[i]`, mirrored if `mirrored[i]`, is the window `boxes[i]` of `sources[i]`."""

    crops: IntArray
    mirrored: NDArray[np.bool_]
    sources: IntArray
    boxes: FloatArray  # pair, axis (y, x), (start, end)


def find_crop_candidates(overviews: Pixels, rows: IntArray, labels: IntArray) -> CropCandidates:
    """Return the most similar windows for each image in `rows`, among the images in `rows` with another label."""
    chunks = [rows[start : start + CHUNK_IMAGES] for start in range(0, len(rows), CHUNK_IMAGES)]
    full_interval = np.array([(0, 1)], dtype=np.float32)
    descriptors = np.concatenate([_compute_descriptors(overviews[chunk], full_interval) for chunk in chunks])
    queries = np.concatenate([descriptors, descriptors * np.where(FREQUENCIES[:, 1] % 2, -1, 1).astype(np.float32)])
    query_images, window_count = np.tile(rows, 2), len(INTERVALS) ** 2
    # About one bucket for each image keeps the comparisons for each window constant. Fewer bits miss fewer crops.
    key_bits = min(max(len(rows).bit_length(), PROBE_BITS), MAX_KEY_BITS)
    probes, probe_starts = _group_by_key(_compute_probe_keys(queries[:, :key_bits]).ravel())
    probes >>= PROBE_BITS

    # A match is a query's index and a window's (image * window_count + index within the image), with their similarity.
    matches, similarities = np.empty((2, 0), dtype=np.int64), np.empty(0, dtype=np.float32)
    for chunk in chunks:
        windows = _compute_descriptors(overviews[chunk], INTERVALS)
        order, window_starts = _group_by_key(_compute_keys(windows[:, :key_bits]))
        new_matches, new_similarities = [matches], [similarities]
        for key in np.flatnonzero(np.diff(window_starts) * np.diff(probe_starts)):
            bucket = order[window_starts[key] : window_starts[key + 1]]
            step, end = max(1, MAX_PRODUCT_SIZE // len(bucket)), probe_starts[key + 1]
            images = chunk[bucket // window_count]
            for start in range(probe_starts[key], end, step):
                query_indices = probes[start : min(start + step, end)]
                products = queries[query_indices] @ windows[bucket].T
                if not len(hits := np.flatnonzero(products.max(axis=1) > MIN_SIMILARITY)):
                    continue
                products = products[hits] * (labels[query_images[query_indices[hits]], None] != labels[images])
                best_columns = products.argmax(axis=1)
                window_ids = images[best_columns] * window_count + bucket[best_columns] % window_count
                new_matches.append(np.stack([query_indices[hits], window_ids]))
                new_similarities.append(products[np.arange(len(hits)), best_columns])
        del windows  # before the next chunk's are allocated
        matches, similarities = np.concatenate(new_matches, axis=1), np.concatenate(new_similarities)
        best_indices = _select_best_matches(matches[0] % len(rows), matches[1] // window_count, similarities)
        matches, similarities = matches[:, best_indices], similarities[best_indices]

    sources, window_indices = np.divmod(matches[1], window_count)
    boxes = INTERVALS[np.stack(np.divmod(window_indices, len(INTERVALS)), axis=1)]
    return CropCandidates(query_images[matches[0]], matches[0] >= len(rows), sources, boxes)


def _compute_descriptors(overviews: Pixels, intervals: FloatArray) -> FloatArray:
    """Return a row for each image, vertical interval and horizontal interval. A flat window's row is near zero."""
    # Each DCT basis function of each interval, integrated over each pixel.
    edges = np.clip((np.linspace(0, 1, OVERVIEW_SIZE + 1) - intervals[:, :1]) / np.diff(intervals), 0, 1)[:, None]
    integrals = edges * np.sinc(np.arange(FREQUENCY_COUNT)[:, None] * edges)
    basis = np.diff(integrals).reshape(-1, OVERVIEW_SIZE).astype(np.float32)
    # The amplitude spectrum of photographs falls with the frequency, and this weight flattens it in part.
    weights = (np.hypot(*FREQUENCIES.T) ** 0.6 * np.where(FREQUENCIES.all(axis=1), 2, 1)).astype(np.float32)
    descriptors = np.empty((len(overviews), len(intervals), len(intervals), len(FREQUENCIES)), dtype=np.float32)
    offsets = np.arange(len(intervals))[:, None] * FREQUENCY_COUNT
    indices = (offsets + FREQUENCIES[:, 0])[:, None] * len(basis) + offsets + FREQUENCIES[:, 1]
    for descriptor, overview in zip(descriptors, overviews, strict=True):
        gray = overview @ np.full(3, 1 / 3, dtype=np.float32)
        np.multiply((basis @ gray @ basis.T).take(indices), weights, out=descriptor)
    vectors = descriptors.reshape(-1, len(FREQUENCIES))
    vectors /= np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), 1)[:, None]
    return vectors


def _compute_keys(coefficients: FloatArray) -> NDArray[np.uint16]:
    return np.asarray((coefficients > 0) @ (1 << np.arange(coefficients.shape[1], dtype=np.uint16)))


def _compute_probe_keys(coefficients: FloatArray) -> NDArray[np.uint16]:
    keys = _compute_keys(coefficients)[:, None]
    for bits in np.abs(coefficients).argsort(axis=1)[:, :PROBE_BITS].T:
        keys = np.concatenate([keys, keys ^ (1 << bits[:, None]).astype(np.uint16)], axis=1)
    return keys


def _group_by_key(keys: NDArray[np.uint16]) -> tuple[IntArray, IntArray]:
    """Return the indices in key order, and the offset of each key's first index in them."""
    return keys.argsort(kind="stable"), np.append(0, np.bincount(keys, minlength=2**MAX_KEY_BITS).cumsum())


def _select_best_matches(crops: IntArray, sources: IntArray, similarities: FloatArray) -> IntArray:
    """Return the index of the best match of each pair, for the CANDIDATES_PER_IMAGE best sources of each crop."""
    order = np.flatnonzero(similarities > MIN_SIMILARITY)
    order = order[np.lexsort((-similarities[order], crops[order]))]
    order = order[np.sort(np.unique(crops[order] << 32 | sources[order], return_index=True)[1])]
    ranks = np.arange(len(order)) - np.searchsorted(crops[order], crops[order])
    return order[ranks < CANDIDATES_PER_IMAGE]
