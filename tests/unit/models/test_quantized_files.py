"""Scaled fp8 and GGUF single files."""

import gguf
import numpy as np
import pytest
import torch
from diffusers.quantizers.gguf.utils import GGUFParameter, dequantize_gguf_tensor

from noiseprobe import InputError
from tests.support import stock
from tests.support.adapter_files import assert_equal_weights, save_tensors
from tests.support.loaders import load_local_model, resolve_model_ref
from tests.support.single_files import convert_to_original_keys, rename_keys

LAYER_NAME = "double_blocks.0.img_attn.qkv"


@pytest.fixture
def base(get_family_base):
    return get_family_base("flux")


@pytest.fixture
def weights(base):
    return convert_to_original_keys(stock.load_pipeline(base).transformer)


def assert_matches_plain_file(path, base, weights, tolerance=1e-6):
    expected_model = load_local_model(save_tensors(path.with_name("plain.safetensors"), weights), base)
    assert_equal_weights(load_local_model(path, base), expected_model.denoiser.state_dict(), tolerance)


def write_gguf(path, weights, quantization_type):
    """Quantize the matrices as ComfyUI-GGUF does, and return the weights that diffusers' dequantization gives."""
    writer, dequantized_weights = gguf.GGUFWriter(path, "flux"), dict(weights)
    for key, weight in weights.items():
        if weight.ndim == 1 or weight.numel() % 32:
            writer.add_tensor(key, weight.numpy())
            continue
        if key.startswith(LAYER_NAME) or weight.shape[1] % 32:
            writer.add_array(f"comfy.gguf.orig_shape.{key}", list(weight.shape))
            weight = weight.reshape(-1, 32)
        blocks = gguf.quantize(weight.numpy(), quantization_type)
        writer.add_tensor(key, blocks, raw_dtype=quantization_type)
        parameter = GGUFParameter(torch.from_numpy(blocks), quant_type=quantization_type)
        dequantized_weights[key] = dequantize_gguf_tensor(parameter).float().reshape(weights[key].shape)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return dequantized_weights


@pytest.mark.parametrize("type_name", ["Q8_0", "Q4_1", "BF16"])
def test_gguf_file_matches_diffusers_dequantization(base, weights, tmp_path, type_name):
    expected_weights = write_gguf(tmp_path / "model.gguf", weights, gguf.GGMLQuantizationType[type_name])
    assert resolve_model_ref(tmp_path, base).layout == "GGUF file"
    assert_matches_plain_file(tmp_path / "model.gguf", base, expected_weights, tolerance=5e-4)  # diffusers uses fp16


def test_resolve_rejects_empty_or_corrupt_gguf_file(base, weights, tmp_path):
    write_gguf(path := tmp_path / "model.gguf", weights, gguf.GGMLQuantizationType.Q8_0)
    content = path.read_bytes()
    oversized_array = np.array([0, 1, 1], "<u8").tobytes() + b"a" + np.array([9, 0], "<u4").tobytes() + b"\xff" * 8
    for corrupt_content in (content[:-100], content[:40], content[:8] + bytes(16), content[:8] + oversized_array):
        path.write_bytes(corrupt_content)
        with pytest.raises(InputError, match=r"model\.gguf: .*GGUF file"):
            resolve_model_ref(path, base)


@pytest.mark.parametrize(
    ("scale_name", "scale_shape", "extra_keys"),
    [
        ("scale_weight", (), ["scaled_fp8", f"{LAYER_NAME}.scale_input"]),
        ("weight_scale", (1,), [f"{LAYER_NAME}.input_scale", f"{LAYER_NAME}.comfy_quant"]),
        ("weight_scale", (192,), []),
        ("weight_scale", (6, 2), []),
    ],
    ids=["older-format", "newer-format", "rows", "blocks"],
)
def test_scaled_fp8_file_matches_its_dequantized_weights(base, weights, tmp_path, scale_name, scale_shape, extra_keys):
    key, scale = f"{LAYER_NAME}.weight", 0.001 * (1 + torch.rand(scale_shape))
    block_counts = (*scale_shape, 1, 1)[:2]
    block = torch.ones([side // count for side, count in zip(weights[key].shape, block_counts, strict=True)])
    element_scales = torch.kron(scale.reshape(block_counts), block)
    quantized_weight = (weights[key] / element_scales).to(torch.float8_e4m3fn)
    tensors = weights | {key: quantized_weight, f"{LAYER_NAME}.{scale_name}": scale}
    tensors = rename_keys(tensors | dict.fromkeys(extra_keys, torch.ones(1)), {}, "model.diffusion_model.")
    path = save_tensors(tmp_path / "model.safetensors", tensors)
    assert_matches_plain_file(path, base, weights | {key: quantized_weight.float() * element_scales})


@pytest.mark.parametrize(
    ("weight_type", "extra_tensors", "message"),
    [
        (torch.int8, {"weight_scale": torch.ones(1)}, "quantized to I8"),
        (torch.float8_e4m3fn, {"weight_scale": torch.ones(192, 2, dtype=torch.uint8)}, "F8_E4M3 with U8 scales"),
        (torch.uint8, {"weight.quant_state.bitsandbytes__nf4": torch.ones(1)}, "bitsandbytes"),
        (torch.uint8, {"weight_scale_2": torch.ones(1)}, "NVFP4"),
    ],
)
def test_load_rejects_other_quantization_by_name(base, weights, tmp_path, weight_type, extra_tensors, message):
    layer = extra_tensors | {"weight": weights[f"{LAYER_NAME}.weight"].to(weight_type)}
    path = save_tensors(tmp_path / "model.safetensors", weights | rename_keys(layer, {}, f"{LAYER_NAME}."))
    with pytest.raises(InputError, match=f"{message}.*dequantize them"):
        load_local_model(path, base)
