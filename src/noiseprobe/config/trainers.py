"""What each supported trainer does to its images and captions, as data. No other module compares trainer names."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from noiseprobe.config.types import Trainer

# Pillow's filters, which antialias, then OpenCV's. "area-lanczos" is "area" when downscaling and otherwise "lanczos".
Resampling = Literal["lanczos", "bilinear", "bicubic", "box", "area", "linear", "cubic", "nearest", "area-lanczos"]
Rounding = Literal["floor", "half-up", "half-even", "ceil"]
BucketRule = Literal["no-upscale", "nearest-area", "fixed-aspects", "rounded-aspect"]  # see `data.buckets`
CaptionRule = Literal["first-line", "any-line", "whole-file"]


class CompanionRule(NamedTuple):
    """A kind of file that a trainer keeps beside its images, and does not train on.

    `pattern` matches a whole path relative to the dataset. If the file belongs to one image, the groups `directory`
    and `stem` together are that image's path without its suffix.
    """

    pattern: str
    description: str


@dataclass(frozen=True, kw_only=True)
class TrainerProfile:
    """What identifies one trainer's files, and the default behavior of its data loader.

    Every trainer drops the alpha channel without compositing, resizes an image to cover its bucket, and crops the
    excess. Where the crop is random, the center is its mean position.
    """

    # Identification: regular expressions for the header's entries, as `key=value` lines, and for the model card
    header_pattern: str | None = None
    model_card_pattern: str | None = None

    # Decoding. With "size-only", the bucket is that of the rotated image, and the unrotated one is stretched to it.
    exif: Literal["applied", "ignored", "size-only"] = "applied"
    scaled_16_bit_formats: tuple[str, ...] = ()  # in other formats, 16-bit grayscale is clipped at 255
    image_suffixes: tuple[str, ...] | None = None  # None if it reads every format that Pillow decodes

    # Geometry
    resampling: Resampling
    size_rounding: Rounding
    offset_rounding: Rounding = "floor"
    bucket_rule: BucketRule = "no-upscale"
    default_bucket_step: int | None = None  # None if it uses buckets only on request
    family_bucket_steps: Mapping[str, int] = field(default_factory=dict)  # replaces `default_bucket_step`

    # Captions
    caption_rule: CaptionRule = "first-line"
    caption_suffix: str | None = None  # selects among an image's caption files; None if that is a setting
    caption_replacements: tuple[tuple[str, str], ...] = ()
    trigger_placeholders: tuple[str, ...] = ()  # replaced by the trigger word
    allows_empty_caption: bool = False
    ignores_directory_names: bool = False  # otherwise `10_sks woman` is the caption of the images without one
    file_name_space: str = " "  # the character that stands for a space if a file name is the caption

    companions: tuple[CompanionRule, ...] = ()


DEFAULT_TRAINER: Trainer = "diffusers-text-to-image"
DATASET_CONFIG_TRAINER: Trainer = "kohya"  # the trainer that reads dataset.toml and numbered directories

# If the patterns of several trainers match, the last one applies, since later trainers copy some of kohya's entries.
TRAINERS: dict[Trainer, TrainerProfile] = {
    "diffusers-text-to-image": TrainerProfile(
        # SDXL's DreamBooth scripts also default to Lanczos.
        model_card_pattern=r"^# (Text-to-image finetuning|.{0,20}text2image fine-tuning|SDXL LoRA DreamBooth) - ",
        resampling="lanczos",
        size_rounding="floor",
        offset_rounding="half-even",
    ),
    "diffusers-dreambooth": TrainerProfile(
        model_card_pattern=r"^# (?!SDXL LoRA ).{0,40}DreamBooth.{0,20} - ",
        resampling="bilinear",
        size_rounding="floor",
        offset_rounding="half-even",
    ),
    "kohya": TrainerProfile(
        header_pattern=(
            r"\A(?s:(?!.*^software=).*^ss_(?!(base_model_version|output_name|tag_frequency|v2)=))"
            r"|\A(?s:(?!.*^modelspec\.merged_from=).*^modelspec\.implementation_version=sd-scripts/)"
        ),
        exif="ignored",
        image_suffixes=(".png", ".jpg", ".jpeg", ".webp", ".bmp", ".avif", ".jxl"),
        resampling="area-lanczos",
        size_rounding="half-up",
        companions=(
            CompanionRule(r".*\.npz|(.*/)?metadata_cache\.json", "kohya's cache"),
            CompanionRule(r"(.*/)?sample/[^/]*(e\d{6}|\d{6})_\d\d_\d{14}(_\d+)?\.png", "a sample that kohya generated"),
        ),
    ),
    "ai-toolkit": TrainerProfile(
        header_pattern=r"^software=.*ai-toolkit",
        model_card_pattern=r"^\s*- ai-toolkit\s*$",
        image_suffixes=(".png", ".jpg", ".jpeg", ".webp"),
        resampling="bicubic",
        size_rounding="ceil",
        bucket_rule="nearest-area",
        default_bucket_step=16,
        family_bucket_steps={"sd3": 32, "flux": 32, "qwen-image": 32},
        caption_rule="whole-file",
        caption_suffix=".txt",
        ignores_directory_names=True,
        caption_replacements=((",", ", "),),
        trigger_placeholders=("[trigger]", "[name]"),
        allows_empty_caption=True,
        companions=(
            CompanionRule(r"(?P<directory>.*/)?_controls/(?P<stem>[^/]+?)(\.\w+)?\.\w+", "ai-toolkit's control image"),
            CompanionRule(r"(.*/)?_(latent|t_e|clip_vision)_cache/.*", "ai-toolkit's cache"),
            CompanionRule(r"(.*/)?samples/\d{10,13}_+\d{9}_\d+\.\w+", "a sample that ai-toolkit generated"),
        ),
    ),
    "onetrainer": TrainerProfile(
        header_pattern=r"^ot_(branch|revision|config)=",
        scaled_16_bit_formats=("PNG",),
        image_suffixes=(".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff", ".avif"),
        resampling="bilinear",
        size_rounding="half-even",
        bucket_rule="fixed-aspects",
        default_bucket_step=64,
        family_bucket_steps={"stable-diffusion": 8, "sana": 32},
        caption_rule="any-line",
        caption_suffix=".txt",
        ignores_directory_names=True,
        allows_empty_caption=True,
        companions=(
            CompanionRule(r"(?P<directory>.*/)?(?P<stem>[^/]*)-masklabel\.\w+", "OneTrainer's mask"),
            CompanionRule(r"(?P<directory>.*/)?(?P<stem>[^/]*)-condlabel\.\w+", "OneTrainer's conditioning image"),
            CompanionRule(r".*-training-sample-\d+-\d+-\d+\.\w+", "a sample that OneTrainer generated"),
        ),
    ),
    "simpletuner": TrainerProfile(
        header_pattern=r"\A(?s:(?=.*^global_step=)(?=.*^modelspec\.implementation=diffusers$))|^lycoris_config=",
        model_card_pattern=r"^\s*- simpletuner\s*$",
        exif="size-only",
        scaled_16_bit_formats=("PNG", "TIFF"),
        resampling="linear",
        size_rounding="floor",
        bucket_rule="rounded-aspect",
        default_bucket_step=64,
        family_bucket_steps={"flux2": 16, "flux2-klein": 16, "qwen-image": 32},
        caption_rule="any-line",
        caption_suffix=".txt",
        ignores_directory_names=True,
        file_name_space="_",
        companions=(
            CompanionRule(r"(.*/)?conditioning_data/.*", "SimpleTuner's conditioning image"),
            CompanionRule(r"(.*/)?validation_images/step_\d+_.*", "a sample that SimpleTuner generated"),
            CompanionRule(r"(.*/)?aspect_ratio_bucket_[^/]*\.json", "SimpleTuner's cache"),
        ),
    ),
}
