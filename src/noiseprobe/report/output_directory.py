"""Exclusive use of an output directory, and replacement of its files without data loss.

A manifest in each directory has the SHA-256 of the files that noiseprobe wrote there. Only a file that matches its
manifest entry is ever overwritten. Any other file is renamed.
"""

import hashlib
import os
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from itertools import count
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from noiseprobe.errors import InputError
from noiseprobe.schemas.file_names import (
    AUDIT_FILES,
    JUNIT_FILE,
    RESULT_FILE,
    STUDY_AUDITS_DIRECTORY,
    STUDY_FILES,
    STUDY_RECORD_FILE,
)
from noiseprobe.utils.files import create_private_directory, write_private_file
from noiseprobe.utils.hashing import hash_bytes
from noiseprobe.utils.progress import log_message

ARCHIVE_DIRECTORY = "previous"
MANIFEST_FILE = ".noiseprobe-outputs.json"
LOCK_FILE = ".noiseprobe.lock"

# The directories that this thread has locked, each with the run's input files, which are never moved or overwritten.
_locked_directories: ContextVar[dict[Path, frozenset[Path]]] = ContextVar("locked_directories")


class OutputManifest(BaseModel):
    format_version: Literal[1] = 1
    sha256: dict[str, str] = {}  # by file name


@contextmanager
def lock_output_directory(directory: Path, input_paths: Collection[Path] = ()) -> Iterator[None]:
    """Create and lock `directory`. Raises `InputError` if another process or thread holds the lock. Reentrant."""
    locked_directories = _locked_directories.get({})
    with ExitStack() as stack:
        if directory.resolve() not in locked_directories:
            with _translate_os_errors(directory):
                try:
                    # The empty lock file outlives the run, so the directory's mode alone must decide who can lock it.
                    stack.enter_context(
                        FileLock(create_private_directory(directory) / LOCK_FILE, blocking=False, mode=0o666)
                    )
                except Timeout:
                    raise InputError(
                        f"--out ({directory}) is in use by another noiseprobe run; wait for it or use another directory"
                    ) from None
            protected_paths = frozenset(
                variant for path in input_paths for variant in (path.resolve(), _resolve_parent(path))
            )
            token = _locked_directories.set(locked_directories | {directory.resolve(): protected_paths})
            stack.callback(_locked_directories.reset, token)
        yield


def clear_outputs(directory: Path, names: Collection[str] = AUDIT_FILES) -> None:
    """Move the files `names` into the archive directory, so that a run that fails leaves no stale verdict."""
    with lock_output_directory(directory), _translate_os_errors(directory):
        input_paths = _locked_directories.get()[directory.resolve()]
        paths = [directory / name for name in names]
        paths = [path for path in paths if os.path.lexists(path) and _resolve_parent(path) not in input_paths]
        if not paths:
            return
        archive_directory = _select_archive_directory(directory, input_paths)
        for path in paths:
            destination, digest = archive_directory / path.name, _get_verified_digest(path)
            if os.path.lexists(destination) and not _get_verified_digest(destination):
                backups = (destination.with_stem(f"{destination.stem}.{index}") for index in count(1))
                destination.rename(next(backup for backup in backups if not os.path.lexists(backup)))
            destination.unlink(missing_ok=True)
            _update_manifest(destination, digest)
            path.rename(destination)
            _update_manifest(path, None)
            if not digest:
                log_message(
                    f"{path} is not a recorded output of noiseprobe; moved it to {archive_directory}, "
                    "where it is never deleted"
                )


def clear_study_outputs(directory: Path) -> None:
    """Clear a study's files and those of its rows, since the next study may have fewer rows or fail early."""
    clear_outputs(directory, STUDY_FILES)
    for row_directory in (directory / STUDY_AUDITS_DIRECTORY).glob("*"):
        if row_directory.name.isdecimal() and _has_noiseprobe_outputs(row_directory):
            clear_outputs(row_directory)


def write_output(path: Path, data: bytes) -> None:
    """Write an owner-only output file. A file at `path` that noiseprobe did not write is archived first."""
    if path.parent.resolve() not in _locked_directories.get({}):  # a pod's scratch directory, which is uploaded whole
        write_private_file(path, data)
        return
    if not _get_verified_digest(path):
        clear_outputs(path.parent, [path.name])
    write_private_file(path, data)
    _update_manifest(path, hash_bytes(data))


def _select_archive_directory(directory: Path, input_paths: Collection[Path]) -> Path:
    """Return `previous`, or `previous-N` if that belongs to the user or holds an input of this run."""
    paths = (directory / (ARCHIVE_DIRECTORY if index == 1 else f"{ARCHIVE_DIRECTORY}-{index}") for index in count(1))
    return next(
        path
        for path in paths
        if not os.path.lexists(path)
        or (_has_noiseprobe_outputs(path) and all(path.resolve() != input_path.parent for input_path in input_paths))
    )


def _has_noiseprobe_outputs(directory: Path) -> bool:
    """Return whether noiseprobe has written to `directory`.

    Version 0.1.0 wrote no manifest, so its directories are recognized by the files that name the package.
    """
    if directory.is_symlink():
        return False
    markers = {
        MANIFEST_FILE: b"",
        RESULT_FILE: b'"noiseprobe":',
        STUDY_RECORD_FILE: b'"noiseprobe":',
        JUNIT_FILE: b'name="noiseprobe"',
    }
    for name, marker in markers.items():
        with suppress(OSError):
            if marker in (directory / name).read_bytes():
                return True
    return False


def _get_verified_digest(path: Path) -> str | None:
    """Return the SHA-256 of `path` if it is a regular file that matches its manifest entry."""
    expected_digest = _read_manifest(path.parent).sha256.get(path.name)
    if not expected_digest or path.is_symlink() or not path.is_file() or not os.access(path, os.R_OK):
        return None
    with path.open("rb") as file:
        return expected_digest if hashlib.file_digest(file, "sha256").hexdigest() == expected_digest else None


def _read_manifest(directory: Path) -> OutputManifest:
    try:
        return OutputManifest.model_validate_json((directory / MANIFEST_FILE).read_bytes())
    except (OSError, ValidationError):
        return OutputManifest()


def _update_manifest(path: Path, digest: str | None) -> None:
    digests = {name: value for name, value in _read_manifest(path.parent).sha256.items() if name != path.name}
    manifest = OutputManifest(sha256=digests | ({path.name: digest} if digest else {}))
    write_private_file(path.parent / MANIFEST_FILE, manifest.model_dump_json(indent=2).encode())


def _resolve_parent(path: Path) -> Path:
    """Resolve all components but the last, which may be a symbolic link."""
    return path.parent.resolve() / path.name


@contextmanager
def _translate_os_errors(directory: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{directory}: cannot be used as the output directory: {error.strerror}") from None
