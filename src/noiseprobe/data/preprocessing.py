"""Image preprocessing that reproduces how each supported trainer rotates, resizes and crops."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from noiseprobe.config.sizes import Size
from noiseprobe.config.trainers import DEFAULT_TRAINER, TRAINERS, Resampling, TrainerProfile
from noiseprobe.config.types import Trainer
from noiseprobe.data.bit_depth import SAMPLES_KEY, DepthRule, reduce_depth
from noiseprobe.data.buckets import BUCKET_FUNCTIONS, ROUNDING_FUNCTIONS, fit_nearest_bucket

CropMode = Literal["center", "start", "end", "none"]  # along the longer side; "none" stretches the image to the bucket

Pixels = NDArray[np.uint8]  # shape (height, width, 3), or a batch of those

UPRIGHT_SIZE_KEY = "noiseprobe.upright_size"  # in Image.info: the size once the EXIF orientation is applied
# No Pillow filter gives the same pixels as these.
OPENCV_FILTERS = {
    "area": "INTER_AREA",
    "linear": "INTER_LINEAR",
    "cubic": "INTER_CUBIC",
    "nearest": "INTER_NEAREST_EXACT",
}


class Transformation(NamedTuple):
    """The resize and the crop of one image."""

    resampling: Resampling | None  # None if the size does not change
    resized: Size
    bucket: Size
    offset: tuple[int, int]  # of the crop's left and top edges


@dataclass(frozen=True)
class ImagePreprocessor:
    """Converts an image from `open_image` to the pixels that a trainer gave to the model.

    Attributes:
        sizes: The output sizes (buckets). Each image gets the one with the nearest aspect ratio.
        trainer: The trainer whose profile is reproduced.
        is_grayscale: Whether to convert to grayscale. The output still has three channels.
        bucket_step: If set, the trainer's bucket rule derives each image's size from the area of `sizes[0]`, in
            multiples of this value.
        crop: The position of the crop.
        exif_rotation: Whether the EXIF orientation is applied. None follows `trainer`.
        resampling: The filter. None follows `trainer`.
        depth_rule: The reduction of 16-bit grayscale. None follows `trainer`.
    """

    sizes: tuple[Size, ...]
    trainer: Trainer = DEFAULT_TRAINER
    is_grayscale: bool = False
    bucket_step: int | None = None
    crop: CropMode = "center"
    exif_rotation: bool | None = None
    resampling: Resampling | None = None
    depth_rule: DepthRule | None = None

    @property
    def profile(self) -> TrainerProfile:
        return TRAINERS[self.trainer]

    @property
    def applies_exif_rotation(self) -> bool:
        return self.profile.exif == "applied" if self.exif_rotation is None else self.exif_rotation

    def __call__(self, image: Image.Image, crop_position: float | None = None) -> Pixels:
        """Resize `image` to cover its bucket and crop the excess. A `crop_position` in [0, 1) overrides `crop`."""
        uses_upright_size = self.profile.exif == "size-only" and self.exif_rotation is None
        size = image.info.get(UPRIGHT_SIZE_KEY, image.size) if uses_upright_size else image.size
        _, resized, bucket, (left, top) = self.compute_transformation(Size(*size), crop_position)
        output = self.reduce_depth(image)
        if resampling := self._select_resampling(Size(*image.size), resized):
            output = _resize_image(output, resized, resampling)
        output = output.crop((left, top, left + bucket.width, top + bucket.height))
        return np.array(output.convert("L").convert("RGB") if self.is_grayscale else output)

    def reduce_depth(self, image: Image.Image) -> Image.Image:
        """Return `image` with the 8-bit values that the trainer decodes. Only 16-bit grayscale changes."""
        if not (samples := image.info.get(SAMPLES_KEY)):
            return image
        is_scaled = samples.file_format in self.profile.scaled_16_bit_formats
        return reduce_depth(samples, self.depth_rule or ("scale" if is_scaled else "clip"))

    def compute_transformation(self, size: Size, crop_position: float | None = None) -> Transformation:
        if self.bucket_step:
            fit_bucket = BUCKET_FUNCTIONS[self.profile.bucket_rule]
            bucket, resized = fit_bucket(size, math.prod(self.sizes[0]), self.bucket_step)
        else:
            bucket, resized = fit_nearest_bucket(size, self.sizes, self.profile.size_rounding)
        resized = bucket if self.crop == "none" else resized
        left = self._compute_crop_offset(resized.width - bucket.width, crop_position)
        top = self._compute_crop_offset(resized.height - bucket.height, crop_position)
        return Transformation(self._select_resampling(size, resized), resized, bucket, (left, top))

    def _select_resampling(self, size: Size, resized: Size) -> Resampling | None:
        resampling = self.resampling or self.profile.resampling
        if resampling == "area-lanczos":
            resampling = "area" if resized.width <= size.width and resized.height <= size.height else "lanczos"
        return None if resized == size else resampling

    def _compute_crop_offset(self, excess: int, crop_position: float | None) -> int:
        if crop_position is not None:
            return int(crop_position * (excess + 1))
        if self.crop != "center":
            return excess if self.crop == "end" else 0
        return ROUNDING_FUNCTIONS[self.profile.offset_rounding](excess / 2)


def _resize_image(image: Image.Image, size: Size, resampling: Resampling) -> Image.Image:
    if resampling not in OPENCV_FILTERS:
        return image.resize(size, Image.Resampling[resampling.upper()])
    import cv2

    return Image.fromarray(cv2.resize(np.asarray(image), size, interpolation=getattr(cv2, OPENCV_FILTERS[resampling])))
