"""Detection of a dataset's layout, and listing of its images."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from noiseprobe.config.trainers import DATASET_CONFIG_TRAINER
from noiseprobe.config.types import Trainer
from noiseprobe.data.entries import UNKNOWN_FILE_REASON, Dataset, ImageEntry, SkippedEntry
from noiseprobe.data.readers.archives import is_shard, read_shards
from noiseprobe.data.readers.coco import is_coco_listing, read_coco
from noiseprobe.data.readers.companions import describe_companion, exclude_companions
from noiseprobe.data.readers.directories import (
    METADATA_NAMES,
    create_entries,
    exclude_class_images,
    join_metadata,
    list_files,
    select_kohya_images,
    select_readable_images,
)
from noiseprobe.data.readers.flickr import is_flickr_listing, read_flickr
from noiseprobe.data.readers.kohya_config import is_dataset_config, read_dataset_config
from noiseprobe.data.readers.kohya_metadata import get_texts, is_kohya_metadata, join_kohya_metadata
from noiseprobe.data.readers.limits import IMAGE_LIMIT_MESSAGE, MAX_IMAGES
from noiseprobe.data.readers.listings import join_listing
from noiseprobe.data.readers.tables import format_cell
from noiseprobe.errors import ErrorCollector, InputError
from noiseprobe.store.locations import get_image_directory, is_confined
from noiseprobe.utils.progress import log_message

KOHYA_METADATA_LAYOUT = "kohya-json"
SPLIT_NAMES = frozenset({"train", "test", "val", "valid", "validation", "members", "holdout"})


def read_dataset(
    location: Path, errors: ErrorCollector, *, plain_folders: bool = False, trainer: Trainer | None = None
) -> Dataset:
    """List the images of a dataset, sorted by name, without decoding them.

    Args:
        location: A directory, a shard, a caption list (COCO, Flickr or kohya), or kohya's dataset.toml.
        errors: Receives the problems with individual images.
        plain_folders: Disables the detection of kohya's layouts, class images, companions, caption lists and shards.
        trainer: If set, the images in formats that it does not read are skipped.

    Raises:
        InputError: If the dataset as a whole is missing, empty, too large or ambiguous.
    """
    if not location.exists():
        raise InputError(f"{location}: directory not found")
    if config_path := _find_dataset_config(location, plain_folders=plain_folders):
        dataset = read_dataset_config(config_path, errors, is_confined=location.is_dir() or is_confined(location))
        entries, skipped = dataset.entries, dataset.skipped
        if location.is_dir():
            known_names = {entry.name for entry in entries} | {item.file for item in skipped}
            names = (image.name for image in create_entries(location, list_files(location)))
            skipped += [SkippedEntry(name, f"not in {config_path.name}") for name in names if name not in known_names]
        entries = select_readable_images(entries, DATASET_CONFIG_TRAINER, skipped)
    else:
        skipped = []
        dataset = Dataset(location, *_read_location(location, skipped, errors, plain_folders=plain_folders), skipped)
        entries = dataset.entries
        if trainer and dataset.layout == "folder" and not plain_folders:
            entries = select_readable_images(entries, trainer, skipped)
    if not entries:
        errors.raise_if_any()
        raise InputError(f"{location}: no images found" + ("" if skipped else "; it is empty"))
    if len(entries) > MAX_IMAGES:
        raise InputError(f"{location}: {len(entries):,} images; {IMAGE_LIMIT_MESSAGE}")
    for reason, count in Counter(reason for _, reason in skipped).items():
        log_message(f"{location}: skipped {count:,} file(s): {reason}")
    return replace(
        dataset, root=location, entries=sorted(entries, key=lambda entry: entry.name), skipped=sorted(skipped)
    )


def attach_units(dataset: Dataset, column: str, errors: ErrorCollector, *, optional: bool = False) -> Dataset:
    """Return `dataset` with each image's `unit` set from a metadata column or from its subdirectory.

    Args:
        dataset: The result of `read_dataset`.
        column: The `group_by` setting. "folder" selects the subdirectory, unless a column has that name.
        errors: Receives a problem for each image without a value.
        optional: Whether a dataset without the column is valid. It is returned unchanged.
    """
    entries = dataset.entries
    if any(entry.get_field(column) is not None for entry in entries):
        entries = [replace(entry, unit=format_cell(entry.get_field(column))) for entry in entries]
        errors += [f"{entry.source}: no '{column}' for {entry.name}" for entry in entries if not entry.unit]
    elif column == "folder" and (not optional or any("/" in entry.name for entry in entries)):
        entries = [replace(entry, unit=entry.name.rpartition("/")[0]) for entry in entries]
        errors += [
            f"{entry.path}: must be in a subdirectory for --group-by folder" for entry in entries if not entry.unit
        ]
    elif not optional:
        errors.append(
            f"{dataset.root}: no metadata column '{column}' to group by (`--group-by folder` groups by subdirectory)"
        )
    return replace(dataset, entries=entries)


def _find_dataset_config(location: Path, *, plain_folders: bool) -> Path | None:
    if not location.is_dir():
        return location if location.suffix.lower() == ".toml" else None
    paths = [] if plain_folders else sorted(location.glob("[!.]*"))
    if len(paths := [path for path in paths if path.is_file() and is_dataset_config(path)]) > 1:
        raise InputError(f"{location}: {paths[0].name} and {paths[1].name} are both dataset configs; pass one of them")
    return next(iter(paths), None)


def _read_location(
    location: Path, skipped: list[SkippedEntry], errors: ErrorCollector, *, plain_folders: bool
) -> tuple[str, list[ImageEntry]]:
    if location.is_dir():
        return _read_directory(location, skipped, errors, plain_folders=plain_folders)
    if is_shard(location):
        return read_shards(location.parent, [location], skipped, errors)
    if not (directory := get_image_directory(str(location.absolute()))):
        raise InputError(
            f"{location}: not a directory, a zip archive, a Parquet, Arrow or tar shard, or a caption list"
        )
    images = create_entries(Path(directory), list_files(Path(directory)))
    if location.suffix.lower() != ".jsonl" and not is_kohya_metadata(location):
        return _read_listing(location, images, skipped, errors)
    images = [replace(image, sidecars=()) for image in exclude_companions(images, skipped)]
    if not (entries := join_kohya_metadata(location, Path(directory), images, skipped, errors)) and not errors:
        raise InputError(f"{location}: none of the listed images was found; move this file to their directory")
    return KOHYA_METADATA_LAYOUT, entries


def _read_directory(
    root: Path, skipped: list[SkippedEntry], errors: ErrorCollector, *, plain_folders: bool
) -> tuple[str, list[ImageEntry]]:
    """Return the layout name and the images of the directory `root`."""
    files = list_files(root)
    images = create_entries(root, files)
    image_stems = {image.path.with_suffix("") for image in images}
    kohya_paths = [
        path
        for path in (files if images and not plain_folders else ())
        if path.with_suffix("") not in image_stems and not describe_companion(path.name) and is_kohya_metadata(path)
    ]
    metadata_paths = [path for path in files if path.name.lower() in METADATA_NAMES and path not in kohya_paths]
    kohya_paths = [] if metadata_paths else kohya_paths
    known_paths = {*metadata_paths, *kohya_paths, *(path for entry in images for path in (entry.path, *entry.sidecars))}
    other_paths = [path for path in files if path not in known_paths]
    shard_paths: list[Path] = []
    listing_paths: list[Path] = []
    if not (plain_folders or metadata_paths or kohya_paths or any(entry.sidecars for entry in images)):
        shard_paths = [path for path in other_paths if is_shard(path)]
        listing_paths = [path for path in other_paths if images and (is_coco_listing(path) or is_flickr_listing(path))]
    names = (path.relative_to(root).as_posix() for path in {*other_paths} - {*shard_paths, *listing_paths})
    skipped += [SkippedEntry(name, describe_companion(name) or UNKNOWN_FILE_REASON) for name in names]
    if shard_paths and images:
        raise InputError(
            f"{root}: contains both images ({images[0].name}) and shards ({shard_paths[0].name}). Pass a shard or a "
            "directory with only shards, or add --plain-folders to read the images"
        )
    if shard_paths:
        shard_names = (path.relative_to(root).as_posix() for path in shard_paths)
        _check_single_split(root, {part for name in shard_names for part in re.split(r"[-_./]", name)})
        return read_shards(root, shard_paths, skipped, errors)
    if len(listing_paths) > 1:
        raise InputError(
            f"{root}: {listing_paths[0].name} and {listing_paths[1].name} are both caption lists; "
            "pass one of them instead of the directory"
        )
    if listing_paths:
        return _read_listing(listing_paths[0], images, skipped, errors)
    _check_single_split(root, {entry.name.split("/")[0] for entry in images})
    if metadata_paths:
        images = join_metadata(images, metadata_paths, skipped, errors)
    if not plain_folders:
        images = exclude_class_images(root, images if metadata_paths else exclude_companions(images, skipped), skipped)
        if listed_images := _join_found_metadata(root, kohya_paths, images, skipped, errors):
            return KOHYA_METADATA_LAYOUT, listed_images
        if not metadata_paths and (kohya_images := select_kohya_images(root, images, skipped)) is not None:
            return "kohya", kohya_images
    return "imagefolder" if metadata_paths else "folder", images


def _join_found_metadata(
    root: Path, paths: list[Path], images: list[ImageEntry], skipped: list[SkippedEntry], errors: ErrorCollector
) -> list[ImageEntry]:
    """Return the images that kohya's metadata files list. Each file describes the images beneath its directory."""
    images_by_directory: dict[Path, list[ImageEntry]] = {path.parent: [] for path in paths}
    for image in images if paths else ():
        for directory in filter(images_by_directory.__contains__, image.path.parents):
            images_by_directory[directory].append(image)
    entries: dict[str, ImageEntry] = {}
    reasons: dict[str, str] = {}
    for path in paths:
        unmatched: list[SkippedEntry] = []
        # Files in a subdirectory such as `meta` describe the whole dataset.
        directory, scope = (path.parent, nearby) if (nearby := images_by_directory[path.parent]) else (root, images)
        if not (joined := join_kohya_metadata(path, directory, scope, unmatched, errors)):
            skipped.append(SkippedEntry(path.relative_to(root).as_posix(), "lists none of the images"))
            continue
        reasons |= unmatched
        for entry in joined:
            first_entry = entries.setdefault(entry.name, entry)
            if get_texts(first_entry.fields) != get_texts(entry.fields):
                raise InputError(
                    f"{root}: {first_entry.subset['metadata_file']} and {path.name} have different captions; pass "
                    "the one that training read instead of the directory"
                )
    if entries:
        reasons = {image.name: "not listed in kohya's metadata" for image in images} | reasons
        skipped += [SkippedEntry(name, reason) for name, reason in reasons.items() if name not in entries]
    return list(entries.values())


def _read_listing(
    path: Path, images: list[ImageEntry], skipped: list[SkippedEntry], errors: ErrorCollector
) -> tuple[str, list[ImageEntry]]:
    """Return the layout name and the images of the caption list at `path`."""
    layout, read_rows = ("coco", read_coco) if path.suffix.lower() == ".json" else ("flickr", read_flickr)
    return layout, join_listing(path, read_rows(path), images, skipped, errors)


def _check_single_split(root: Path, name_parts: set[str]) -> None:
    if len(splits := {part.lower() for part in name_parts} & SPLIT_NAMES) > 1:
        raise InputError(f"{root}: contains several splits ({', '.join(sorted(splits))}); pass the directory of one")
