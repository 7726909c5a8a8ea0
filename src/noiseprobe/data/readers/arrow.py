"""Streaming reader for Arrow IPC streams, the shards that Hugging Face's `save_to_disk` writes."""

import struct
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from noiseprobe.data.entries import ShardSample, Spool
from noiseprobe.data.readers.limits import IMAGE_LIMIT_MESSAGE, MAX_IMAGES
from noiseprobe.data.readers.rows import iter_row_samples, list_image_columns, select_columns
from noiseprobe.errors import ErrorCollector, InputError

END_OF_STREAM_MARKER = b"\xff\xff\xff\xff\0\0\0\0"
FILE_FORMAT_SIGNATURE = b"ARROW1"
# Field indices in the FlatBuffers tables of Arrow's Message.fbs.
MESSAGE_HEADER_FIELD, DICTIONARY_DATA_FIELD, BATCH_COMPRESSION_FIELD = 2, 1, 3
CONVERSION_ADVICE = "Convert it with `pyarrow.parquet.write_table`"


def is_arrow(path: Path) -> bool:
    return path.suffix.lower() == ".arrow"


def has_image_column(path: Path) -> bool:
    try:
        with pa.memory_map(str(path)) as source:
            if source.read_at(len(FILE_FORMAT_SIGNATURE), 0) == FILE_FORMAT_SIGNATURE:
                return bool(list_image_columns(pa.ipc.open_file(source).schema))
            return bool(list_image_columns(pa.ipc.open_stream(source).schema))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path}: cannot be read as Arrow: {error}") from None


def iter_arrow_samples(path: Path, spool: Spool, errors: ErrorCollector) -> Iterator[ShardSample]:
    """Copy each row's image into `spool` and yield it. Rows without image bytes are added to `errors`."""
    with pa.memory_map(str(path)) as source:
        _check_stream(path, source.read_buffer())
        source.seek(0)
        reader = pa.ipc.open_stream(source)
        yield from iter_row_samples(path, reader.schema, _iter_batches(path, reader), spool, errors)


def _check_stream(path: Path, content: pa.Buffer) -> None:
    """Reject a stream that pyarrow would read only in part, or would decompress without a limit."""
    if content[: len(FILE_FORMAT_SIGNATURE)].to_pybytes() == FILE_FORMAT_SIGNATURE:
        raise InputError(f"{path}: is an Arrow IPC file (Feather), not an IPC stream. {CONVERSION_ADVICE}")
    source, end_offset = pa.BufferReader(content), 0
    try:
        for message in pa.ipc.MessageReader.open_stream(source):
            if _is_compressed(message):
                raise InputError(f"{path}: compressed Arrow streams are not supported. {CONVERSION_ADVICE}")
            end_offset = source.tell()
    except (pa.ArrowException, OSError):
        is_complete = False
    else:  # pyarrow treats a truncation between two messages as the end
        is_complete = content[end_offset:].equals(pa.py_buffer(END_OF_STREAM_MARKER))
    if not is_complete:
        raise InputError(f"{path}: the Arrow stream is truncated or corrupt after byte {end_offset:,}")


def _is_compressed(message: pa.ipc.Message) -> bool:
    """Read the compression field of a batch from its metadata, because pyarrow does not expose it."""
    metadata = message.metadata.to_pybytes()

    def read_integer(code: str, offset: int) -> int:
        return int(struct.unpack_from(f"<{code}", metadata, offset)[0])

    def find_child_table(table: int, field_index: int) -> int:
        vtable, slot = table - read_integer("i", table), 4 + 2 * field_index
        field_offset = read_integer("H", vtable + slot) if slot < read_integer("H", vtable) else 0
        return field_offset and table + field_offset + read_integer("I", table + field_offset)

    if message.type == "schema":
        return False
    table = find_child_table(read_integer("I", 0), MESSAGE_HEADER_FIELD)
    if table and message.type == "dictionary":
        table = find_child_table(table, DICTIONARY_DATA_FIELD)
    return bool(table and find_child_table(table, BATCH_COMPRESSION_FIELD))


def _iter_batches(path: Path, reader: pa.ipc.RecordBatchStreamReader) -> Iterator[pa.RecordBatch]:
    columns, row_count = select_columns(path, reader.schema), 0
    for batch in reader:
        row_count += batch.num_rows
        if row_count > MAX_IMAGES:
            raise InputError(f"{path}: at least {row_count:,} rows; {IMAGE_LIMIT_MESSAGE}")
        selected_batch = batch.select(columns)
        selected_batch.validate(full=True)  # a corrupt offset would otherwise cause an out-of-bounds read
        yield selected_batch
