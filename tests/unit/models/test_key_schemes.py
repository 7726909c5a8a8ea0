"""The layer names of ComfyUI, XLabs, OneTrainer and kohya."""

import json

import pytest
import torch
from diffusers.utils import convert_state_dict_to_kohya
from peft import LoraConfig, get_peft_model_state_dict

from noiseprobe import InputError
from tests.support import stock
from tests.support.adapter_files import assert_equal_weights, assert_matches_stock, save_tensors
from tests.support.loaders import load_local_model
from tests.support.lora_files import create_lora_pipeline, perturb_adapter_weights
from tests.support.single_files import rename_keys

WIDTH = 64  # of the tiny Flux


def generate_factors(row_count, column_count=WIDTH):
    return 0.1 * torch.randn(2, column_count), 0.1 * torch.randn(row_count, 2)


def test_xlabs_lora_matches_stock(get_family_base, tmp_path):
    shapes = {
        **{f"double_blocks.0.processor.qkv_lora{index}": (3 * WIDTH, WIDTH) for index in (1, 2)},
        **{f"double_blocks.0.processor.proj_lora{index}": (WIDTH, WIDTH) for index in (1, 2)},
        "single_blocks.0.processor.qkv_lora": (3 * WIDTH, WIDTH),
        "single_blocks.0.processor.proj_lora": (WIDTH, 5 * WIDTH),
    }
    torch.manual_seed(0)
    tensors = {}
    for name, shape in shapes.items():
        tensors[f"{name}.down.weight"], tensors[f"{name}.up.weight"] = generate_factors(*shape)
    target = save_tensors(tmp_path / "lora.safetensors", tensors)
    pipeline = stock.load_pipeline(base := get_family_base("flux"))
    pipeline.load_lora_weights(tensors)
    assert assert_matches_stock(target, base, pipeline).ref.layout == "XLabs LoRA"


@pytest.mark.parametrize(
    "rules",
    [
        {"^transformer": "diffusion_model", "^text_encoder": "text_encoders.clip_l.transformer.text_model"},
        {
            "^text_encoder": "clip_l.text_model",
            r"\.transformer_blocks\.(\d)\.attn\.to_k": r".double_blocks.\1.img_attn.qkv.1",
        },
    ],
    ids=["ComfyUI", "OneTrainer"],
)
def test_lora_with_other_prefixes_matches_stock(get_family_base, tmp_path, rules):
    pipeline, state_dicts = create_lora_pipeline(base := get_family_base("flux"))
    tensors = {f"{part}.{key}": value for part, weights in state_dicts.items() for key, value in weights.items()}
    tensors |= {key.replace("lora_A.weight", "alpha"): torch.tensor(8.0) for key in tensors if "lora_A" in key}
    assert_matches_stock(save_tensors(tmp_path / "lora.safetensors", rename_keys(tensors, rules)), base, pipeline)


def test_comfyui_differences_apply_beside_a_lora_and_ignore_its_scale(get_family_base, tmp_path):
    weights = stock.load_pipeline(base := get_family_base("flux")).transformer.state_dict()
    (down, up), bias_difference = generate_factors(WIDTH), torch.randn(WIDTH)
    tensors = {"proj.lora_down.weight": down, "proj.lora_up.weight": up, "proj.diff_b": bias_difference}
    norm_name = "transformer_blocks.0.attn.norm_k.weight"
    tensors["norm.key_norm.diff"] = norm_difference = torch.randn_like(weights[norm_name])
    target = save_tensors(
        tmp_path / "a.safetensors", rename_keys(tensors, {}, "diffusion_model.double_blocks.0.img_attn.")
    )
    weights["transformer_blocks.0.attn.to_out.0.weight"] += 2 * up @ down
    weights["transformer_blocks.0.attn.to_out.0.bias"] += bias_difference
    weights[norm_name] += norm_difference
    assert_equal_weights(load_local_model(target, base, lora_scale=2), weights)


def convert_peft_dora(base, target_modules):
    pipeline = stock.load_pipeline(base)
    pipeline.unet.add_adapter(LoraConfig(r=2, lora_alpha=2, use_dora=True, target_modules=target_modules))
    weights = get_peft_model_state_dict(perturb_adapter_weights(pipeline.unet))
    return pipeline, convert_state_dict_to_kohya(rename_keys(weights, {}, "unet."))


@pytest.mark.parametrize("rules", [{}, {r"\.(\w+)\.lora_magnitude_vector(\.weight)?$": r"_\1.dora_scale"}], ids=str)
def test_peft_dora_under_kohya_keys_matches_stock(sd1, tmp_path, rules):
    pipeline, tensors = convert_peft_dora(sd1.base, ["to_q", "to_out.0", "conv2"])
    assert_matches_stock(save_tensors(tmp_path / "a.safetensors", rename_keys(tensors, rules)), sd1.base, pipeline)


def test_load_rejects_dora_whose_axis_is_ambiguous(sd1, tmp_path):
    tensors = rename_keys(convert_peft_dora(sd1.base, ["conv2"])[1], {"lora_magnitude_vector": "dora_scale"})
    with pytest.raises(InputError, match="input norms or PEFT's output norms"):
        load_local_model(save_tensors(tmp_path / "a.safetensors", tensors), sd1.base)


@pytest.mark.parametrize(
    ("header", "alpha_factor"),
    [({"ss_network_args": json.dumps({"split_qkv": "True"})}, None), ({}, None), ({}, "split count")],
    ids=["header", "no-header", "converted"],
)
def test_block_diagonal_lora_has_the_scale_of_its_training(get_family_base, tmp_path, header, alpha_factor):
    """kohya's `split_qkv` leaves alpha unchanged, whereas its converter multiplies alpha by the split count."""
    weights = stock.load_pipeline(base := get_family_base("flux")).transformer.state_dict()
    modules_by_layer = {
        "double_blocks_0_img_attn_qkv": [f"transformer_blocks.0.attn.to_{letter}" for letter in "qkv"],
        "single_blocks_0_linear1": [
            f"single_transformer_blocks.0.{name}" for name in ("attn.to_q", "attn.to_k", "attn.to_v", "proj_mlp")
        ],
        **({} if header else {"double_blocks_0_img_attn_proj": ["transformer_blocks.0.attn.to_out.0"]}),
    }
    tensors = {}
    for layer_name, modules in modules_by_layer.items():
        downs, ups = zip(*(generate_factors(len(weights[f"{name}.weight"])) for name in modules), strict=True)
        for name, down, up in zip(modules, downs, ups, strict=True):
            weights[f"{name}.weight"] += 0.5 * up @ down
        alpha = torch.tensor(float(len(modules)) if alpha_factor else 1.0)
        layer = {"lora_down.weight": torch.cat(downs), "lora_up.weight": torch.block_diag(*ups), "alpha": alpha}
        tensors |= rename_keys(layer, {}, f"lora_unet_{layer_name}.")
    assert_equal_weights(load_local_model(save_tensors(tmp_path / "a.safetensors", tensors, **header), base), weights)
