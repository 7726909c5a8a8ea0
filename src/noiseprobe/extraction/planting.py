"""Altered copies of real images, which test that the search finds a copy."""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from noiseprobe.data.preprocessing import Pixels


def reencode_image(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    image.save(buffer := io.BytesIO(), "JPEG", quality=int(rng.integers(60, 90)))
    return Image.open(buffer)


def mirror_image(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    return ImageOps.mirror(image)


def crop_image(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Remove a tenth of the width and of the height, at a random position."""
    left, top = rng.uniform(0, 0.1, 2) * image.size
    box = left, top, left + 0.9 * image.width, top + 0.9 * image.height
    return image.resize(image.size, Image.Resampling.BICUBIC, box)


def recolor_image(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Change the saturation, the order and gain of the channels, and the gamma."""
    values = np.asarray(ImageEnhance.Color(image).enhance(rng.uniform(0, 1.3)))[..., rng.permutation(3)] / 255
    return Image.fromarray((255 * rng.uniform(0.7, 1, 3) * values ** rng.uniform(0.7, 1.4)).astype(np.uint8))


ALTERATIONS: dict[str, Callable[[Image.Image, np.random.Generator], Image.Image]] = {
    "re-encoded": reencode_image,
    "mirrored": mirror_image,
    "cropped": crop_image,
    "recolored": recolor_image,
}


def plant_copies(images: Pixels, seed: int) -> Pixels:
    """Return a copy of each of `images`. The alterations are applied in turn."""
    rng, alterations = np.random.default_rng(seed), list(ALTERATIONS.values())
    return np.stack(
        [
            np.asarray(alterations[index % len(alterations)](Image.fromarray(image), rng))
            for index, image in enumerate(images)
        ]
    )
