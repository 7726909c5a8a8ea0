"""Reader for datasets whose images are stored in shards: Parquet files, Arrow streams or WebDataset tar files."""

import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from noiseprobe.data.entries import ImageEntry, SkippedEntry, Spool
from noiseprobe.data.readers.arrow import has_image_column, is_arrow, iter_arrow_samples
from noiseprobe.data.readers.limits import IMAGE_LIMIT_MESSAGE, MAX_IMAGES
from noiseprobe.data.readers.parquet import find_image_columns, iter_parquet_samples
from noiseprobe.data.readers.saved_datasets import is_saved_dataset_file, select_saved_shards
from noiseprobe.data.readers.webdataset import is_tar, iter_tar_samples
from noiseprobe.errors import ErrorCollector, InputError
from noiseprobe.store.archive_limits import check_compression_ratio
from noiseprobe.utils.progress import track_progress


def is_shard(path: Path) -> bool:
    """Return whether `path` belongs in the `shard_paths` of `read_shards`, as the JSON files of `save_to_disk` do."""
    if is_tar(path) or is_saved_dataset_file(path):
        return True
    return has_image_column(path) if is_arrow(path) else bool(find_image_columns(path))


def read_shards(
    root: Path, shard_paths: list[Path], skipped: list[SkippedEntry], errors: ErrorCollector
) -> tuple[str, list[ImageEntry]]:
    """Return the layout name and the images. Each name starts with its shard's, because keys repeat across shards."""
    shard_sizes = {path: path.stat().st_size for path in select_saved_shards(root, shard_paths, skipped)}
    spool, total_size = Spool(), sum(shard_sizes.values())
    entries: list[ImageEntry] = []
    with track_progress(f"reading {len(shard_sizes):,} shard(s)", total_size) as advance:
        for path, size in shard_sizes.items():
            with errors.collect_errors():
                entries.extend(_iter_entries(root, path, spool, skipped, errors))
            if len(entries) > MAX_IMAGES:
                raise InputError(f"{root}: {IMAGE_LIMIT_MESSAGE}")
            check_compression_ratio(root, spool.add(b"").offset, total_size)  # each shard may be within its own limit
            advance(size)
    if is_tar(shard_paths[0]):
        return "webdataset", entries
    return "parquet" if shard_paths[0].suffix.lower() == ".parquet" else "arrow", entries


def _iter_entries(
    root: Path, path: Path, spool: Spool, skipped: list[SkippedEntry], errors: ErrorCollector
) -> Iterator[ImageEntry]:
    prefix = path.relative_to(root).as_posix()
    if is_tar(path):
        samples = iter_tar_samples(path, spool, prefix, skipped)
    else:
        samples = (iter_arrow_samples if is_arrow(path) else iter_parquet_samples)(path, spool, errors)
    try:
        for name, spooled_bytes, fields in samples:
            yield ImageEntry(path / name, f"{prefix}/{name}", spooled_bytes, source=str(path / name), fields=fields)
    except (pa.ArrowException, tarfile.TarError, zlib.error, EOFError, OSError, UnicodeError, OverflowError) as error:
        raise InputError(f"{path}: cannot be read: {error}") from None
