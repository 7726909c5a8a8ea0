"""Extraction of a zip archive within the size limits, and rejection of other archive formats."""

import errno
import stat
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from noiseprobe.errors import InputError
from noiseprobe.store.archive_limits import MAX_ARCHIVE_ENTRIES, MAX_FILE_BYTES, check_compression_ratio
from noiseprobe.store.zip_names import decode_entry_name, parse_entry_path
from noiseprobe.utils.progress import ProgressCallback, track_progress

FORMATS_BY_SUFFIX = {".zip": "zip", ".7z": "7z", ".rar": "RAR", ".z01": "multi-volume", ".001": "multi-volume"}
FORMATS_BY_SIGNATURE = {b"7z\xbc\xaf": "7z", b"Rar!": "RAR"}
# zipfile decompresses bzip2 and LZMA without a limit on the output, so they are unsupported too.
METHOD_NAMES = {9: "Deflate64", 12: "bzip2", 14: "LZMA", 93: "Zstandard", 95: "XZ", 98: "PPMd"}
SHARD_SUFFIXES = (".parquet", ".arrow", ".tar", ".tar.gz", ".tgz")  # their readers limit each image instead
ENCRYPTED_FLAG = 0x1
MAX_CENTRAL_DIRECTORY_BYTES = 100_000_000
ENTRY_LIMIT_MESSAGE = f"a zip archive must contain at most {MAX_ARCHIVE_ENTRIES:,} files and directories"
CHUNK_BYTES = 2**20
CORRUPTION_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError, OverflowError)


def is_archive(path: Path) -> bool:
    return path.suffix.lower() in FORMATS_BY_SUFFIX and path.is_file()


def extract_zip(path: Path, output_directory: Path) -> Path:
    """Extract the archive at `path`, and return its only top-level directory, or else `output_directory`.

    Every entry is validated before the first is written.

    Raises:
        InputError: If the archive is corrupt or unsupported, or exceeds a limit.
    """
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"{path}: cannot be extracted: {error.strerror}") from None
    with file, _open_zip(path, file) as archive:
        entries = _list_file_entries(path, archive)
        output_directory.mkdir()
        total_bytes = sum(entry.file_size for entry in entries.values())
        with track_progress(f"extracting {len(entries):,} files", total_bytes) as advance:
            for name, entry in entries.items():
                _extract_entry(f"{path}/{name}", archive, entry, output_directory / name, advance)
    children = [child for child in output_directory.iterdir() if not child.name.startswith(".")]
    return children[0] if len(children) == 1 and children[0].is_dir() else output_directory


def _create_unsupported_error(path: Path | str, feature: str) -> InputError:
    return InputError(
        f"{path}: cannot be extracted: {feature} archives are not supported. "
        "Extract it, for example with `7z x`, and pass the directory"
    )


def _open_zip(path: Path, file: BinaryIO) -> zipfile.ZipFile:
    format_name = FORMATS_BY_SIGNATURE.get(file.read(4), FORMATS_BY_SUFFIX[path.suffix.lower()])
    if format_name != "zip":
        raise _create_unsupported_error(path, format_name)
    try:
        # ZipFile parses the whole central directory at once, and has no public function that reads only its size.
        if end_record := zipfile._EndRecData(file):  # type: ignore[attr-defined]
            _, disk_number, _, _, entry_count, central_directory_bytes, *_ = end_record
            if disk_number:
                raise _create_unsupported_error(path, "multi-volume")
            if entry_count > MAX_ARCHIVE_ENTRIES or central_directory_bytes > MAX_CENTRAL_DIRECTORY_BYTES:
                raise InputError(
                    f"{path}: cannot be extracted: {ENTRY_LIMIT_MESSAGE}, "
                    f"in a central directory of at most {MAX_CENTRAL_DIRECTORY_BYTES:,} bytes"
                )
        return zipfile.ZipFile(file)
    except (*CORRUPTION_ERRORS, OSError) as error:
        raise InputError(f"{path}: cannot be extracted: truncated, corrupt or not a zip archive ({error})") from None


def _list_file_entries(path: Path, archive: zipfile.ZipFile) -> dict[PurePosixPath, zipfile.ZipInfo]:
    """Return the validated file entries by relative path, without Finder's resource forks."""
    entries: dict[PurePosixPath, zipfile.ZipInfo] = {}
    directories: set[tuple[str, ...]] = set()
    for entry in archive.infolist():
        text = decode_entry_name(path, entry)
        if text.endswith("/") or "__MACOSX" in text.split("/"):
            continue
        name = parse_entry_path(path, text)
        _check_entry(path, name, entry)
        if entries.setdefault(name, entry) is not entry:
            raise InputError(f"{path}/{name}: occurs twice in the archive, so one entry would overwrite the other")
        directories.update(name.parts[:depth] for depth in range(1, len(name.parts)))
        if len(entries) + len(directories) > MAX_ARCHIVE_ENTRIES:
            raise InputError(f"{path}: cannot be extracted: {ENTRY_LIMIT_MESSAGE}")
    check_compression_ratio(path, sum(entry.file_size for entry in entries.values()))
    if sum(entry.compress_size for entry in entries.values()) > path.stat().st_size:
        raise InputError(f"{path}: cannot be extracted: its entries overlap, or it is truncated")
    return entries


def _check_entry(path: Path, name: PurePosixPath, entry: zipfile.ZipInfo) -> None:
    if entry.flag_bits & ENCRYPTED_FLAG:
        raise _create_unsupported_error(path, "encrypted zip")
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        method = METHOD_NAMES.get(entry.compress_type, f"compression method {entry.compress_type}")
        raise _create_unsupported_error(path, f"{method} zip")
    if entry.header_offset < 0:
        raise InputError(f"{path}: cannot be extracted: its central directory is corrupt")
    if name.suffix.lower() in (".zip", ".7z", ".rar"):
        raise _create_unsupported_error(f"{path}/{name}", "nested")
    if stat.S_ISLNK(entry.external_attr >> 16 & 0xFFFF):
        raise InputError(f"{path}/{name}: is a symbolic link. Create the archive with `zip -r`, without `--symlinks`")
    if entry.file_size > MAX_FILE_BYTES and not name.name.lower().endswith(SHARD_SUFFIXES):
        raise InputError(f"{path}/{name}: a file in a zip archive must have at most {MAX_FILE_BYTES:,} bytes")


def _extract_entry(
    location: str, archive: zipfile.ZipFile, entry: zipfile.ZipInfo, output_path: Path, advance: ProgressCallback
) -> None:
    """Write one regular file. zipfile stops at the declared size, and then verifies the CRC-32."""
    try:
        output_path.parent.mkdir(parents=True, exist_ok=True)
        with archive.open(entry) as source, output_path.open("xb") as output:
            while chunk := source.read(CHUNK_BYTES):
                advance(output.write(chunk))
    except CORRUPTION_ERRORS as error:
        raise InputError(f"{location}: the entry is truncated or corrupt ({error})") from None
    except (FileExistsError, NotADirectoryError):
        raise InputError(f"{location}: its path conflicts with that of another entry") from None
    except OSError as error:
        if error.errno not in (errno.ENAMETOOLONG, errno.EINVAL):
            raise  # such as a full disk, which is not a problem with the input
        raise InputError(f"{location}: the entry has an invalid name or offset ({error.strerror})") from None
