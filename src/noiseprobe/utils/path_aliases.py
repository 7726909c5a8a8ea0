"""The original locations of temporary paths, which messages show instead of those paths."""

from pathlib import Path

_locations_by_path: dict[str, str] = {}


def add_path_alias(path: Path, location: str) -> None:
    _locations_by_path[str(path)] = location


def remove_path_alias(path: Path) -> None:
    _locations_by_path.pop(str(path), None)


def apply_path_aliases(message: str) -> str:
    for path, location in _locations_by_path.copy().items():  # another thread may add one
        message = message.replace(path, location)
    return message
