"""Readers for image directories: plain ones, Hugging Face imagefolders and kohya's numbered directories."""

import os
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from noiseprobe.config.trainers import DATASET_CONFIG_TRAINER, TRAINERS
from noiseprobe.config.types import Trainer
from noiseprobe.data.entries import (
    CAPTION_SUFFIXES,
    IMAGE_SUFFIXES,
    ImageEntry,
    SkippedEntry,
    is_hidden,
    normalize_file_name,
)
from noiseprobe.data.readers.companions import exclude_companions
from noiseprobe.data.readers.limits import IMAGE_LIMIT_MESSAGE, MAX_IMAGES
from noiseprobe.data.readers.tables import format_cell, read_table
from noiseprobe.errors import ErrorCollector, InputError

METADATA_NAMES = ("metadata.jsonl", "metadata.csv", "metadata.parquet")
# A repeat count, then the caption. A year or a zero-padded number, as in 2024_rome or 001_ann, does not match.
KOHYA_DIRECTORY_PATTERN = re.compile(r"[1-9]\d{0,2}_(?P<caption>.*[^\W\d_].*)")
CLASS_DIRECTORY_PATTERN = re.compile(
    r"(reg|regulari[sz]ation)([-_ ]?(images|imgs?|data))?|class[-_ ]?(images|imgs?|data(_dir)?)"
)
CLASS_IMAGE_PATTERN = re.compile(r"\d+-[0-9a-f]{40}\.jpg")  # the names that diffusers' DreamBooth scripts generate
CLASS_IMAGE_REASON = "DreamBooth class images are training data, so they are neither holdout images nor private members"


