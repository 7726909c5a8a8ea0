"""Conversion of Arrow record batches into images and metadata, for Parquet and Arrow shards."""

import io
import json
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa
from PIL import Image, ImageOps

from noiseprobe.data.entries import IMAGE_SUFFIXES, ShardSample, Spool
from noiseprobe.errors import ErrorCollector, InputError
from noiseprobe.store.archive_limits import MAX_FILE_BYTES, check_compression_ratio

IMAGE_COLUMNS = ("image", "img", "jpg", "png", "webp")
BATCH_ROWS = 32
EMBEDDING_ADVICE = (
    "If it has paths, embed the files with `dataset.cast_column(COLUMN, datasets.Image()).save_to_disk(DIRECTORY)`"
)


def list_image_columns(schema: pa.Schema) -> list[str]:
    """Return the columns that can contain encoded images."""
    return [column.name for column in schema if _is_binary_type(column.type)]


def select_columns(path: Path, schema: pa.Schema) -> list[str]:
    """Return the image column, followed by the metadata columns."""
    columns = list_image_columns(schema)
    if not columns:
        raise InputError(f"{path}: none of its columns ({', '.join(schema.names)}) has images. {EMBEDDING_ADVICE}")
    column = columns[0] if len(columns) == 1 else next((name for name in columns if name.lower() in IMAGE_COLUMNS), "")
    if not column:
        raise InputError(f"{path}: the image column is ambiguous ({', '.join(columns)}); rename it to `image`")
    if len(set(schema.names)) < len(schema.names):
        raise InputError(f"{path}: two of its columns have the same name")
    return [column, *(field.name for field in schema if _is_metadata_type(field.type) and field.name != "file_name")]


def iter_row_samples(
    path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch], spool: Spool, errors: ErrorCollector
) -> Iterator[ShardSample]:
    """Copy each row's image into `spool` and yield it. Rows without a valid image cell are added to `errors`.

    `batches` have the columns of `select_columns`. The Hugging Face features in `schema` are applied: a `ClassLabel`
    becomes its name, and an `Image` is converted to its `mode`.
    """
    image_column = select_columns(path, schema)[0]
    class_names, mode = _parse_features(path, schema, image_column)
    for row_number, row in enumerate(_iter_rows(path, batches), start=1):
        cell, source = row.pop(image_column), f"{path}, row {row_number}"
        data, original_path = (cell["bytes"], cell.get("path")) if isinstance(cell, dict) else (cell, None)
        if not data or not isinstance(data, bytes):
            errors.append(f"{source}: the column '{image_column}' contains no image bytes. {EMBEDDING_ADVICE}")
        elif len(data) > MAX_FILE_BYTES:
            errors.append(f"{source}: an image must have at most {MAX_FILE_BYTES:,} bytes")
        else:
            row |= {column: names.get(row[column]) for column, names in class_names.items()}  # -1 means unlabelled
            name = _build_file_name(row_number, str(original_path or ""), data)
            yield ShardSample(name, spool.add(_convert_mode(source, data, mode) if mode else data), row)


def _is_binary_type(data_type: pa.DataType) -> bool:
    if pa.types.is_struct(data_type):
        return bool(data_type.get_field_index("bytes") >= 0)
    return bool(pa.types.is_binary(data_type) or pa.types.is_large_binary(data_type))


def _is_metadata_type(data_type: pa.DataType) -> bool:
    if pa.types.is_list(data_type) or pa.types.is_large_list(data_type):  # keep captions, drop embeddings
        return bool(pa.types.is_string(data_type.value_type) or pa.types.is_large_string(data_type.value_type))
    is_tensor = isinstance(data_type, pa.BaseExtensionType) and pa.types.is_nested(data_type.storage_type)
    return not (pa.types.is_nested(data_type) or is_tensor or _is_binary_type(data_type))


def _parse_features(path: Path, schema: pa.Schema, image_column: str) -> tuple[dict[str, dict[int, str]], str | None]:
    """Return the names of each `ClassLabel` column by index, and the `Image` mode if it discards RGB data."""
    try:
        features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features") or {}
        class_names = {
            field.name: dict(enumerate(feature["names"]))
            for field in schema
            if pa.types.is_integer(field.type) and (feature := features.get(field.name, {})).get("names")
        }
        image_feature = features.get(image_column, {})
        mode = image_feature.get("mode") if image_feature.get("decode", True) else None
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path}: the Hugging Face features in its schema are invalid: {error}") from None
    return class_names, None if mode in (None, "RGB", "RGBA") else str(mode)


def _iter_rows(path: Path, batches: Iterable[pa.RecordBatch]) -> Iterator[dict[str, Any]]:
    batch_bytes = text_length = 0  # a dictionary-encoded column stores a repeated value only once
    for batch in batches:
        batch_bytes += batch.nbytes
        check_compression_ratio(path, batch_bytes)
        for offset in range(0, batch.num_rows, BATCH_ROWS):
            for row in batch.slice(offset, BATCH_ROWS).to_pylist():
                text_length += sum(len(cell) for cell in row.values() if isinstance(cell, str | bytes))
                check_compression_ratio(path, text_length)
                yield row


def _convert_mode(source: str, data: bytes, mode: str) -> bytes:
    """Return a PNG of the pixels that `datasets.Image(mode=mode)` gives a trainer."""
    output = io.BytesIO()
    try:
        with Image.open(io.BytesIO(data)) as image:
            ImageOps.exif_transpose(image).convert(mode).convert("RGB").save(output, "PNG", compress_level=1)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{source}: cannot be converted to the image mode {mode!r}: {error}") from None
    return output.getvalue()


def _build_file_name(row_number: int, original_path: str, data: bytes) -> str:
    name = PurePosixPath(original_path.replace("\\", "/")).name[-100:]
    if PurePosixPath(name).suffix.lower() in IMAGE_SUFFIXES:
        return f"{row_number:06}-{name}"
    try:
        with Image.open(io.BytesIO(data)) as image:
            return f"{row_number:06}.{str(image.format).lower()}"
    except (OSError, ValueError, Image.DecompressionBombError):
        return f"{row_number:06}"  # `read_images` reports it with the other unreadable images
