"""The image directories of a kohya header, each with the settings that applied to it."""

import json
from collections.abc import Mapping
from typing import Any

STATISTICS_KEYS = frozenset({"subsets", "tag_frequency", "bucket_info", "num_train_images", "num_reg_images"})
# The header stores each of these dataset.toml settings as "ss_<name>", if it was given on the command line.
GLOBAL_SETTINGS = (
    "resize_interpolation",
    "color_aug",
    "flip_aug",
    "random_crop",
    "shuffle_caption",
    "keep_tokens",
    "enable_bucket",
    "bucket_no_upscale",
    "min_bucket_reso",
    "max_bucket_reso",
    "caption_dropout_rate",
    "caption_tag_dropout_rate",
    "caption_prefix",
    "caption_suffix",
    "caption_separator",
)


def read_subsets(entries: Mapping[str, str]) -> tuple[dict[str, Any], ...]:
    """Return each subset's settings, named as in dataset.toml. A setting that is unset or unrecorded is absent.

    Regularization subsets are included, with `is_reg` set. `image_dir` and `metadata_file` are base names.
    """
    global_settings = {
        name: _parse_setting(name, entries[key]) for name in GLOBAL_SETTINGS if (key := f"ss_{name}") in entries
    }
    if "ss_datasets" in entries:
        datasets = json.loads(entries["ss_datasets"])
        scopes = [(dataset, subset) for dataset in datasets for subset in dataset.get("subsets", ())]
    else:
        scopes = [
            ({"is_reg": is_regularization}, _describe_directory(name, counts))
            for key, is_regularization in (("ss_dataset_dirs", False), ("ss_reg_dataset_dirs", True))
            for name, counts in json.loads(entries.get(key, "{}")).items()
        ]
    return tuple(
        {
            name: value
            for scope in (global_settings, dataset, subset)
            for name, value in scope.items()
            if value is not None and name not in STATISTICS_KEYS
        }
        for dataset, subset in scopes
    )


def _parse_setting(name: str, text: str) -> Any:
    """Invert Python's `str` for a boolean or a number. Caption text stays a string."""
    if name in ("resize_interpolation", "caption_prefix", "caption_suffix", "caption_separator"):
        return text
    return json.loads(text.lower())


def _describe_directory(name: str, counts: Mapping[str, Any]) -> dict[str, Any]:
    """`name` is a caption JSON file or, in the DreamBooth layout, a directory named `<repeats>_<class tokens>`."""
    subset = {"img_count": counts.get("img_count"), "num_repeats": counts.get("n_repeats")}
    if name.lower().endswith((".json", ".jsonl")):
        return subset | {"metadata_file": name}
    repeats, _, class_tokens = name.partition("_")
    return subset | {"image_dir": name, "class_tokens": class_tokens if repeats.isdecimal() else None}
