"""Image signatures for duplicate detection. They are independent of the audit's resolution."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from noiseprobe.data.array_types import IntArray
from noiseprobe.data.bit_depth import SAMPLES_KEY, reduce_depth
from noiseprobe.data.blanks import BlankCause, find_blank_cause
from noiseprobe.data.duplicates.crop_matching import verify_crops
from noiseprobe.data.duplicates.crop_search import OVERVIEW_SIZE, find_crop_candidates
from noiseprobe.data.duplicates.near_duplicates import create_thumbnail, label_near_duplicates, merge_labels
from noiseprobe.data.preprocessing import ImagePreprocessor, Pixels
from noiseprobe.utils.hashing import hash_bytes


@dataclass(frozen=True, slots=True)
class Signature:
    thumbnail: Pixels  # of the central square
    overview: Pixels  # the whole image, resized to a square
    blank_cause: BlankCause | None


def compute_signature(image: Image.Image, preprocessor: ImagePreprocessor | None = None) -> Signature:
    """Only the blank cause depends on `preprocessor`. Without one, 16-bit grayscale is judged by its high byte."""
    decoded_image = image
    if samples := image.info.get(SAMPLES_KEY):
        decoded_image = preprocessor.reduce_depth(image) if preprocessor else reduce_depth(samples, "truncate")
    overview = image.resize((OVERVIEW_SIZE, OVERVIEW_SIZE), Image.Resampling.LANCZOS, reducing_gap=3)
    return Signature(create_thumbnail(image), np.asarray(overview), find_blank_cause(decoded_image))


def label_duplicates(signatures: Sequence[Signature]) -> IntArray:
    """Return a label for each image, shared by near-duplicates and by an image and its crops.

    The partition does not depend on the order of `signatures`, so `split` and `audit` agree on the same images.
    """
    labels = label_near_duplicates(np.stack([signature.thumbnail for signature in signatures]))
    overviews = np.stack([signature.overview for signature in signatures])
    # One row for each distinct image, in digest order.
    rows_by_digest = {
        hash_bytes(signature.overview.tobytes() + signature.thumbnail.tobytes()): row
        for row, signature in enumerate(signatures)
    }
    candidates = find_crop_candidates(overviews, np.array([row for _, row in sorted(rows_by_digest.items())]), labels)
    is_crop = verify_crops(overviews, candidates)
    return merge_labels(labels, candidates.crops[is_crop], candidates.sources[is_crop])
