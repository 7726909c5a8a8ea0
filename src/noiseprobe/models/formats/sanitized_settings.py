"""The header entry in which `sanitize` keeps the public training settings of a file."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from noiseprobe.config.sizes import format_resolution, parse_sizes
from noiseprobe.models.formats.limitations import CAVEATS, UNSUPPORTED_SETTINGS
from noiseprobe.models.formats.public_words import is_public_text
from noiseprobe.models.formats.trainers.common import Fields

FORMAT_VERSION = 1
STORED_FIELDS = frozenset(
    {
        *("base", "resolution", "bucket_step", "trainer", "tentative_fields", "clip_skip", "prediction_type"),
        *("zero_snr", "conditioning", "subsets", "image_counts", "epochs", "caveats"),
        *("unsupported_settings", "ignored_settings", "removed_settings", "prefix_word_counts"),
    }
)
CAPTION_TEXT_SETTINGS = ("caption_prefix", "caption_suffix", "class_tokens", "trigger_word")
SEPARATOR_SETTINGS = ("caption_separator", "secondary_separator", "keep_tokens_separator")
# Without the directory names, such a setting can be kept only if all subsets agree on it.
SHARED_SETTINGS = (*SEPARATOR_SETTINGS, "enable_wildcard", "keep_tokens", "resize_interpolation")


def extract_public_fields(fields: Fields) -> Fields:
    """Return the non-default `fields` of a `TrainingMetadata` without names, paths and caption text."""
    subsets = [subset for subset in fields.get("subsets", ()) if not subset.get("is_reg")]
    settings = _list_data_settings(subsets)
    shared_settings = {
        name: values[0]
        for name, values in settings.items()
        if name in SHARED_SETTINGS
        and len(values) == 1
        and not (name in SEPARATOR_SETTINGS and any(map(str.isalnum, str(values[0]))))
    }
    # The words from a wildcard or a separator onward differ between the captions of one prefix.
    word_counts = [
        len(re.split(r"[^\w\s]", str(prefix or ""))[0].split()) for prefix in settings.get("caption_prefix", ())
    ]
    public_fields = fields | {
        "base": fields["base"] if is_public_text(fields.get("base", "")) else None,
        "subsets": (shared_settings,) if shared_settings else (),
        "removed_settings": sorted({*fields.get("removed_settings", ()), *settings.keys() - shared_settings.keys()}),
        "prefix_word_counts": fields.get("prefix_word_counts", word_counts if all(word_counts) else ()),
    }
    return {name: value for name, value in public_fields.items() if name in STORED_FIELDS and value}


def _list_data_settings(subsets: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """Return the distinct values of each setting that changes the pixels or captions of any of `subsets`."""
    settings: dict[str, list[Any]] = {}
    for name in (*CAPTION_TEXT_SETTINGS, *SHARED_SETTINGS):
        values = [_get_explicit_value(subset, name) for subset in subsets]
        settings[name] = [*{repr(value): value for value in values}.values()]
    return {name: values for name, values in settings.items() if any(values)}


def _get_explicit_value(subset: Mapping[str, Any], name: str) -> Any:
    """Return None for class tokens that the directory's name states, since the dataset provides those."""
    is_in_directory_name = subset.get(name) == str(subset.get("image_dir")).partition("_")[2]
    return None if name == "class_tokens" and is_in_directory_name else subset.get(name) or None


def serialize_sanitized_settings(public_fields: Fields) -> str:
    caveat_keys = [key for key, text in CAVEATS.items() if text in public_fields.get("caveats", ())]
    return json.dumps(public_fields | {"caveats": caveat_keys, "format_version": FORMAT_VERSION}, sort_keys=True)


def parse_sanitized_settings(text: str) -> Fields:
    """Invert `serialize_sanitized_settings`. Raise ValueError for settings that this version does not know."""
    fields: Fields = json.loads(text)
    setting_names = {*fields.get("unsupported_settings", ()), *fields.get("ignored_settings", ())}
    if (
        fields.pop("format_version") != FORMAT_VERSION
        or fields.keys() - STORED_FIELDS
        or setting_names - UNSUPPORTED_SETTINGS.keys()
        or set(fields.get("removed_settings", ())) - {*CAPTION_TEXT_SETTINGS, *SHARED_SETTINGS}
    ):
        raise ValueError("another version of `noiseprobe sanitize` wrote them; sanitize the original file again")
    resolution = fields.get("resolution") and format_resolution(parse_sizes(fields["resolution"]))
    return fields | {"resolution": resolution, "caveats": [CAVEATS[key] for key in fields["caveats"]]}
