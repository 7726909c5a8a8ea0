"""Decoding and validation of the names of a zip archive's entries."""

import re
import struct
import zlib
from pathlib import Path, PurePosixPath
from zipfile import ZipInfo

from noiseprobe.errors import InputError

UTF8_FLAG = 0x800
UNICODE_PATH_FIELD = 0x7075
MAX_PATH_DEPTH = 32
# kohya reads a caption from a directory name such as `10_café`.
NON_ASCII_CAPTION_PATTERN = re.compile(r"(^|/)\d+_[\x00-.0-\x7f]*[^\x00-\x7f][^/]*/")


def decode_entry_name(archive_path: Path, entry: ZipInfo) -> str:
    """Return the name of `entry` with forward slashes.

    A name that is not UTF-8 is in an unrecorded code page. It is decoded as CP437, the format's default, unless it
    contains a caption.
    """
    name = entry.orig_filename.replace("\\", "/")
    if entry.flag_bits & UTF8_FLAG:
        return name
    raw_name = entry.orig_filename.encode("cp437")
    try:  # Finder and Info-ZIP write UTF-8 without setting the flag.
        return (_find_unicode_path(entry.extra, raw_name) or raw_name).decode().replace("\\", "/")
    except UnicodeDecodeError:
        if NON_ASCII_CAPTION_PATTERN.search(name):
            raise InputError(
                f"{archive_path}/{name}: the directory name is a caption, but is not UTF-8 and the archive does not "
                "record its code page. Extract the archive with `unzip -O CODE_PAGE` and pass the directory"
            ) from None
        return name


def parse_entry_path(archive_path: Path, name: str) -> PurePosixPath:
    """Return `name` as a relative path that cannot leave the output directory."""
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or re.match(r"[A-Za-z]:/", name):
        raise InputError(f"{archive_path}/{name}: the path {name!r} points outside the archive")
    if "\0" in name or not 0 < len(path.parts) <= MAX_PATH_DEPTH:
        raise InputError(f"{archive_path}/{name!r}: a path must have 1 to {MAX_PATH_DEPTH} components and no NUL")
    return path


def _find_unicode_path(extra: bytes, raw_name: bytes) -> bytes | None:
    """Return the UTF-8 name in Info-ZIP's extra field, which is valid only if it has the CRC-32 of `raw_name`."""
    offset = 0
    while offset + 4 <= len(extra):
        field_id, size = struct.unpack_from("<HH", extra, offset)
        data = extra[offset + 4 : offset + 4 + size]
        if field_id == UNICODE_PATH_FIELD and data[:5] == struct.pack("<BL", 1, zlib.crc32(raw_name)):
            return data[5:]
        offset += 4 + size
    return None
