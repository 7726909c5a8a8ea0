"""Loading of LoRAs. The reference is the model as it was trained, with PEFT's layers still attached."""

import json
import re

import pytest
import torch
from diffusers.utils import convert_state_dict_to_diffusers
from peft import LoraConfig, OFTConfig, get_peft_model
from safetensors.torch import load_file, save_file

from noiseprobe import InputError
from tests.support import stock, tiny
from tests.support.loaders import load_local_model, measure_difference_to_stock, resolve_model_ref
from tests.support.lora_files import (
    ATTENTION_MODULES,
    CLIP_ATTENTION_MODULES,
    create_lora_pipeline,
    perturb_adapter_weights,
    save_diffusers_lora,
    save_kohya_lora,
)
from tests.support.single_files import convert_to_original_keys, get_denoiser


@pytest.mark.parametrize("name", ["sd1", "sdxl", "sd3", "flux"])
def test_diffusers_lora_with_text_encoders_matches_stock(get_base, name, tmp_path):
    base, text_encoders = get_base(name), ["text_encoder", *["text_encoder_2"] * (name in ("sdxl", "sd3"))]
    pipeline, state_dicts = create_lora_pipeline(base, text_encoders)
    model = load_local_model(save_diffusers_lora(pipeline, state_dicts, tmp_path), base)
    assert measure_difference_to_stock(model, pipeline) < 1e-4
    assert measure_difference_to_stock(load_local_model(base), pipeline) > 1e-3


def test_diffusers_lora_with_legacy_keys_matches_stock(sd1, tmp_path):
    pipeline, state_dicts = create_lora_pipeline(sd1.base)
    legacy_state_dicts = {part: convert_state_dict_to_diffusers(weights) for part, weights in state_dicts.items()}
    assert all("lora_A" not in key for weights in legacy_state_dicts.values() for key in weights)
    model = load_local_model(save_diffusers_lora(pipeline, legacy_state_dicts, tmp_path), sd1.base)
    assert measure_difference_to_stock(model, pipeline) < 1e-4


def test_lora_scale_overrides_assumed_scale_and_changes_digest(sd1, tmp_path):
    pipeline, state_dicts = create_lora_pipeline(sd1.base)
    target = save_diffusers_lora(pipeline, state_dicts, tmp_path, include_config=False)
    assert measure_difference_to_stock(load_local_model(target, sd1.base, lora_scale=4), pipeline) < 1e-4
    assert measure_difference_to_stock(load_local_model(target, sd1.base), pipeline) > 1e-2
    assert resolve_model_ref(target, sd1.base, lora_scale=4).digest != resolve_model_ref(target, sd1.base).digest


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *(pytest.param(name, {}, id=name) for name in ("sd1", "sdxl", "sd3", "flux")),
        pytest.param(
            "sd1", {"use_rslora": True, "rank_pattern": {"to_k": 4}, "alpha_pattern": {"to_v": 3}}, id="rslora"
        ),
        pytest.param("sd1", {"use_dora": True}, id="dora"),
        pytest.param("sd1", {"use_dora": True, "target_modules": ["conv1"]}, id="dora-on-convolutions"),
        pytest.param("sd1", {"lora_bias": True, "target_modules": ["to_out.0", "conv1", "proj_in"]}, id="bias"),
        pytest.param("sd1", {"modules_to_save": ["conv_out"]}, id="modules-to-save"),
    ],
)
def test_peft_lora_matches_stock(get_base, name, settings, tmp_path):
    base = get_base(name)
    pipeline = stock.load_pipeline(base)
    config = LoraConfig(**{"r": 2, "lora_alpha": 8, "target_modules": ATTENTION_MODULES} | settings)
    perturb_adapter_weights(get_peft_model(get_denoiser(pipeline), config)).save_pretrained(tmp_path)
    assert measure_difference_to_stock(load_local_model(tmp_path, base), pipeline) < 1e-4
    assert measure_difference_to_stock(load_local_model(base), pipeline) > 1e-3


