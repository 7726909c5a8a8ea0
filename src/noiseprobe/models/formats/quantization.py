"""Reading of a single file's tensors as floating-point weights, from plain, scaled fp8 and GGUF files."""

from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor

from noiseprobe.errors import InputError
from noiseprobe.models.formats.model_files import is_gguf, read_header
from noiseprobe.models.formats.single_file_keys import is_auxiliary_key
from noiseprobe.models.formats.unsupported import DEQUANTIZE_ADVICE

WEIGHT_SCALE_NAMES = ("scale_weight", "weight_scale")  # of ComfyUI's older and newer formats
# These describe the quantization of activations, which the audit leaves at its own precision.
IGNORED_NAMES = ("scale_input", "input_scale", "comfy_quant")
FLOAT_TYPES = ("F64", "F32", "F16", "BF16")
FP8_TYPES = ("F8_E4M3", "F8_E5M2")


def read_tensors(path: Path, prefix: str, dtype: torch.dtype | None) -> dict[str, Tensor]:
    """Return the tensors whose keys start with `prefix`, with the prefix removed and any scales applied.

    Args:
        path: A safetensors or GGUF file.
        prefix: Selects a network.
        dtype: The type of the result. With None, only the header is read, and the tensors are on the meta device.

    Raises:
        InputError: A weight has an unsupported quantization.
    """
    shapes = {key: shape for key, shape in read_header(path).shapes.items() if key.startswith(prefix)}
    scale_keys = {}
    for key in list(shapes):
        layer_name, _, name = key.rpartition(".")
        if name in (*WEIGHT_SCALE_NAMES, *IGNORED_NAMES) and f"{layer_name}.weight" in shapes:
            del shapes[key]
            if name in WEIGHT_SCALE_NAMES:
                scale_keys[f"{layer_name}.weight"] = key
    tensors = {key: torch.empty(shape, device="meta") for key, shape in shapes.items()}
    if not is_gguf(path):
        with safe_open(path, "pt") as file:
            for key in shapes:
                _check_types(path, file, key, scale_keys.get(key))
                if dtype:
                    tensor = file.get_tensor(key)
                    tensor = _apply_scale(tensor, file.get_tensor(scale_keys[key])) if key in scale_keys else tensor
                    tensors[key] = tensor.to(dtype)
    elif dtype:
        from noiseprobe.models.formats.gguf_file import GgufFile

        gguf_file = GgufFile(path)
        tensors = {key: torch.from_numpy(gguf_file.dequantize(key)).to(dtype) for key in shapes}
    return {key.removeprefix(prefix): tensor for key, tensor in tensors.items()}


def _check_types(path: Path, file: Any, key: str, scale_key: str | None) -> None:
    weight_type = file.get_slice(key).get_dtype()
    if scale_key and (scale_type := file.get_slice(scale_key).get_dtype()) not in FLOAT_TYPES:
        weight_type += f" with {scale_type} scales"
    if weight_type not in (*FLOAT_TYPES, *FP8_TYPES) and key.endswith("weight") and not is_auxiliary_key(key):
        raise InputError(f"{path}: {key} is quantized to {weight_type}, which is not supported. {DEQUANTIZE_ADVICE}")


def _apply_scale(weight: Tensor, scale: Tensor) -> Tensor:
    """Multiply `weight` by one scale for the whole tensor, for each row, or for each block of equal size."""
    scale = scale.float().reshape(len(scale) if scale.ndim else 1, -1)
    row_blocks, column_blocks = scale.shape
    blocks = weight.float().reshape(row_blocks, len(weight) // row_blocks, column_blocks, -1)
    return (blocks * scale[:, None, :, None]).reshape(weight.shape)
