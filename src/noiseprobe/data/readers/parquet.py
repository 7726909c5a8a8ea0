"""Streaming reader for Parquet shards with an image column."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from noiseprobe.data.entries import ShardSample, Spool
from noiseprobe.data.readers.limits import IMAGE_LIMIT_MESSAGE, MAX_IMAGES
from noiseprobe.data.readers.rows import BATCH_ROWS, iter_row_samples, list_image_columns, select_columns
from noiseprobe.errors import ErrorCollector, InputError
from noiseprobe.store.archive_limits import check_compression_ratio

READ_BUFFER_BYTES = 2**20


def find_image_columns(path: Path) -> list[str]:
    """Return the columns that can contain encoded images. A file that is not Parquet has none."""
    if path.suffix.lower() != ".parquet":
        return []
    try:
        return list_image_columns(pq.read_schema(path))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path}: cannot be read as Parquet: {error}") from None


def iter_parquet_samples(path: Path, spool: Spool, errors: ErrorCollector) -> Iterator[ShardSample]:
    """Copy each row's image into `spool` and yield it. Rows without image bytes are added to `errors`."""
    with pq.ParquetFile(path, buffer_size=READ_BUFFER_BYTES, pre_buffer=False) as file:
        if file.metadata.num_rows > MAX_IMAGES:
            raise InputError(f"{path}: {file.metadata.num_rows:,} rows; {IMAGE_LIMIT_MESSAGE}")
        row_groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_compression_ratio(path, sum(row_group.total_byte_size for row_group in row_groups))
        batches = file.iter_batches(BATCH_ROWS, columns=select_columns(path, file.schema_arrow), use_threads=False)
        yield from iter_row_samples(path, file.schema_arrow, batches, spool, errors)
