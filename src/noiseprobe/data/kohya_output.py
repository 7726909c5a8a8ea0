"""Writing of the dataset.toml and the caption JSON that describe a part of a kohya dataset."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from noiseprobe.data.entries import Dataset, ImageEntry, Subset
from noiseprobe.data.readers.kohya_config import PATH_SETTINGS

# kohya accepts these only in [[datasets.subsets]], and all other settings in [[datasets]].
SUBSET_ONLY_SETTINGS = (*PATH_SETTINGS, "is_reg", "alpha_mask")


def write_kohya_files(dataset: Dataset, entries: Sequence[ImageEntry], directory: Path) -> None:
    """Describe `entries`, which are in `directory` under their names. Regularization subsets keep their paths."""
    entries_by_subset = defaultdict(list)
    for entry in entries:
        entries_by_subset[repr(entry.subset)].append(entry)
    subsets = []
    for number, subset_entries in enumerate(entries_by_subset.values(), start=1):
        subset, names = dict(subset_entries[0].subset), [PurePosixPath(entry.name) for entry in subset_entries]
        subset["image_dir"] = str(names[0].parent)
        if name := subset.get("metadata_file"):
            # A header identifies a subset by the file's name.
            path = directory / (f"subset-{number}" if len(entries_by_subset) > 1 else "") / name
            path.parent.mkdir(exist_ok=True)
            _write_metadata(path, subset_entries)
            subset |= {"image_dir": ".", "metadata_file": path.relative_to(directory).as_posix()}
        if conditioning_directory := subset.pop("conditioning_data_dir", None):
            for entry in subset_entries:
                for name, path in entry.companions.items():
                    if path.is_relative_to(conditioning_directory):
                        subset["conditioning_data_dir"] = str(PurePosixPath(name).parent)
        subsets.append(subset)
    if dataset.subsets:
        tables = map(_format_tables, (*subsets, *(subset for subset in dataset.subsets if subset.get("is_reg"))))
        (directory / "dataset.toml").write_text("\n".join(tables), encoding="utf-8")


def _write_metadata(path: Path, entries: Sequence[ImageEntry]) -> None:
    if path.suffix.lower() == ".jsonl":
        text = "".join(json.dumps({**entry.fields, "image_path": entry.name}) + "\n" for entry in entries)
    else:
        text = json.dumps({entry.name: entry.fields for entry in entries}, indent=2)
    path.write_text(text, encoding="utf-8")


def _format_tables(subset: Subset) -> str:
    """A JSON scalar or list is also a TOML value. `custom_attributes`, the only nested table, is omitted."""
    lines = {
        name: f"{name} = {json.dumps(value, ensure_ascii=False, default=str)}\n"
        for name, value in subset.items()
        if name.isidentifier() and not isinstance(value, dict)
    }
    subset_lines = [lines.pop(name) for name in SUBSET_ONLY_SETTINGS if name in lines]
    return "".join(["[[datasets]]\n", *lines.values(), "\n[[datasets.subsets]]\n", *subset_lines])
