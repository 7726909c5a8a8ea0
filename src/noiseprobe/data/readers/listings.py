"""Matching of a caption list, such as COCO's or Flickr's, to the image files of a directory."""

import os
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

from noiseprobe.data.duplicates.near_duplicates import normalize_group_name
from noiseprobe.data.entries import ImageEntry, SkippedEntry, normalize_file_name
from noiseprobe.errors import ErrorCollector, InputError


@dataclass(frozen=True)
class ListingRow:
    """One image of a caption list."""

    name: str
    source: str  # its location in the list, for error messages
    fields: dict[str, Any]


def join_listing(
    path: Path,
    listing: list[ListingRow],
    entries: list[ImageEntry],
    skipped: list[SkippedEntry],
    errors: ErrorCollector,
) -> list[ImageEntry]:
    """Return the images that are in both `listing` and `entries`.

    The others are added to `skipped`, because users select a subset of a public dataset by trimming either one.
    """
    similar_names = {normalize_group_name(entry.path.name): entry.name for entry in entries}
    entries_by_name = defaultdict(list)
    for entry in entries:
        entries_by_name[normalize_file_name(entry.path.name)].append(entry)
    joined_entries: dict[Path, ImageEntry] = {}
    for row in listing:
        row_path = PurePosixPath(normalize_file_name(row.name).replace("\\", "/"))
        matches = entries_by_name.get(row_path.name, [])
        if len(matches) > 1 or len(row_path.parts) > 1:
            matches = [
                entry for entry in matches if f"/{normalize_file_name(entry.path.as_posix())}".endswith(f"/{row_path}")
            ]
        if len(matches) > 1:  # captions_val2017.json lists the images in val2017/
            matches = [entry for entry in matches if entry.path.parent.name in path.stem.split("_")] or matches
        if len(matches) > 1:
            errors.append(f"{row.source}: {row.name!r} matches both {matches[0].name} and {matches[1].name}")
        elif matches:
            entry = replace(matches[0], sidecars=(), source=row.source, fields=row.fields)
            joined_entries.setdefault(entry.path, entry)
        elif row_path.name not in entries_by_name and (
            similar_name := similar_names.get(normalize_group_name(row_path.name))
        ):
            errors.append(f"{row.source}: {row.name!r} not found, but {similar_name!r} exists; correct either name")
        else:
            skipped.append(SkippedEntry(row.name, f"listed in {path.name}, but not found"))
    if not joined_entries:
        errors.raise_if_any()
        raise InputError(f"{path}: none of the listed images was found; move this file to their directory")
    skipped += [
        SkippedEntry(entry.name, f"not listed in {path.name}") for entry in entries if entry.path not in joined_entries
    ]
    directory = os.path.commonpath([image_path.parent for image_path in joined_entries])
    return [replace(entry, name=entry.path.relative_to(directory).as_posix()) for entry in joined_entries.values()]
