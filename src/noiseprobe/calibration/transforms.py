"""Transforms that change an image's pixels but not its content, and a test of a dataset's invariance to them."""

from collections.abc import Sequence

import numpy as np

from noiseprobe.data.preprocessing import Pixels
from noiseprobe.stats.sample import Floats, Ints, Labels

# Each transform mirrors the image. The values are the rotation in degrees, and the shift as a fraction of the side.
# The last two produce new inputs even for a model that was trained with random flips.
TRANSFORMS = {"mirrored": (0, 0), "mirrored and shifted": (0, 1 / 16), "mirrored and rotated": (15, 0)}
DESCRIPTOR_SIDE = 32
DESCRIPTOR_CELLS = 4  # on each side


def transform_pixels(pixels: Pixels, transform_name: str) -> Pixels:
    """Apply the entry `transform_name` of `TRANSFORMS`."""
    import cv2

    (degrees, shift_fraction), (height, width) = TRANSFORMS[transform_name], pixels.shape[:2]
    matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), degrees, 1)
    if shift_fraction:  # An odd shift misaligns the copy with the grid of every strided layer.
        matrix[:, 2] += round(shift_fraction * min(height, width)) | 1
    mirrored_pixels = np.ascontiguousarray(pixels[:, ::-1])
    return np.asarray(
        cv2.warpAffine(
            mirrored_pixels, matrix, (width, height), flags=cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REFLECT
        )
    )


def compute_layout_descriptor(pixels: Pixels) -> Floats:
    """Return the mean color and the histogram of edge orientations in each cell of a coarse grid."""
    import cv2
    from skimage.feature import hog

    thumbnail = cv2.resize(pixels, (DESCRIPTOR_SIDE,) * 2, interpolation=cv2.INTER_AREA)
    cell_shape = (DESCRIPTOR_SIDE // DESCRIPTOR_CELLS,) * 2
    edge_histograms = hog(thumbnail, orientations=8, pixels_per_cell=cell_shape, cells_per_block=(1, 1), channel_axis=2)
    return np.append(edge_histograms, cv2.resize(thumbnail, (DESCRIPTOR_CELLS,) * 2, interpolation=cv2.INTER_AREA))


def label_copies(units: Ints) -> Labels:
    """Label originals as members and their copies as the holdout. A copy is in its original's unit."""
    is_original = np.arange(2 * len(units)) < len(units)
    return Labels(is_original, ~is_original, np.tile(units, 2))


def measure_detectability(originals: Sequence[Floats], copies: Sequence[Floats], units: Ints) -> float:
    """Return the AUC of a classifier of `originals` against `copies`, on images that it was not fitted on."""
    from noiseprobe.stats.auc import estimate_auc
    from noiseprobe.stats.shift import run_model_free_classifier

    descriptors = np.stack([*originals, *copies])
    scores = run_model_free_classifier(descriptors, label_copies(units), seed=0)
    return 0.5 if isinstance(scores, str) else estimate_auc(*scores).value
