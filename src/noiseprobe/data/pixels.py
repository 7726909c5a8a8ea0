"""Parallel image decoding, and the digest that identifies an image."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from noiseprobe.data.bit_depth import DeepSamples, reduce_depth
from noiseprobe.data.entries import ImageEntry
from noiseprobe.data.image_formats import find_unsupported_format, open_image_file
from noiseprobe.data.preprocessing import UPRIGHT_SIZE_KEY, Pixels
from noiseprobe.errors import ErrorCollector, InputError
from noiseprobe.utils.hashing import hash_bytes, hash_values
from noiseprobe.utils.progress import track_progress

MAX_ASPECT_RATIO = 64
PREFETCH_COUNT = 64
TRANSPARENT_KEY = "noiseprobe.transparent"  # in Image.info: whether the conversion to RGB discarded transparency
TRANSPOSING_ORIENTATIONS = (5, 6, 7, 8)

T = TypeVar("T")


def open_image(entry: ImageEntry, *, apply_exif_rotation: bool = True) -> Image.Image:
    """Decode `entry` to 8-bit RGB. The alpha channel is dropped without compositing, as in the trainers.

    16-bit grayscale keeps its samples in `info`, from which `ImagePreprocessor` derives each trainer's values.
    A HEIF file is always upright, because its rotation is part of decoding.
    """
    if unsupported := find_unsupported_format(entry.path):
        raise InputError(
            f"{entry.path}: {unsupported.name} files are not supported. Pass the images that the trainer read, or "
            f"convert this one with {unsupported.conversion}"
        )
    try:
        with open_image_file(entry.content) as image:
            if max(image.size) > MAX_ASPECT_RATIO * min(image.size):
                raise InputError(f"{entry.path}: the aspect ratio must be at most {MAX_ASPECT_RATIO}:1")
            image.load()
            if apply_exif_rotation:
                ImageOps.exif_transpose(image, in_place=True)
            is_transposed = not apply_exif_rotation and _has_transposing_orientation(image)
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, Image.DecompressionBombError) as error:
        cause = "Pillow does not recognize its format" if isinstance(error, UnidentifiedImageError) else error
        raise InputError(f"{entry.path}: cannot be read as an image: {cause}") from None
    if image.mode == "F":
        raise InputError(f"{entry.path}: floating-point pixels have no fixed range; save the image with 8 or 16 bits")
    if image.mode.startswith("I"):
        rgb_image = reduce_depth(DeepSamples(np.asarray(image).clip(0, 65535), image.format), "window")
    else:
        source = image.convert("RGBA") if image.mode == "P" else image
        has_alpha, pixel_count = source.mode in ("RGBA", "LA"), math.prod(source.size)
        rgb_image = source if source.mode == "RGB" else source.convert("RGB")
        # Pillow copies a PNG file's text chunks into `info`, where they could replace the keys of this package.
        rgb_image.info = {TRANSPARENT_KEY: has_alpha and source.getchannel("A").histogram()[255] < pixel_count}
    rgb_image.info[UPRIGHT_SIZE_KEY] = image.size[::-1] if is_transposed else image.size
    return rgb_image


def _has_transposing_orientation(image: Image.Image) -> bool:
    try:
        return image.getexif().get(ExifTags.Base.Orientation) in TRANSPOSING_ORIENTATIONS
    except (ValueError, SyntaxError):  # a trainer that ignores the orientation also ignores corrupt EXIF data
        return False


def hash_pixels(pixels: Pixels) -> str:
    return hash_bytes(pixels.tobytes())


def derive_image_digest(pixel_digest: str, caption: str) -> str:
    """Return the image digest, which covers the model's inputs (pixels and caption) and not the file name."""
    return hash_values(pixel_digest, caption)


def hash_image(pixels: Pixels, caption: str) -> str:
    return derive_image_digest(hash_pixels(pixels), caption)


def read_images(
    entries: Sequence[ImageEntry],
    transform: Callable[[ImageEntry, Image.Image], T],
    *,
    apply_exif_rotation: bool = True,
) -> Iterator[T]:
    """Decode `entries` on all cores, and yield `transform(entry, image)` for each readable one, in order.

    Raises:
        InputError: After the last result, with one problem for each image that failed.
    """

    def read_image(entry: ImageEntry) -> T:
        image = open_image(entry, apply_exif_rotation=apply_exif_rotation)
        try:
            return transform(entry, image)
        except InputError as error:
            raise InputError(f"{entry.path}: {error}") from None

    errors, remaining_entries = ErrorCollector(), iter(entries)
    # More threads than cores would only increase the number of decoded images in memory.
    core_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with (
        ThreadPoolExecutor(core_count) as pool,
        track_progress(f"reading {len(entries):,} images", len(entries)) as advance,
    ):
        futures: deque[Future[T]]
        futures = deque(pool.submit(read_image, entry) for entry in islice(remaining_entries, PREFETCH_COUNT))
        while futures:
            futures.extend(pool.submit(read_image, entry) for entry in islice(remaining_entries, 1))
            with errors.collect_errors():
                yield futures.popleft().result()
            advance(1)
    errors.raise_if_any()
