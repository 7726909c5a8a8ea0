"""Views: the candidate preprocessing settings and LoRA scales of the target's training."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from noiseprobe.config.sizes import Size, format_resolution, parse_sizes
from noiseprobe.config.trainers import TRAINERS, Resampling
from noiseprobe.data.bit_depth import DepthRule
from noiseprobe.data.preprocessing import CropMode, ImagePreprocessor, Transformation
from noiseprobe.models.formats.model_files import CONFIG_FILE, read_json
from noiseprobe.models.model_ref import ModelRef
from noiseprobe.models.preprocessing import get_default_bucket_step
from noiseprobe.schemas.record import Record

RESOLUTION_RATIOS = (0.25, 0.5, 0.625, 0.75, 0.875, 1, 1.25, 1.5, 2)  # relative to the model's native resolution
TYPICAL_SIDE_MULTIPLE = 64  # of the resolutions at which large models are trained
MAX_SEARCHED_SIDE = 1536
MIN_LATENT_SIDE = 4
FILTER_NAMES: dict[Resampling, str] = {"lanczos": "Lanczos", "area-lanczos": "area"}  # the others keep their names
DEPTH_DESCRIPTIONS: dict[DepthRule, str] = {
    "clip": "16-bit values clipped",
    "scale": "16-bit values scaled",
    "window": "12-bit values stretched",
}
CROP_DESCRIPTIONS: dict[CropMode, str] = {
    "center": "center crop",
    "start": "crop at the left or top",
    "end": "crop at the right or bottom",
    "none": "stretched without a crop",
}


class View(Record):
    """The preprocessing of the audited images, and the scale of the target's LoRA."""

    preprocessor: ImagePreprocessor
    lora_scale: float | None = None  # None keeps the scale in the LoRA's files

    def describe(self) -> str:
        """Return a one-line description for control details and the report."""
        preprocessor = self.preprocessor
        resampling = preprocessor.resampling or preprocessor.profile.resampling
        settings = [
            f"{format_resolution(preprocessor.sizes)} px",
            *([f"{preprocessor.trainer}'s buckets"] if _has_default_buckets(preprocessor) else []),
            f"{FILTER_NAMES.get(resampling, resampling)} resampling",
            CROP_DESCRIPTIONS[preprocessor.crop],
            f"EXIF rotation {'applied' if preprocessor.applies_exif_rotation else 'ignored'}",
        ]
        if preprocessor.depth_rule in ("clip", "scale"):
            settings.append(DEPTH_DESCRIPTIONS[preprocessor.depth_rule])
        if self.lora_scale:
            settings.append(f"LoRA scale {self.lora_scale:g}")
        return ", ".join(settings)


def list_resolutions(
    preprocessor: ImagePreprocessor, model: ModelRef, source_sizes: Sequence[Size]
) -> list[ImagePreprocessor]:
    """Return `preprocessor` at each other plausible size, including the size and the shape of most source images."""
    if len(preprocessor.sizes) > 1 or (preprocessor.bucket_step and not _has_default_buckets(preprocessor)):
        return []
    geometry = model.geometry
    native_size = parse_sizes(geometry.resolution)[0] if geometry.resolution else preprocessor.sizes[0]
    side_multiple = max(
        geometry.size_multiple, TYPICAL_SIDE_MULTIPLE if min(native_size) >= 4 * TYPICAL_SIDE_MULTIPLE else 1
    )

    def scale_size(size: Size, ratio: float, side_multiple: int) -> Size:
        return Size(*(round(side * ratio / side_multiple) * side_multiple for side in size))

    sizes = [scale_size(native_size, ratio, side_multiple) for ratio in RESOLUTION_RATIOS]
    most_common_size = max(sorted(set(source_sizes)), key=source_sizes.count)
    if source_sizes.count(most_common_size) > len(source_sizes) / 2:
        sizes += [
            scale_size(most_common_size, 1, geometry.size_multiple),
            scale_size(most_common_size, min(native_size) / min(most_common_size), side_multiple),
        ]
    max_side = min(2 * max(native_size), _get_max_side(model), MAX_SEARCHED_SIDE)
    return [
        replace(preprocessor, sizes=(size,))
        for size in dict.fromkeys(sizes)
        if (size,) != preprocessor.sizes
        and min(size) >= max(MIN_LATENT_SIDE * geometry.downscale_factor, geometry.size_multiple)
        and max(size) <= max_side
        and (size.width == size.height or not preprocessor.bucket_step)
    ]


def list_preprocessing_variants(
    preprocessor: ImagePreprocessor, model: ModelRef, source_sizes: Sequence[Size], *, has_16_bit_images: bool
) -> list[ImagePreprocessor]:
    """Return `preprocessor` with one change each: the orientation, the trainer, the crop or the 16-bit rule."""
    depth_rules = DEPTH_DESCRIPTIONS if has_16_bit_images else ()
    return [
        replace(preprocessor, exif_rotation=not preprocessor.applies_exif_rotation),
        *_list_other_trainers(preprocessor, model, source_sizes),
        *(replace(preprocessor, crop=crop) for crop in get_args(CropMode) if crop != preprocessor.crop),
        *(replace(preprocessor, depth_rule=rule) for rule in depth_rules if rule != preprocessor.depth_rule),
    ]


def _list_other_trainers(
    preprocessor: ImagePreprocessor, model: ModelRef, source_sizes: Sequence[Size]
) -> list[ImagePreprocessor]:
    """Return one variant for each distinct way in which the trainers resize and crop images of `source_sizes`."""
    candidates = [preprocessor]
    if has_default_buckets := _has_default_buckets(preprocessor):
        candidates.append(replace(preprocessor, bucket_step=None))  # its buckets can be turned off
    for trainer in TRAINERS:
        step = get_default_bucket_step(trainer, preprocessor.sizes, model)
        if preprocessor.bucket_step and not has_default_buckets:
            step = preprocessor.bucket_step
        if trainer != preprocessor.trainer:
            is_rotated = preprocessor.applies_exif_rotation
            candidates.append(replace(preprocessor, trainer=trainer, bucket_step=step, exif_rotation=is_rotated))
    variants: dict[tuple[Transformation, ...], ImagePreprocessor] = {}
    max_side, distinct_sizes = _get_max_side(model), set(source_sizes)
    for candidate in candidates:
        transformations = tuple(map(candidate.compute_transformation, distinct_sizes))
        if all(max(item.bucket) <= max_side for item in transformations):
            variants.setdefault(transformations, candidate)
    return [variant for variant in variants.values() if variant != preprocessor]


def _has_default_buckets(preprocessor: ImagePreprocessor) -> bool:
    return bool(preprocessor.bucket_step and preprocessor.profile.default_bucket_step)


def _get_max_side(model: ModelRef) -> float:
    """A transformer with a learned position embedding cannot run on more patches than it has positions."""
    max_patches = read_json(model.networks[model.family_info.denoiser] / CONFIG_FILE).get("pos_embed_max_size")
    return max_patches * model.geometry.size_multiple if max_patches else math.inf
