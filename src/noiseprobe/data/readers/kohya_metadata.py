"""Reader for kohya's fine-tuning metadata: JSON that maps each image to its `caption` and `tags`, or JSON Lines."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from noiseprobe.data.entries import ImageEntry, SkippedEntry, normalize_file_name
from noiseprobe.data.readers.directories import METADATA_NAMES
from noiseprobe.data.readers.listings import ListingRow
from noiseprobe.data.readers.tables import read_table, read_text
from noiseprobe.errors import ErrorCollector, InputError

SNIFF_BYTES = 100_000
TEXT_FIELDS = ("caption", "tags")
FIRST_ITEM_PATTERN = re.compile(rb'[^{\[]*\{\s*"[^"]*"\s*:\s*\{')
TEXT_FIELD_PATTERN = re.compile(rb'"(caption|tags)"\s*:\s*"')


def is_kohya_metadata(path: Path) -> bool:
    """Detect the format from the first bytes, in any encoding, so that a malformed file is reported, not skipped."""
    if (suffix := path.suffix.lower()) not in (".json", ".jsonl"):
        return False
    with path.open("rb") as file:
        head = file.read(SNIFF_BYTES).replace(b"\0", b"")
    if not head.strip():
        return path.stem.lower().startswith("meta") and path.name.lower() not in METADATA_NAMES
    if suffix == ".jsonl":
        return b'"image_path"' in head and b'"file_name"' not in head
    return bool(FIRST_ITEM_PATTERN.match(head) and TEXT_FIELD_PATTERN.search(head)) and b'"file_name"' not in head


def join_kohya_metadata(
    path: Path, directory: Path, entries: list[ImageEntry], skipped: list[SkippedEntry], errors: ErrorCollector
) -> list[ImageEntry]:
    """Return the images of `entries` that the file at `path` lists, and add the other images and rows to `skipped`.

    A key is a path with or without its suffix, relative to `directory` or absolute on any machine. It selects the
    image with which it shares the most trailing components.
    """
    rows = list(_iter_rows(path))
    key_parts = [_split_path(f"{directory.absolute()}/{row.name}") for row in rows]
    indices_by_tail = defaultdict(list)
    for index, entry in enumerate(entries):
        *directories, name = _split_path(entry.path.absolute())
        for depth in range(len(directories) + 1):
            for last_part in (name, name.rpartition(".")[0]):
                indices_by_tail[*directories[depth:], last_part].append(index)
    max_depth = max(map(len, indices_by_tail), default=1)
    matches = []
    for row, parts in zip(rows, key_parts, strict=True):
        tails = (parts[-depth:] for depth in range(min(len(parts), max_depth), 0, -1))
        matches.append((next((tail for tail in tails if tail in indices_by_tail), ()), row))
    joined: dict[int, tuple[int, ListingRow]] = {}  # the depth and the row of each image's best match
    for tail, row in sorted(matches, key=lambda match: -len(match[0])):
        indices = indices_by_tail[tail]
        if len(indices) > 1:
            errors.append(f"{row.source}: matches both {entries[indices[0]].name} and {entries[indices[1]].name}")
            continue
        best_depth, best_row = joined.setdefault(indices[0], (len(tail), row)) if indices else (1, row)
        if best_depth > len(tail):
            skipped.append(SkippedEntry(row.name, f"listed in {path.name}, but not found"))
        elif get_texts(best_row.fields) != get_texts(row.fields):
            errors.append(f"{row.source}: {entries[indices[0]].name} is also listed with another caption")
    skipped += [
        SkippedEntry(entry.name, f"not listed in {path.name}")
        for index, entry in enumerate(entries)
        if index not in joined
    ]
    return [
        replace(
            entries[index],
            source=row.source,
            fields=row.fields,
            subset={**entries[index].subset, "metadata_file": path.name},
        )
        for index, (_, row) in sorted(joined.items())
    ]


def _split_path(path: object) -> tuple[str, ...]:
    return tuple(part for part in re.split(r"[/\\]", normalize_file_name(path)) if part not in ("", "."))


def get_texts(fields: dict[str, Any]) -> list[str]:
    return [fields.get(name) or "" for name in TEXT_FIELDS]


def _iter_rows(path: Path) -> Iterator[ListingRow]:
    for name, source, fields in _read_lines(path) if path.suffix.lower() == ".jsonl" else _read_items(path):
        if not isinstance(name, str) or not isinstance(fields, dict):
            raise InputError(f"{source}: expected an image path with a `caption` or `tags`")
        if invalid_names := [key for key in TEXT_FIELDS if not isinstance(fields.get(key), str | None)]:
            raise InputError(f"{source}: `{invalid_names[0]}` must be a string")
        yield ListingRow(name, source, fields)


def _read_lines(path: Path) -> Iterator[tuple[Any, str, Any]]:
    table = read_table(path, "image_path")
    for row, name in enumerate(table.get_column("image_path")):
        fields = {key: cells[row] for key, cells in table.columns.items() if key != "image_path"}
        yield name, table.format_location(row), fields


def _read_items(path: Path) -> Iterator[tuple[Any, str, Any]]:
    try:
        content = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected an object with an item for each image")
    return ((name, f"{path}, image {name!r}", fields) for name, fields in content.items())