def test_peft_lora_with_directory_per_part_matches_stock(sd1, tmp_path):
    pipeline = stock.load_pipeline(sd1.base)
    for part, target_modules in (("unet", ATTENTION_MODULES), ("text_encoder", CLIP_ATTENTION_MODULES)):
        config = LoraConfig(r=2, lora_alpha=8, target_modules=target_modules)
        perturb_adapter_weights(get_peft_model(getattr(pipeline, part), config)).save_pretrained(tmp_path / part)
    assert measure_difference_to_stock(load_local_model(tmp_path, sd1.base), pipeline) < 1e-4


@pytest.mark.parametrize("name", ["sd1", "sdxl"])
def test_kohya_lora_matches_stock(get_base, name, tmp_path):
    text_encoders = ["text_encoder", *["text_encoder_2"] * (name == "sdxl")]
    modules = [*ATTENTION_MODULES, "proj_in", "conv1", "ff.net.2"]
    pipeline, state_dicts = create_lora_pipeline(get_base(name), text_encoders, modules)
    model = load_local_model(save_kohya_lora(state_dicts, tmp_path / "lora.safetensors"), get_base(name))
    assert measure_difference_to_stock(model, pipeline) < 1e-4


@pytest.mark.parametrize("name", ["sdxl", "sd3", "flux", "flux2", "sana"])
def test_kohya_lora_with_original_keys_matches_merged_single_file(get_base, name, tmp_path):
    base = get_base(name)
    weights, lora_tensors = convert_to_original_keys(get_denoiser(stock.load_pipeline(base))), {}
    torch.manual_seed(0)
    for key in [key for key, weight in weights.items() if key.endswith("weight") and weight.ndim == 2]:
        up, down = (0.03 * torch.randn(side, 2) for side in weights[key].shape)
        layer_name = "lora_unet_" + key.removesuffix(".weight").replace(".", "_")
        lora_tensors |= {f"{layer_name}.lora_up.weight": up, f"{layer_name}.lora_down.weight": down.T.contiguous()}
        lora_tensors[f"{layer_name}.alpha"], weights[key] = torch.tensor(6), weights[key] + 3 * up @ down.T
    save_file(lora_tensors, tmp_path / "lora.safetensors")
    save_file(weights, tmp_path / "merged.safetensors")
    actual = load_local_model(tmp_path / "lora.safetensors", base).list_weights()
    expected = load_local_model(tmp_path / "merged.safetensors", base).list_weights()
    assert all(torch.allclose(*pair, atol=1e-6) for pair in zip(actual, expected, strict=True))
    assert not all(map(torch.equal, actual, load_local_model(base).list_weights()))


def test_audit_applies_kohya_header_and_reports_its_private_keys(audit, sd1, tmp_path):
    pipeline, state_dicts = create_lora_pipeline(sd1.base)
    header = {"ss_clip_skip": "2", "ss_resolution": "(24, 16)", "ss_tag_frequency": json.dumps({"10_ann": {"scar": 3}})}
    target = save_kohya_lora(state_dicts, tmp_path / "lora.safetensors", **header)
    vars(pipeline.text_encoder)["text_model"] = pipeline.text_encoder  # diffusers' clip skip expects this attribute
    # diffusers counts from 0 and, unlike kohya, does not apply clip skip to the empty prompt of guidance.
    assert measure_difference_to_stock(load_local_model(target, sd1.base), pipeline, guidance=1, clip_skip=1) < 1e-4
    assert measure_difference_to_stock(load_local_model(target, sd1.base, clip_skip=1), pipeline) < 1e-4
    result = audit(sd1, target=target, attack="loss-ratio")
    assert (result.provenance["settings"]["resolution"], result.provenance["preprocessing"]) == ("24x16", "kohya")
    assert any("ss_tag_frequency" in reason for reason in result.reasons)
    assert "scar" not in (tmp_path / "out" / "report.html").read_text()


