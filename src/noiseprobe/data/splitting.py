"""Random selection of a holdout, and copying of the images of a split."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from noiseprobe.data.array_types import IntArray
from noiseprobe.data.entries import Dataset, ImageEntry
from noiseprobe.data.kohya_output import write_kohya_files
from noiseprobe.utils.files import create_private_directory
from noiseprobe.utils.hashing import hash_values


def draw_holdout(digests: Sequence[str], units: IntArray, fraction: float, seed: int) -> NDArray[np.bool_]:
    """Return a holdout mask: whole units in random order, until their fraction of the images is nearest to `fraction`.

    The order depends on `seed` and `digests`, not on file names.
    """
    sort_keys: dict[int, str] = {}
    for digest, unit in sorted(zip(digests, units.tolist(), strict=True)):
        sort_keys.setdefault(unit, hash_values(seed, digest))
    order = sorted(sort_keys, key=sort_keys.__getitem__)
    cumulative_counts = np.cumsum(np.bincount(units)[order])[:-1]
    return np.isin(units, order[: int(np.abs(cumulative_counts - fraction * len(units)).argmin()) + 1])


def copy_entries(dataset: Dataset, entries: Sequence[ImageEntry], directory: Path) -> None:
    """Copy images, caption files and companions. kohya's metadata keeps its format; any other is `metadata.jsonl`."""
    create_private_directory(directory)
    if any(entry.directory_caption and "/" not in entry.name for entry in entries):
        directory /= dataset.root.resolve().name  # this name contains the caption
    for entry in entries:
        destination = directory / entry.name
        create_private_directory(destination.parent)
        if entry.spooled_bytes:
            destination.write_bytes(entry.spooled_bytes.read())
        else:
            shutil.copyfile(entry.path, destination)
        for sidecar in entry.sidecars:
            shutil.copyfile(sidecar, destination.with_name(sidecar.name))
        for name, path in entry.companions.items():
            create_private_directory((directory / name).parent)
            shutil.copyfile(path, directory / name)
    if entries[0].subset:
        write_kohya_files(dataset, entries, directory)
    elif entries[0].source:
        lines = (json.dumps({"file_name": entry.name, **entry.fields}, default=str) + "\n" for entry in entries)
        (directory / "metadata.jsonl").write_text("".join(lines), encoding="utf-8")
