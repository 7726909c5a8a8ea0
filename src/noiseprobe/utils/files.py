"""Atomic file writes with owner-only permissions, and bulk deletion."""

import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from noiseprobe.utils.thread_pool import raise_if_cancelled

DELETION_THREADS = 16


def create_private_directory(path: Path) -> Path:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


@contextmanager
def create_temporary_file(path: Path) -> Iterator[Path]:
    """Yield an empty owner-only file next to `path`. It is deleted on exit, unless it was renamed."""
    raise_if_cancelled()  # an abandoned download must not recreate a temporary directory that has been removed
    descriptor, name = tempfile.mkstemp(
        dir=create_private_directory(path.parent), prefix=f".{path.name}.", suffix=".part"
    )
    os.close(descriptor)
    try:
        yield Path(name)
    except OSError as error:
        error.filename = error.filename or str(path)  # the error for a full disk has no file name
        raise
    finally:
        Path(name).unlink(missing_ok=True)


def write_private_file(path: Path, data: bytes) -> None:
    with create_temporary_file(path) as temporary_path:
        temporary_path.write_bytes(data)
        temporary_path.replace(path)


def delete_files(directory: Path) -> None:
    """Delete the files under `directory` in parallel, because each deletion can block on a discard request."""
    paths = [Path(parent, name) for parent, _, names in os.walk(directory) for name in names]

    def delete_slice(index: int) -> None:
        for path in paths[index::DELETION_THREADS]:
            path.unlink(missing_ok=True)

    with ThreadPoolExecutor(DELETION_THREADS) as pool:
        list(pool.map(delete_slice, range(DELETION_THREADS)))
