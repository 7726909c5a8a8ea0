"""Selection of the image preprocessing that matches a model."""

import math
from collections.abc import Sequence

from noiseprobe.config.sizes import Size, format_resolution, parse_sizes
from noiseprobe.config.spec import ModelSpec
from noiseprobe.config.trainers import DATASET_CONFIG_TRAINER, DEFAULT_TRAINER, TRAINERS, Resampling
from noiseprobe.config.types import Trainer
from noiseprobe.data.bit_depth import DepthRule
from noiseprobe.data.buckets import list_area_buckets
from noiseprobe.data.entries import Dataset, Subset
from noiseprobe.data.preprocessing import ImagePreprocessor
from noiseprobe.errors import InputError
from noiseprobe.models.formats.metadata import TrainingMetadata
from noiseprobe.models.model_ref import ModelRef

KOHYA_FILTERS: dict[str, Resampling] = {  # by the value of `resize_interpolation`
    "lanczos": "lanczos",
    "lanczos4": "lanczos",
    "box": "box",
    "area": "area",
    "bilinear": "linear",
    "linear": "linear",
    "bicubic": "cubic",
    "cubic": "cubic",
    "nearest": "nearest",
}
KOHYA_BUCKET_DEFAULTS = {"bucket_reso_steps": 64, "min_bucket_reso": 256, "max_bucket_reso": 1024}


def select_trainer(spec: ModelSpec, metadata: TrainingMetadata) -> Trainer:
    return spec.trainer or metadata.trainer or DEFAULT_TRAINER


def select_preprocessor(
    spec: ModelSpec,
    model: ModelRef,
    metadata: TrainingMetadata,
    *other_models: ModelRef,
    finetune_depth_rule: DepthRule | None = None,
) -> ImagePreprocessor:
    """Return the preprocessor from the user's settings, or else the recorded ones, or else the model's defaults.

    Args:
        spec: The user's settings.
        model: The model that determines the default resolution and the color mode.
        metadata: The recorded settings of the fine-tuning run.
        other_models: Further models that must accept the same image sizes.
        finetune_depth_rule: Set if `finetune` trains the model. It has its own 16-bit rule, and uses no buckets.

    Raises:
        InputError: No resolution is known, or a model cannot run at one of the sizes.
    """
    resolution = spec.resolution or metadata.resolution or model.geometry.resolution
    if not resolution:
        raise InputError(f"{model.name}: its config has no sample size; specify one with --resolution")
    sizes, trainer = parse_sizes(resolution), select_trainer(spec, metadata)
    bucket_step = spec.bucket_step or (metadata.bucket_step if resolution == metadata.resolution else None)
    if bucket_step and len(sizes) > 1:
        raise InputError("bucket_step: requires a single --resolution, which sets the maximum image area")
    lengths = [bucket_step] if bucket_step else [side for size in sizes for side in size]
    for ref in (model, *other_models):
        if any(length % ref.geometry.size_multiple for length in lengths):
            setting = f"bucket_step {bucket_step}" if bucket_step else f"--resolution {resolution}"
            raise InputError(f"{ref.name}: {setting} must be a multiple of {ref.geometry.size_multiple}")
    if not bucket_step and not finetune_depth_rule:
        bucket_step = get_default_bucket_step(trainer, sizes, model, *other_models)
    resampling = _select_resampling(model.name, metadata.subsets)
    return ImagePreprocessor(
        sizes, trainer, model.is_grayscale, bucket_step, resampling=resampling, depth_rule=finetune_depth_rule
    )


def get_default_bucket_step(trainer: Trainer, sizes: Sequence[Size], *models: ModelRef) -> int | None:
    """Return the step of the buckets that `trainer` derives from a square resolution, or None if it derives none."""
    profile, (width, height) = TRAINERS[trainer], sizes[0]
    step = profile.family_bucket_steps.get(models[0].family, profile.default_bucket_step)
    if not step or len(sizes) > 1 or width != height:
        return None
    # A step that is not below the resolution, as for a very small model, would leave no bucket of that area.
    return math.lcm(step if step < width else 1, *(model.geometry.size_multiple for model in models))


def fill_from_dataset_config(metadata: TrainingMetadata, members: Dataset) -> TrainingMetadata:
    """Return `metadata` with the trainer, the buckets and the filter of the members' dataset.toml, where it has none.

    Raises:
        InputError: If the resolution or the bucket settings are invalid.
    """
    if not members.subsets or metadata.get_confirmed("trainer") not in (None, DATASET_CONFIG_TRAINER):
        return metadata
    updates: dict[str, object] = {"trainer": DATASET_CONFIG_TRAINER}
    if not any(subset.get("resize_interpolation") for subset in metadata.subsets):
        updates["subsets"] = members.subsets
    subset = members.entries[0].subset
    if "resolution" in subset and not metadata.get_confirmed("resolution"):
        sides = subset["resolution"]
        step, min_side, max_side = (subset.get(name, default) for name, default in KOHYA_BUCKET_DEFAULTS.items())
        try:
            sizes: Sequence[Size] = parse_sizes("x".join(map(str, sides)) if isinstance(sides, list) else sides)
            if subset.get("enable_bucket"):
                parse_sizes(f"{min_side}x{max_side}")
                if step < 1 or min_side > max_side:
                    raise ValueError("bucket_reso_steps must be positive, and min_bucket_reso at most max_bucket_reso")
                if subset.get("bucket_no_upscale"):
                    updates["bucket_step"] = step
                else:
                    sizes = list_area_buckets(math.prod(sizes[0]), step, min_side, max_side)
            updates["resolution"] = format_resolution(parse_sizes(format_resolution(sizes)))
        except ValueError as error:
            raise InputError(f"{members.root}: invalid resolution or bucket settings: {error}") from None
    return metadata.model_copy(update=updates)


def _select_resampling(model_name: str, subsets: Sequence[Subset]) -> Resampling | None:
    names = {str(subset.get("resize_interpolation") or "") for subset in subsets if not subset.get("is_reg")}
    filters = {KOHYA_FILTERS.get(name) for name in names}
    if len(filters) > 1 or names - {"", *KOHYA_FILTERS}:
        raise InputError(
            f"{model_name}: its training subsets must share one resize_interpolation of {', '.join(KOHYA_FILTERS)}, "
            f"but have {', '.join(name or 'the default' for name in sorted(names))}"
        )
    return next(iter(filters), None)
