"""Verification of crop candidates: each window is aligned with its crop, and their detail is compared."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from noiseprobe.data.array_types import FloatArray
from noiseprobe.data.duplicates.crop_search import OVERVIEW_SIZE, CropCandidates
from noiseprobe.data.preprocessing import Pixels

BATCH_PAIRS = 256
GRID_SIZE = 20  # samples along each side of a window
BLUR_SIGMA = 0.9 / OVERVIEW_SIZE  # as a fraction of a window's side
MIN_WINDOW_SIDE = 0.5
ALIGNMENT_STEPS = 6
MAX_STEP = 0.08  # of one edge in one step, as a fraction of the window's side
# The correlation that a match needs, by the fraction of the source's area that the window covers. Different images
# with one layout, such as portraits or icons, resemble each other most when nearly all of each is compared.
WINDOW_AREAS, MIN_CORRELATIONS = (0.65, 0.8), (0.95, 0.99)
# Detail that is faint, a single spot, or parallel stripes is common to unrelated images, and identifies no crop.
MIN_DETAIL_NORM = 8  # in 8-bit levels, over all samples and channels
MIN_DETAIL_SAMPLES = 16
MAX_STRIPE_FRACTION = 0.9

# Sample positions, as fractions of a window's side. The border is excluded, because a crop lacks the pixels beyond it.
GRID = np.linspace(0.05, 0.95, GRID_SIZE, dtype=np.float32)
PIXEL_CENTERS = (np.arange(OVERVIEW_SIZE, dtype=np.float32) + 0.5) / OVERVIEW_SIZE
FULL_IMAGE_BOX = np.array([[(0, 1), (0, 1)]], dtype=np.float32)


def verify_crops(overviews: Pixels, candidates: CropCandidates) -> NDArray[np.bool_]:
    """Return whether each candidate is a crop. The result for a pair does not depend on the other pairs."""
    is_crop = np.zeros(len(candidates.crops), dtype=bool)
    for start in range(0, len(is_crop), BATCH_PAIRS):
        batch = slice(start, start + BATCH_PAIRS)
        crops, sources = (
            np.ascontiguousarray(overviews[rows[batch]].transpose(0, 3, 1, 2), dtype=np.float32)
            for rows in (candidates.crops, candidates.sources)
        )
        crops = np.where(candidates.mirrored[batch, None, None, None], crops[..., ::-1], crops)
        templates = _sample_windows(crops, FULL_IMAGE_BOX)
        boxes = _align_windows(templates.mean(axis=1), sources.mean(axis=1, keepdims=True), candidates.boxes[batch])
        expected, actual = _extract_detail(templates), _extract_detail(_sample_windows(sources, boxes))
        min_correlations = np.interp(np.diff(boxes).prod(axis=(1, 2)), WINDOW_AREAS, MIN_CORRELATIONS)
        is_crop[batch] = ((expected * actual).sum(axis=(1, 2, 3)) > min_correlations) & _is_distinctive(expected)
    return is_crop


def _sample_windows(images: FloatArray, boxes: FloatArray) -> FloatArray:
    """Sample each box on GRID, through a Gaussian that scales with the box, so crop and source have equal blur."""
    lengths = np.diff(boxes)
    distances = (boxes[..., :1] + lengths * GRID)[..., None] - PIXEL_CENTERS
    distances /= BLUR_SIGMA * np.maximum(lengths, MIN_WINDOW_SIDE)[..., None]
    weights = np.exp(-np.minimum(np.square(distances) / 2, 30))  # the limit avoids slow subnormal numbers
    weights /= weights.sum(axis=-1, keepdims=True)
    return np.asarray(weights[:, None, 0] @ images @ weights[:, None, 1].mT)


def _align_windows(templates: FloatArray, sources: FloatArray, boxes: FloatArray) -> FloatArray:
    """Move the four edges of each box until it shows its template (inverse compositional Lucas-Kanade)."""

    def apply_high_pass(samples: FloatArray) -> FloatArray:
        high_pass = samples - ndimage.uniform_filter(samples, 7, axes=(-2, -1))
        return np.asarray(high_pass.reshape(len(samples), -1, GRID_SIZE**2))

    def compute_norms(rows: FloatArray) -> FloatArray:
        return np.asarray(np.linalg.norm(rows, axis=2, keepdims=True) + 1e-3)

    dy, dx = np.gradient(templates, GRID[1] - GRID[0], axis=(1, 2))
    edge_gradients = np.stack([dy * (1 - GRID[:, None]), dy * GRID[:, None], dx * (1 - GRID), dx * GRID], axis=1)
    expected = apply_high_pass(templates)
    expected, jacobian = expected / compute_norms(expected), apply_high_pass(edge_gradients) / compute_norms(expected)
    solver = np.linalg.solve(jacobian @ jacobian.mT + 0.01 * np.eye(4, dtype=np.float32), jacobian)
    for _ in range(ALIGNMENT_STEPS):
        actual = apply_high_pass(_sample_windows(sources, boxes))
        steps = (solver @ (expected - actual / compute_norms(actual)).mT).reshape(-1, 2, 2)
        boxes = boxes + np.clip(steps, -MAX_STEP, MAX_STEP) * np.diff(boxes)
        boxes = np.clip(boxes, (0, MIN_WINDOW_SIDE), (1 - MIN_WINDOW_SIDE, 1)).astype(np.float32)
    return boxes


def _extract_detail(samples: FloatArray) -> FloatArray:
    """Return each window minus its 5 x 5 box blur, with a norm of 1, or less if it is under MIN_DETAIL_NORM."""
    detail = (samples - ndimage.uniform_filter(samples, 5, axes=(2, 3)))[:, :, 2:-2, 2:-2]
    norms = np.sqrt(np.square(detail).sum(axis=(1, 2, 3), keepdims=True))
    return np.asarray(detail / np.maximum(norms, MIN_DETAIL_NORM))


def _is_distinctive(detail: FloatArray) -> NDArray[np.bool_]:
    energy = np.square(detail).sum(axis=1)
    is_spread_out = np.square(energy).sum(axis=(1, 2)) < 1 / MIN_DETAIL_SAMPLES
    stripe_energy = [np.square(detail.mean(axis=axis)).sum(axis=(1, 2)) * detail.shape[axis] for axis in (2, 3)]
    return np.asarray(is_spread_out & (np.maximum(*stripe_energy) < MAX_STRIPE_FRACTION))