def list_files(root: Path) -> list[Path]:
    """Return the non-hidden files under `root`. Symbolic links are followed, and each directory is visited once."""

    def raise_input_error(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot be listed: {error.strerror}")

    files: list[Path] = []
    visited_directories = set()
    for directory, subdirectories, names in os.walk(root, onerror=raise_input_error, followlinks=True):
        if (real_path := Path(directory).resolve()) in visited_directories:
            subdirectories.clear()
            continue
        visited_directories.add(real_path)
        subdirectories[:] = sorted(name for name in subdirectories if not is_hidden(name))
        files += [Path(directory, name) for name in sorted(names) if not is_hidden(name)]
        if len(files) > 3 * MAX_IMAGES:
            raise InputError(f"{root}: too many files; {IMAGE_LIMIT_MESSAGE}")
    return files


def create_entries(root: Path, files: list[Path], caption_extension: str | None = None) -> list[ImageEntry]:
    """Return an entry for each image in `files`, with the caption files that share its stem.

    `caption_extension` is kohya's setting, which replaces CAPTION_SUFFIXES.
    """
    sidecars = defaultdict(list)
    for path in files:
        if caption_extension and path.name.removesuffix(caption_extension) not in ("", path.name):
            sidecars[path.parent / path.name.removesuffix(caption_extension)].append(path)
        elif not caption_extension and path.suffix.lower() in CAPTION_SUFFIXES:
            sidecars[path.with_suffix("")].append(path)
    return [
        ImageEntry(path, path.relative_to(root).as_posix(), sidecars=tuple(sidecars.get(path.with_suffix(""), ())))
        for path in files
        if path.suffix.lower() in IMAGE_SUFFIXES
    ]


def exclude_class_images(root: Path, entries: list[ImageEntry], skipped: list[SkippedEntry]) -> list[ImageEntry]:
    """Return `entries` without the DreamBooth class images, which are added to `skipped`."""
    real_root = root.resolve()
    is_numbered = KOHYA_DIRECTORY_PATTERN.fullmatch(real_root.name)
    root_names = [real_root.name, real_root.parent.name] if is_numbered else [real_root.name]
    instance_entries = []
    for entry in entries:
        *directories, name = entry.name.lower().split("/")
        if CLASS_IMAGE_PATTERN.fullmatch(name) or any(
            CLASS_DIRECTORY_PATTERN.fullmatch(directory.lower()) for directory in (*root_names, *directories)
        ):
            skipped.append(SkippedEntry(entry.name, CLASS_IMAGE_REASON))
        else:
            instance_entries.append(entry)
    if entries and not instance_entries:
        raise InputError(f"{root}: {CLASS_IMAGE_REASON}. If these are not class images, add --plain-folders")
    return instance_entries


def select_kohya_images(root: Path, entries: list[ImageEntry], skipped: list[SkippedEntry]) -> list[ImageEntry] | None:
    """Return the images that kohya's trainer reads, or None if no image is in a numbered directory."""
    root_name = root.resolve().name
    matches = [KOHYA_DIRECTORY_PATTERN.fullmatch([root_name, *entry.name.split("/")][-2]) for entry in entries]
    if not any(matches):
        return None
    kohya_entries = []
    for entry, match in zip(entries, matches, strict=True):
        if not match:
            skipped.append(SkippedEntry(entry.name, "kohya trains only on images directly in a numbered directory"))
        else:
            kohya_entries.append(replace(entry, directory_caption=match["caption"]))
    return select_readable_images(kohya_entries, DATASET_CONFIG_TRAINER, skipped)


def select_readable_images(
    entries: list[ImageEntry], trainer: Trainer, skipped: list[SkippedEntry]
) -> list[ImageEntry]:
    """Return the images in formats that `trainer` reads. If there is none, it trained on copies, so all are kept."""
    suffixes = TRAINERS[trainer].image_suffixes or IMAGE_SUFFIXES
    if not (readable_entries := [entry for entry in entries if entry.path.suffix.lower() in suffixes]):
        return entries
    skipped += [
        SkippedEntry(entry.name, f"{trainer} does not read this image format")
        for entry in entries
        if entry.path.suffix.lower() not in suffixes
    ]
    return readable_entries


def join_metadata(
    entries: list[ImageEntry], metadata_paths: list[Path], skipped: list[SkippedEntry], errors: ErrorCollector
) -> list[ImageEntry]:
    """Attach each image's metadata row. An unmatched image or row is an error, because the training set is unclear.

    An image without a row is skipped if it is a companion, or if another column names it, as for a ControlNet.
    """
    entries_by_path = {normalize_file_name(entry.path): entry for entry in entries}
    joined_entries: dict[str, ImageEntry] = {}
    metadata_by_directory: dict[Path, Path] = {}
    for path in metadata_paths:
        if (first_path := metadata_by_directory.setdefault(path.parent, path)) != path:
            raise InputError(f"{path.parent}: contains both {first_path.name} and {path.name}; remove one")
        table = read_table(path, "file_name")
        for row, name in enumerate(map(format_cell, table.get_column("file_name"))):
            image_path = normalize_file_name(path.parent / name.replace("\\", "/"))
            source = table.format_location(row)
            if image_path not in entries_by_path:
                errors.append(f"{source}: {name!r} is not an image in this directory")
            elif image_path not in joined_entries:
                fields = {table.titles[key]: cells[row] for key, cells in table.columns.items() if key != "file_name"}
                cell_paths = (f"{path.parent}/{cell}" for cell in fields.values() if isinstance(cell, str))
                named_images = filter(None, map(entries_by_path.get, map(normalize_file_name, cell_paths)))
                joined_entries[image_path] = replace(
                    entries_by_path[image_path],
                    source=source,
                    fields=fields,
                    companions={image.name: image.path for image in named_images},
                )
    entries = [joined_entries.get(image_path, entry) for image_path, entry in entries_by_path.items()]
    conditioning_names = {name for entry in entries for name in entry.companions} - {
        entry.name for entry in joined_entries.values()
    }
    skipped += [SkippedEntry(name, "a conditioning image in the metadata") for name in conditioning_names]
    entries = [
        replace(
            entry, companions={name: entry.companions[name] for name in entry.companions if name in conditioning_names}
        )
        for entry in entries
        if entry.name not in conditioning_names
    ]
    entries = exclude_companions(entries, skipped)
    errors += [
        f"{entry.path}: not listed in {metadata_paths[0].name}, so it has no caption; list it or remove it"
        for entry in entries
        if not entry.source
    ]
    return [entry for entry in entries if entry.source]
