"""Near-duplicate detection, and the independent units that duplicates and the user's groups form."""

import unicodedata
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from scipy import ndimage, sparse

from noiseprobe.data.array_types import FloatArray, IntArray
from noiseprobe.data.preprocessing import Pixels

THUMBNAIL_SIZE = 16
MIN_SIMILARITY = 0.95
BLOCK_SIZE = 512  # the similarity matrix is computed in blocks of this many rows and columns
COMPONENT_COUNT = 48  # principal components that the prefilter compares


def create_thumbnail(image: Image.Image) -> Pixels:
    """Return the central square at a fixed size, so that `split` and `audit` find the same duplicates."""
    return np.asarray(ImageOps.fit(image, (THUMBNAIL_SIZE, THUMBNAIL_SIZE), Image.Resampling.BILINEAR))


def label_near_duplicates(thumbnails: Pixels) -> IntArray:
    """Return a label for each image, shared by copies that were re-encoded, resized, brightened or mirrored.

    Only high-frequency detail is compared, because portraits or scans of different people share their coarse layout.
    """
    flat_pixels = np.ascontiguousarray(thumbnails).reshape(len(thumbnails), -1)
    dimension = flat_pixels.shape[1]
    _, unique_rows, inverse = np.unique(
        flat_pixels.view(f"V{dimension}").ravel(), return_index=True, return_inverse=True
    )
    unique_count = len(unique_rows)
    blocks = [np.arange(start, min(start + BLOCK_SIZE, unique_count)) for start in range(0, unique_count, BLOCK_SIZE)]

    def compute_vectors(indices: IntArray) -> FloatArray:
        return _compute_detail_vectors(thumbnails[unique_rows[indices]])

    # A projection never increases a distance, so a few principal components rule out nearly every pair.
    sample = compute_vectors(np.arange(0, unique_count, len(blocks))).reshape(-1, dimension)
    components = np.linalg.eigh(sample.T @ sample)[1][:, -COMPONENT_COUNT:]
    projections = [compute_vectors(block) @ components for block in blocks]
    labels = np.arange(unique_count)
    for index, row_block in enumerate(blocks):
        for column_block, projection in zip(blocks[index:], projections[index:], strict=True):
            is_close = _find_close_pairs(projections[index], projection[0])
            if column_block is row_block:
                is_close = np.triu(is_close, 1)
            if is_close.any():
                rows, columns = row_block[is_close.any(axis=1)], column_block[is_close.any(axis=0)]
                pairs = np.nonzero((compute_vectors(rows) @ compute_vectors(columns)[0].T).max(axis=0) > MIN_SIMILARITY)
                labels = _label_components(labels[rows[pairs[0]]], labels[columns[pairs[1]]], unique_count)[labels]
    return labels[inverse]


def _compute_detail_vectors(thumbnails: Pixels) -> FloatArray:
    """Return high-pass vectors of norm at most 1, with shape (2, image, dimension). Index 1 holds the mirror images."""
    detail = thumbnails.astype(np.float32)
    detail -= ndimage.uniform_filter(detail, (1, 5, 5, 1))
    vectors = np.stack([detail, detail[:, :, ::-1]]).reshape(2, len(detail), -1)
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=2, keepdims=True), 1))


def _find_close_pairs(row_vectors: FloatArray, column_vectors: FloatArray) -> NDArray[np.bool_]:
    """Return whether |a - b|^2 / 2 < 1 - MIN_SIMILARITY + 0.001 (for rounding), for row a or its mirror image."""
    closeness = row_vectors @ column_vectors.T
    closeness -= np.square(row_vectors).sum(axis=2, keepdims=True) / 2
    return np.asarray(closeness.max(axis=0) > np.square(column_vectors).sum(axis=1) / 2 + (MIN_SIMILARITY - 1.001))


def normalize_group_name(group: str) -> str:
    """Normalize case, Unicode form and spaces. Counting "Ann" and "ANN" as two groups would overstate the certainty."""
    return " ".join(unicodedata.normalize("NFKC", group).casefold().split())


def join_units(duplicate_labels: IntArray, groups: Sequence[str | None]) -> IntArray:
    """Return each image's unit: its connected component, where a shared duplicate label or group is an edge."""
    first_rows: dict[str, int] = {}
    linked_rows = [
        first_rows.setdefault(normalize_group_name(group), row) if group else row for row, group in enumerate(groups)
    ]
    return _label_components(duplicate_labels, duplicate_labels[linked_rows], len(duplicate_labels))[duplicate_labels]


def merge_labels(labels: IntArray, first_rows: IntArray, second_rows: IntArray) -> IntArray:
    """Return `labels` with those of each pair of rows merged. Without any pair, they are unchanged."""
    return _label_components(labels[first_rows], labels[second_rows], len(labels))[labels]


def _label_components(sources: IntArray, targets: IntArray, node_count: int) -> IntArray:
    """Return each node's connected component in the undirected graph with the edges (sources[i], targets[i])."""
    graph = sparse.coo_array((np.ones(len(sources), dtype=bool), (sources, targets)), shape=(node_count, node_count))
    return np.asarray(sparse.csgraph.connected_components(graph, directed=False)[1], dtype=np.int64)