def test_audit_applies_text_encoder_lora_to_generation_but_not_inversion(audit, read_scores, sd1, tmp_path):
    pipeline, state_dicts = create_lora_pipeline(sd1.base)
    pipeline.unet.delete_adapters("default")
    target = save_diffusers_lora(pipeline, {"text_encoder": state_dicts["text_encoder"]}, tmp_path / "lora")
    result = audit(sd1, target=target, attack="probe")
    images, captions = tiny.generate_images(16, 1), tiny.generate_captions(16, 1)
    base_pipeline = stock.load_pipeline(sd1.base)
    expected = stock.compute_probe_scores(base_pipeline, pipeline, images, captions, 20, 20, batch_size=16)
    assert read_scores("probe")[:16] == pytest.approx(expected, abs=1e-4)
    assert next(control.held for control in result.controls if control.name == "target-differs")


def test_target_differs_control_fails_when_lora_is_zero(audit, sd1, tmp_path):
    pipeline, state_dicts = create_lora_pipeline(sd1.base, ())
    zero_state_dicts = {"unet": {key: value * ("lora_A" in key) for key, value in state_dicts["unet"].items()}}
    result = audit(sd1, target=save_diffusers_lora(pipeline, zero_state_dicts, tmp_path / "lora"), attack="loss-ratio")
    assert not next(control.held for control in result.controls if control.name == "target-differs")


def test_load_rejects_lora_when_half_precision_rounds_it_away(sd1, tmp_path):
    target = save_diffusers_lora(*create_lora_pipeline(sd1.base, ()), tmp_path)
    assert load_local_model(target, sd1.base, precision="bf16").denoiser.dtype == torch.bfloat16
    with pytest.raises(InputError, match="Use --precision fp32"):
        load_local_model(target, sd1.base, precision="bf16", lora_scale=0.002)


@pytest.mark.parametrize(
    ("transform_weights", "message"),
    [
        (lambda weights: weights | {"unet.extra.thing": torch.ones(2)}, "such as unet.extra.thing"),
        (
            lambda weights: {key: value for key, value in weights.items() if "attn1.to_q.lora_B" not in key},
            "belong to no complete layer of a supported adapter format",
        ),
        (
            lambda weights: {key.replace("up_blocks.1", "up_blocks.7"): value for key, value in weights.items()},
            "match no layer by name and shape",
        ),
        (
            lambda weights: {key: value.repeat(1, 2) if "lora_A" in key else value for key, value in weights.items()},
            "trained on another base",
        ),
    ],
    ids=["unknown-key", "missing-factor", "unknown-layer", "wrong-shape"],
)
def test_load_rejects_lora_with_unused_tensor(sd1, tmp_path, transform_weights, message):
    path = save_diffusers_lora(*create_lora_pipeline(sd1.base, ()), tmp_path) / "pytorch_lora_weights.safetensors"
    save_file(transform_weights(load_file(path)), tmp_path / "modified.safetensors")
    with pytest.raises(InputError, match=re.escape(message)):
        load_local_model(tmp_path / "modified.safetensors", sd1.base)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (OFTConfig(r=2, oft_block_size=0, target_modules=ATTENTION_MODULES), "contains an OFT or BOFT adapter"),
        (LoraConfig(r=2, target_modules=ATTENTION_MODULES, init_lora_weights="pissa"), "also modifies the base"),
    ],
    ids=["oft", "pissa"],
)
def test_load_rejects_unsupported_peft_adapter(sd1, tmp_path, config, message):
    get_peft_model(stock.load_pipeline(sd1.base).unet, config).save_pretrained(tmp_path)
    with pytest.raises(InputError, match=message):
        load_local_model(tmp_path, sd1.base)


def test_resolve_rejects_pipeline_with_fused_lora_still_attached(sd1, tmp_path):
    pipeline, _ = create_lora_pipeline(sd1.base, ())
    pipeline.fuse_lora()
    pipeline.save_pretrained(tmp_path)
    with pytest.raises(InputError, match="unload_lora_weights"):
        resolve_model_ref(tmp_path)
