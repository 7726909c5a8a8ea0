"""Adapter formats besides plain LoRA. The reference is the forward pass of the library that wrote the file."""

import json
import re

import pytest
import torch
from lycoris import kohya
from peft import IA3Config, LoHaConfig, LoKrConfig, get_peft_model

import noiseprobe
from noiseprobe import InputError
from tests.support import stock, tiny
from tests.support.adapter_files import assert_matches_stock, attach_lycoris, perturb_parameters, save_tensors
from tests.support.loaders import load_local_model, resolve_model_ref

LAYER_NAME = "unet.mid_block.attentions.0.transformer_blocks.0.attn1.to_v"
PEFT_MODULES = ["to_q", "to_out.0", "ff.net.2", "proj_in", "conv1"]


@pytest.mark.parametrize(
    ("format_name", "arguments"),
    [
        ("LoRA", {"algo": "locon", "use_tucker": True, "train_norm": True}),
        ("LoRA with DoRA", {"algo": "locon", "dora_wd": True}),
        ("LoRA with DoRA", {"algo": "locon", "dora_wd": True, "wd_on_output": False}),
        ("LoRA with DoRA", {"algo": "locon", "dora_wd": True, "bypass_mode": True}),
        ("LoHa", {"algo": "loha", "use_scalar": True, "deviation": 0.3}),
        ("LoHa with DoRA", {"algo": "loha", "use_tucker": True, "dora_wd": True, "wd_on_output": False}),
        ("LoKr", {"algo": "lokr"}),
        ("LoKr", {"algo": "lokr", "full_matrix": True, "factor": 4}),
        ("LoKr with DoRA", {"algo": "lokr", "use_tucker": True, "decompose_both": True, "dora_wd": True}),
        ("full difference", {"algo": "full", "deviation": 0.01}),
    ],
    ids=lambda value: "-".join(map(str, value)) if isinstance(value, dict) else value,
)
def test_lycoris_file_matches_its_forward_pass(sd1, tmp_path, format_name, arguments):
    pipeline = stock.load_pipeline(sd1.base)
    target = attach_lycoris(pipeline, tmp_path / "adapter.safetensors", **arguments)
    assert assert_matches_stock(target, sd1.base, pipeline).ref.layout == f"LyCORIS {format_name}"


@pytest.mark.parametrize(
    "arguments",
    [
        {"algo": "lokr", "full_matrix": "True", "rs_lora": "True"},
        {"algo": "loha", "rs_lora": "True"},
        {"algo": "ia3"},
        {"algo": "ia3", "bypass_mode": "True"},
        {"algo": "ia3", "train_on_input": "True"},
    ],
    ids=str,
)
def test_lycoris_file_from_kohya_matches_its_forward_pass(sd1, tmp_path, arguments):
    pipeline, path = stock.load_pipeline(sd1.base), tmp_path / "adapter.safetensors"
    network = kohya.create_network(
        1, 2, 3, pipeline.vae, pipeline.text_encoder, pipeline.unet, preset="attn-mlp", **arguments
    )
    network.apply_to(pipeline.text_encoder, pipeline.unet, True, True)
    assert network.text_encoder_loras
    perturb_parameters(network.parameters())
    network.eval().save_weights(str(path), torch.float32, {"ss_network_args": json.dumps(arguments)})
    assert_matches_stock(path, sd1.base, pipeline)


@pytest.mark.parametrize(
    ("name", "module"),
    [("flux", "FluxAttention"), ("flux2-klein", "Flux2Attention"), ("qwen-image", "Attention"), ("sana", "Attention")],
)
def test_simpletuner_lokr_matches_its_forward_pass(get_family_base, tmp_path, name, module):
    pipeline = stock.load_pipeline(base := get_family_base(name))
    attach_lycoris(
        pipeline, tmp_path / "pytorch_lora_weights.safetensors", modules=[module], algo="lokr", deviation=0.3
    )
    assert_matches_stock(tmp_path, base, pipeline)


@pytest.mark.parametrize(
    ("format_name", "config"),
    [
        ("LoHa", LoHaConfig(r=2, alpha=6, use_effective_conv2d=True, target_modules=PEFT_MODULES)),
        ("LoKr", LoKrConfig(r=2, alpha=6, use_effective_conv2d=True, target_modules=PEFT_MODULES)),
        ("LoKr", LoKrConfig(r=32, alpha=8, rank_pattern={"to_q": 16}, target_modules=PEFT_MODULES)),
        ("IA3", IA3Config(target_modules=PEFT_MODULES, feedforward_modules=["ff.net.2", "conv1"])),
    ],
    ids=["loha", "lokr", "lokr-full-matrix", "ia3"],
)
def test_peft_file_matches_its_forward_pass(sd1, tmp_path, format_name, config):
    pipeline = stock.load_pipeline(sd1.base)
    network = get_peft_model(pipeline.unet, config).eval()
    perturb_parameters((weight for weight in network.parameters() if weight.requires_grad), deviation=0.2)
    network.save_pretrained(tmp_path)
    assert assert_matches_stock(tmp_path, sd1.base, pipeline).ref.layout == f"PEFT {format_name}"


