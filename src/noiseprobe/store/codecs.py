"""Serialization of stored arrays (safetensors) and tables (Parquet). Nothing is pickled."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.numpy
from numpy.typing import NDArray

Array = NDArray[Any]


def pack_arrays(arrays: Mapping[str, Array]) -> bytes:
    return safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})


def unpack_arrays(data: bytes) -> dict[str, Array]:
    return safetensors.numpy.load(data)


def pack_table(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink)
    return bytes(sink.getvalue())


def unpack_table(data: bytes) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(data)).read()
