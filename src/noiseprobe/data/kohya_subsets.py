"""The settings of a kohya subset, from a dataset.toml or a model's header, and their effect on a caption."""

import re
from typing import Any

from noiseprobe.data.entries import Subset

CAPTION_SETTING_TYPES: dict[str, Any] = {
    "caption_prefix": str,
    "caption_suffix": str,
    "caption_separator": str,
    "keep_tokens_separator": str,
    "secondary_separator": str,
    "enable_wildcard": bool,
    "shuffle_caption": bool,
    "caption_tag_dropout_rate": int | float,
    "token_warmup_step": int | float,
    "trigger_word": str,  # only ai-toolkit's header has it
}
SETTING_TYPES = CAPTION_SETTING_TYPES | {
    **dict.fromkeys(("image_dir", "metadata_file", "conditioning_data_dir"), str),
    **dict.fromkeys(("class_tokens", "caption_extension", "resize_interpolation"), str),
    **dict.fromkeys(("is_reg", "enable_bucket", "bucket_no_upscale"), bool),
    **dict.fromkeys(("num_repeats", "bucket_reso_steps", "min_bucket_reso", "max_bucket_reso"), int),
    "validation_split": int | float,
    "resolution": int | list,
}
WILDCARD_PATTERN = re.compile(r"\{\{|\}\}|\{([^{}]+)\}")


def list_mistyped_settings(subset: Subset) -> list[str]:
    return [name for name, value in subset.items() if not isinstance(value, SETTING_TYPES.get(name, object))]


def join_tags(caption: str, tags: str, subset: Subset) -> str:
    """Combine the two fields of an item in kohya's fine-tuning metadata."""
    separator = subset.get("caption_separator") or ","
    if tags and subset.get("enable_wildcard"):
        tags, lines = tags.replace("\n", separator), [line for line in caption.split("\n") if line.strip()]
        return "\n".join([f"{lines[0]}{separator}{tags}", *lines[1:]]) if lines else ""  # only the first line is used
    return separator.join(filter(None, (caption, tags)))


def apply_subset(caption: str, subset: Subset) -> str:
    """Return one caption that kohya trains on: its first line and wildcard choices, with all tags in their order."""
    separator = subset.get("caption_separator") or ","
    prefix, suffix = subset.get("caption_prefix"), subset.get("caption_suffix")
    # The line is selected after the affixes are added, so only the last of several lines has the suffix.
    caption = " ".join(filter(None, (prefix, caption, suffix))).partition("\n")[0]
    if subset.get("enable_wildcard"):
        caption = WILDCARD_PATTERN.sub(lambda match: match[1].partition("|")[0] if match[1] else match[0][0], caption)
    if any(subset.get(name) for name in ("shuffle_caption", "caption_tag_dropout_rate", "token_warmup_step")):
        keep_separator = subset.get("keep_tokens_separator")
        sections = caption.split(keep_separator, 2) if keep_separator else [caption]
        tags = [tag.strip() for section in sections for tag in section.split(separator)]
        caption = ", ".join(filter(None, tags) if len(sections) > 1 else tags)
    if secondary_separator := subset.get("secondary_separator"):
        caption = caption.replace(secondary_separator, separator)
    return caption