@pytest.mark.parametrize(
    "shapes",
    [
        {"ia3_l": (7, 1)},
        {"diff": (16, 64)},
        {"diff": (1, 32)},
        {"diff_b": (32,)},
        {"hada_w1_a": (32, 2), "hada_w1_b": (2, 32), "hada_w2_a": (1, 2), "hada_w2_b": (2, 32)},
        {"lokr_w1": (2, 8), "lokr_w2": (8, 8)},
        {"lora_up.weight": (32, 2), "lora_down.weight": (2, 32), "dora_scale": (1, 1)},
    ],
    ids=str,
)
def test_load_rejects_shapes_that_only_broadcast_or_have_the_same_size(sd1, tmp_path, shapes):
    tensors = {f"{LAYER_NAME}.{suffix}": torch.ones(shape) for suffix, shape in shapes.items()}
    with pytest.raises(InputError, match="match no layer by name and shape"):
        load_local_model(save_tensors(tmp_path / "adapter.safetensors", tensors), sd1.base)


@pytest.mark.parametrize("suffixes", [("lokr_w1",), ("lokr_w1", "lokr_w2", "lokr_w2_a"), ("hada_w1_a", "hada_w1_b")])
def test_load_rejects_incomplete_layer(sd1, tmp_path, suffixes):
    tensors = {f"{LAYER_NAME}.{suffix}": torch.ones(4, 4) for suffix in suffixes}
    with pytest.raises(InputError, match="belong to no complete layer"):
        load_local_model(save_tensors(tmp_path / "adapter.safetensors", tensors), sd1.base)


@pytest.mark.parametrize(("algorithm", "name"), [("diag-oft", "OFT"), ("glora", "GLoRA")])
def test_resolve_rejects_other_lycoris_format_by_name(sd1, tmp_path, algorithm, name):
    path = tmp_path / "adapter.safetensors"
    attach_lycoris(stock.load_pipeline(sd1.base), path, modules=["Attention"], algo=algorithm)
    with pytest.raises(InputError, match=f"contains an? {name}.*Merge it"):
        resolve_model_ref(path, sd1.base)


@pytest.mark.parametrize(
    ("key", "name"),
    [
        ("lycoris_mid_block_attn1_to_q.lambda_layer", "T-LoRA"),
        ("lllite_unet_input_blocks_4_1_attn1_to_q.down.0.weight", "ControlNet"),
        ("ip_adapter.1.to_k_ip.weight", "IP-Adapter"),
    ],
)
def test_resolve_rejects_other_kind_of_adapter_by_name(sd1, tmp_path, key, name):
    with pytest.raises(InputError, match=f"contains an? {name}"):
        resolve_model_ref(save_tensors(tmp_path / "adapter.safetensors", {key: torch.ones(2, 2)}), sd1.base)


@pytest.mark.parametrize(("config", "message"), [({"peft_type": "VERA"}, "VERA"), ({"use_bdlora": {"a": 1}}, "bdlora")])
def test_load_rejects_unsupported_peft_config_by_name(sd1, tmp_path, config, message):
    tensors = {f"{LAYER_NAME}.lora_A.weight": torch.ones(2, 32), f"{LAYER_NAME}.lora_B.weight": torch.ones(32, 2)}
    (tmp_path / "adapter_config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match=message):
        load_local_model(save_tensors(tmp_path / "adapter.safetensors", tensors), sd1.base)


def test_inspect_rejects_lora_scale_for_format_without_alpha(sd1, tmp_path):
    target = save_tensors(tmp_path / "adapter.safetensors", {f"{LAYER_NAME}.diff": torch.ones(32, 32)})
    (problem,) = noiseprobe.inspect(**vars(sd1) | {"target": target}, lora_scale=0.5).problems
    assert re.search("--lora-scale.*has no alpha", problem)


def test_resolve_rejects_pipeline_with_ia3_attached(sd1, tmp_path):
    adapter_tensors = {f"{LAYER_NAME.removeprefix('unet.')}.ia3_l": torch.ones(32, 1)}
    target = tiny.copy_modified_model(sd1.base, tmp_path / "model", "unet", lambda weights: weights | adapter_tensors)
    with pytest.raises(InputError, match="saved with an adapter attached"):
        resolve_model_ref(target)
