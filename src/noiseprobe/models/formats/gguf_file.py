"""Reading of GGUF files, whose tensors have the names of a single file."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from noiseprobe.errors import InputError

# ComfyUI-GGUF reshapes a tensor whose rows do not fill whole blocks, and records its shape under this prefix.
ORIGINAL_SHAPE_PREFIX = "comfy.gguf.orig_shape."


class BoundedReader(gguf.GGUFReader):  # type: ignore[misc]
    """Rejects a read past the end, where `GGUFReader` would loop over a corrupt array length without advancing."""

    def _get(self, offset: int, dtype: Any, count: int = 1, override_order: Any = None) -> Any:
        if offset + np.dtype(dtype).itemsize * int(count) > len(self.data):
            raise ValueError("it is truncated")
        return super()._get(offset, dtype, count, override_order)


class GgufFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        with self._report_errors():
            reader = BoundedReader(path)
            self._tensors = {tensor.name: tensor for tensor in reader.tensors}
            self.shapes: dict[str, tuple[int, ...]] = {}
            for name, tensor in self._tensors.items():
                field = reader.get_field(ORIGINAL_SHAPE_PREFIX + name)
                self.shapes[name] = tuple(map(int, field.contents() if field else tensor.shape[::-1]))
                if math.prod(self.shapes[name]) != tensor.n_elements:
                    raise ValueError(f"the recorded shape of {name} does not match its size")
            self.metadata: dict[str, str] = {
                name: str(field.contents())
                for name, field in reader.fields.items()
                if gguf.GGUFValueType.STRING in field.types and name != gguf.Keys.General.ARCHITECTURE
            }
        if not self.shapes:
            raise InputError(f"{path}: this GGUF file contains no tensors")

    def dequantize(self, key: str) -> NDArray[np.float32]:
        tensor = self._tensors[key]
        with self._report_errors():
            values = gguf.dequantize(tensor.data, tensor.tensor_type)
        return np.require(values, np.float32, "W").reshape(self.shapes[key])

    @contextmanager
    def _report_errors(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, KeyError, IndexError, TypeError, NotImplementedError, RecursionError) as error:
            raise InputError(f"{self._path}: cannot be loaded as a GGUF file: {error}") from None
