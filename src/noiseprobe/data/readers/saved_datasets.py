"""Selection of the shards of a directory that Hugging Face's `save_to_disk` wrote."""

import json
from pathlib import Path

from noiseprobe.data.entries import SkippedEntry
from noiseprobe.data.readers.arrow import is_arrow
from noiseprobe.data.readers.tables import read_text
from noiseprobe.errors import InputError

STATE_FILE, INFO_FILE = "state.json", "dataset_info.json"
UNLISTED_SHARD_REASON = f"not listed in {STATE_FILE}, like the cache files of `map` and `filter`"
SAVE_ADVICE = "Save the dataset again with `save_to_disk`"


def is_saved_dataset_file(path: Path) -> bool:
    """Return whether `path` is a JSON or Arrow file of a saved `Dataset`."""
    if not (is_arrow(path) or path.name in (STATE_FILE, INFO_FILE)) or not path.with_name(STATE_FILE).is_file():
        return False
    return is_arrow(path) or path.with_name(INFO_FILE).is_file() or any(path.parent.glob("*.arrow"))


def select_saved_shards(root: Path, paths: list[Path], skipped: list[SkippedEntry]) -> list[Path]:
    """Return the shards that the `state.json` in `paths` lists, and add the other Arrow files to `skipped`.

    Without a `state.json`, return `paths`, which may then contain an Arrow file only if it is the only one.
    """
    state_paths = [path for path in paths if path.name == STATE_FILE]
    if not state_paths:
        if any(path.name == INFO_FILE for path in paths):
            raise InputError(f"{root / INFO_FILE}: contains no images; pass its directory")
        if len(paths) > 1 and any(map(is_arrow, paths)):
            raise InputError(
                f"{root}: has Arrow files but no {STATE_FILE} that lists the dataset's shards, so it is a cache or is "
                f"incomplete. {SAVE_ADVICE}"
            )
        return paths
    if len(state_paths) > 1:
        splits = ", ".join(path.parent.relative_to(root).as_posix() for path in state_paths)
        raise InputError(f"{root}: contains several splits ({splits}); pass the directory of one")
    directory, shard_paths = state_paths[0].parent, _read_shard_paths(state_paths[0])
    for path in sorted({*paths} - {*shard_paths, *state_paths, directory / INFO_FILE}):
        if path.parent != directory or not is_arrow(path):
            raise InputError(f"{root}: contains both a saved dataset and the shard {path}; pass one of them")
        skipped.append(SkippedEntry(path.relative_to(root).as_posix(), UNLISTED_SHARD_REASON))
    return shard_paths


def _read_shard_paths(state_path: Path) -> list[Path]:
    try:
        state = json.loads(read_text(state_path))
        paths = [state_path.with_name(item["filename"]) for item in state["_data_files"]]  # rejects a directory part
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{state_path}: does not list the shards in `_data_files`: {error!r}") from None
    if state.get("_indices_data_files") or state.get("_indices_files"):
        raise InputError(f"{state_path}: selects rows with an indices file of datasets 1.x. {SAVE_ADVICE}")
    if len(set(paths)) < len(paths):
        raise InputError(f"{state_path}: lists a shard twice")
    existing_paths = {path for path in state_path.parent.iterdir() if is_arrow(path) and path.is_file()}
    if missing_paths := [path for path in paths if path not in existing_paths]:
        raise InputError(*(f"{path}: listed in {STATE_FILE}, but no such Arrow file exists" for path in missing_paths))
    return paths
