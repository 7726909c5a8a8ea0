"""Streaming reader for WebDataset tar shards."""

import json
import tarfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from noiseprobe.data.entries import (
    CAPTION_SUFFIXES,
    IMAGE_SUFFIXES,
    UNKNOWN_FILE_REASON,
    ShardSample,
    SkippedEntry,
    Spool,
    SpooledBytes,
    is_hidden,
)
from noiseprobe.data.readers.limits import IMAGE_LIMIT_MESSAGE, MAX_IMAGES
from noiseprobe.errors import InputError
from noiseprobe.store.archive_limits import MAX_ARCHIVE_ENTRIES, MAX_FILE_BYTES, check_compression_ratio

TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz")
MAX_TEXT_BYTES = 100_000


class _SizeLimitedTarInfo(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        """Reject an oversized long-name or extended header, which this tarfile hook would read into memory."""
        if not self.isfile() and self.size > MAX_TEXT_BYTES:
            raise InputError(f"{archive.name!s}: a tar header must be at most {MAX_TEXT_BYTES:,} bytes")
        return super()._proc_member(archive)  # type: ignore[misc]


def is_tar(path: Path) -> bool:
    return path.name.lower().endswith(TAR_SUFFIXES)


def iter_tar_samples(path: Path, spool: Spool, prefix: str, skipped: list[SkippedEntry]) -> Iterator[ShardSample]:
    """Copy each sample's image into `spool` and yield it. Other files are added to `skipped`, under `prefix`."""
    images: dict[PurePosixPath, SpooledBytes] = {}
    fields_by_key: dict[PurePosixPath, dict[str, Any]] = {}
    with tarfile.open(path, tarinfo=_SizeLimitedTarInfo) as archive:
        for index, member in enumerate(archive):
            check_compression_ratio(path, member.offset_data + member.size)
            name = PurePosixPath(member.name)
            if name.is_absolute() or ".." in name.parts:
                raise InputError(f"{path}: the path {member.name!r} points outside the archive")
            if index > MAX_ARCHIVE_ENTRIES or len(images) > MAX_IMAGES:
                raise InputError(f"{path}: too many files; {IMAGE_LIMIT_MESSAGE}")
            suffix = name.suffix.lower()
            if member.isdir() or any(map(is_hidden, name.parts)):
                continue
            if suffix not in (*IMAGE_SUFFIXES, *CAPTION_SUFFIXES, ".json"):
                skipped.append(SkippedEntry(f"{prefix}/{name}", UNKNOWN_FILE_REASON))
                continue
            max_bytes = MAX_FILE_BYTES if suffix in IMAGE_SUFFIXES else MAX_TEXT_BYTES
            if not member.isfile() or member.size > max_bytes or not (file := archive.extractfile(member)):
                raise InputError(f"{path / name}: must be a regular file of at most {max_bytes:,} bytes")
            if name in images:
                raise InputError(f"{path}: contains {member.name!r} twice, so its caption is ambiguous")
            if suffix in IMAGE_SUFFIXES:
                images[name] = spool.add(file.read())
            else:
                key = name.with_suffix("")
                fields, new_fields = fields_by_key.get(key, {}), _parse_sidecar(path / name, file.read())
                # A caption file takes precedence over the `text` of a JSON file.
                fields_by_key[key] = new_fields | fields if suffix == ".json" else fields | new_fields
        _check_end_marker(path, archive)
    image_keys = {name.with_suffix("") for name in images}
    for name, spooled_bytes in images.items():
        if "." in name.stem and name.with_name(name.name.partition(".")[0]) in image_keys:
            skipped.append(SkippedEntry(f"{prefix}/{name}", "an additional image of its sample, such as a mask"))
        else:
            yield ShardSample(str(name), spooled_bytes, fields_by_key.get(name.with_suffix(""), {}))


def _check_end_marker(path: Path, archive: tarfile.TarFile) -> None:
    """Require a zero block, because tarfile treats a corrupt header or a truncation between members as the end."""
    assert archive.fileobj
    archive.fileobj.seek(archive.offset)
    if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise InputError(f"{path}: truncated or corrupt at byte {archive.offset:,}")


def _parse_sidecar(path: Path, data: bytes) -> dict[str, Any]:
    """Return the metadata fields of a sample's JSON file or caption file."""
    try:
        text = data.decode("utf-8-sig")
        content = json.loads(text) if path.suffix.lower() == ".json" else {"text": text}
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: cannot be read: {error}") from None
    return {key: value for key, value in content.items() if key != "file_name"} if isinstance(content, dict) else {}
