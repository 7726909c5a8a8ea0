"""Reader for kohya's dataset.toml, which lists image directories (subsets) with their settings."""

import os
import re
import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any

from noiseprobe.data.entries import Dataset, ImageEntry, SkippedEntry, Subset
from noiseprobe.data.kohya_subsets import list_mistyped_settings
from noiseprobe.data.readers.companions import exclude_companions
from noiseprobe.data.readers.directories import CLASS_IMAGE_REASON, create_entries, list_files
from noiseprobe.data.readers.kohya_metadata import join_kohya_metadata
from noiseprobe.data.readers.limits import IMAGE_LIMIT_MESSAGE, MAX_IMAGES
from noiseprobe.data.readers.tables import read_text
from noiseprobe.errors import ErrorCollector, InputError

MAX_CONFIG_BYTES = 1_000_000
MAX_PATH_CHARACTERS = 4096
PATH_SETTINGS = ("image_dir", "metadata_file", "conditioning_data_dir")
SUBSET_TABLE_PATTERN = re.compile(rb"\[\[ *datasets\.subsets *\]\]|\bsubsets *= *\[")


def is_dataset_config(path: Path) -> bool:
    """Detect the format in any encoding, so that a malformed or empty file is reported, not skipped."""
    if path.suffix.lower() != ".toml":
        return False
    with path.open("rb") as file:
        content = file.read(MAX_CONFIG_BYTES).replace(b"\0", b"")
    return bool(SUBSET_TABLE_PATTERN.search(content)) if content.strip() else path.stem.lower() == "dataset"


def read_dataset_config(path: Path, errors: ErrorCollector, *, is_confined: bool) -> Dataset:
    """List the images of every subset that kohya trains on, other than the regularization images.

    Args:
        path: The TOML file.
        errors: Receives the problems with individual images.
        is_confined: Whether the file may name only files beneath its own directory.
    """
    directory = _normalize_path(path.parent)
    subsets, skipped = [], []
    for subset in _read_subsets(path):
        if subset.get("is_reg") or subset.get("num_repeats", 1) < 1:
            reason = CLASS_IMAGE_REASON if subset.get("is_reg") else "its num_repeats is less than 1"
            skipped.append(SkippedEntry(subset.get("image_dir") or subset["metadata_file"], reason))
        else:
            path_names = filter(subset.get, PATH_SETTINGS)
            subset |= {name: str(_find_path(path, name, subset[name], is_confined=is_confined)) for name in path_names}
        subsets.append(subset)
    training_subsets = [subset for subset in subsets if not subset.get("is_reg") and subset.get("num_repeats", 1) > 0]
    directories = [Path(name) for subset in training_subsets for name in _get_directories(subset) if name]
    is_beneath = all(other.is_relative_to(directory) for other in directories)
    root = directory if is_beneath else Path(os.path.commonpath(directories))

    entries: dict[Path, ImageEntry] = {}
    # A directory that is listed again, usually at another resolution, keeps its first settings.
    first_subsets = {
        (*_get_directories(subset), subset.get("metadata_file")): subset for subset in training_subsets[::-1]
    }
    for subset in reversed(first_subsets.values()):
        for entry in _list_images(root, subset, skipped, errors):
            entries.setdefault(entry.path, entry)
        if len(entries) > MAX_IMAGES:
            raise InputError(f"{path}: {IMAGE_LIMIT_MESSAGE}")
    names = {entry.name for entry in entries.values()}
    skipped = [item for item in dict.fromkeys(skipped) if item.file not in names]
    return Dataset(path, "kohya-toml", list(entries.values()), skipped, subsets=tuple(subsets))


def _read_subsets(path: Path) -> list[dict[str, Any]]:
    """Return each subset with the settings that it inherits from its dataset and from [general]."""
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise InputError(f"{path}: a dataset config must be at most {MAX_CONFIG_BYTES:,} bytes")
    try:
        content = tomllib.loads(read_text(path))
        subsets = [
            {**content.get("general", {}), **dataset, **subset}
            for dataset in content["datasets"]
            for subset in dataset["subsets"]
        ]
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None
    except (KeyError, TypeError):
        raise InputError(f"{path}: not a kohya dataset config, which has [[datasets.subsets]] tables") from None
    for number, subset in enumerate(subsets, start=1):
        del subset["subsets"]
        if names := list_mistyped_settings(subset):
            raise InputError(f"{path}, subset {number}: {names[0]} has the wrong type: {subset[names[0]]!r}")
        if not subset.get("image_dir") and not subset.get("metadata_file"):
            raise InputError(f"{path}, subset {number}: image_dir or metadata_file is required")
        if subset.get("validation_split"):
            raise InputError(
                f"{path}, subset {number}: validation_split is not supported, because some of these images were not "
                "trained on. Remove those images and this setting"
            )
    return subsets


def _find_path(config_path: Path, setting: str, value: str, *, is_confined: bool) -> Path:
    """Resolve `value` against the config's directory, or else against the working directory, as kohya does.

    A dataset that has moved since training is found by the longest tail of `value` beneath the config's directory.
    """
    directory = _normalize_path(config_path.parent)
    posix_value = value[:MAX_PATH_CHARACTERS].replace("\\", "/")
    parts = [part for part in Path(posix_value).parts if part not in ("/", "..")]
    candidates = [
        directory / posix_value,
        *([] if is_confined else [Path(posix_value)]),
        *(directory.joinpath(*parts[start:]) for start in range(len(parts))),
        *([directory] if parts[-1:] == [directory.name] else []),
    ]
    exists = os.path.isfile if setting == "metadata_file" else os.path.isdir
    for candidate in map(_normalize_path, candidates):
        if (not is_confined or candidate.is_relative_to(directory)) and exists(candidate):
            return candidate
    scope = " beneath this file's directory" if is_confined else ""
    raise InputError(f"{config_path}: {setting} {value!r} not found{scope}; make it relative to this file")


def _normalize_path(path: Path) -> Path:
    """Symbolic links are kept, because a linked image directory is known by the link's name."""
    return Path(os.path.normpath(path.absolute()))


def _get_directories(subset: Subset) -> tuple[str, str | None]:
    """Return the directory of the images, and that of their conditioning images."""
    image_directory = subset.get("image_dir") or str(Path(subset["metadata_file"]).parent)
    return image_directory, subset.get("conditioning_data_dir")


def _list_images(root: Path, subset: Subset, skipped: list[SkippedEntry], errors: ErrorCollector) -> list[ImageEntry]:
    image_directory, conditioning_directory = _get_directories(subset)
    images = create_entries(root, list_files(Path(image_directory)), subset.get("caption_extension"))
    if metadata_file := subset.get("metadata_file"):
        images = [replace(image, subset=subset, sidecars=()) for image in images]
        return join_kohya_metadata(Path(metadata_file), Path(image_directory), images, skipped, errors)
    conditioning_images = (
        create_entries(root, list_files(Path(conditioning_directory))) if conditioning_directory else []
    )
    skipped += [SkippedEntry(image.name, "in a conditioning_data_dir") for image in conditioning_images]
    companions_by_stem = {image.path.stem: {image.name: image.path} for image in conditioning_images}
    conditioning_paths = {image.path for image in conditioning_images}
    entries = []
    for image in exclude_companions(images, skipped):
        if image.path.parent == Path(image_directory):
            companions = {**image.companions, **companions_by_stem.get(image.path.stem, {})}
            entries.append(replace(image, subset=subset, companions=companions))
        elif image.path not in conditioning_paths:
            skipped.append(SkippedEntry(image.name, "kohya trains only on images directly in an image_dir"))
    return entries
