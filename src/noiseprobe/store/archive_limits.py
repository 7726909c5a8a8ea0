"""Size limits on zip archives and on the shards of a dataset."""

from pathlib import Path

from noiseprobe.errors import InputError

MAX_ARCHIVE_ENTRIES = 500_000
MAX_FILE_BYTES = 500_000_000
MAX_COMPRESSION_RATIO = 100


def check_compression_ratio(path: Path, uncompressed_bytes: int, compressed_bytes: int | None = None) -> None:
    """Reject a decompression bomb. Any ratio is allowed up to MAX_FILE_BYTES.

    `compressed_bytes` defaults to the size of the file at `path`.
    """
    if uncompressed_bytes > MAX_FILE_BYTES and uncompressed_bytes > MAX_COMPRESSION_RATIO * (
        compressed_bytes or path.stat().st_size
    ):
        raise InputError(f"{path}: must decompress to at most {MAX_COMPRESSION_RATIO} times its size")
