"""LoRA adapters on a denoiser's attention projections, which are the layers that diffusers' LoRA scripts train."""

import json
from collections.abc import Sequence
from typing import Any

from peft import LoraConfig, get_peft_model, get_peft_model_state_dict
from torch import Tensor, nn

TARGET_MODULES = ["to_q", "to_k", "to_v", "to_out.0", "add_q_proj", "add_k_proj", "add_v_proj", "to_add_out"]
FUSED_PROJECTION_SUFFIXES = (".to_qkv_mlp_proj", ".to_out")  # in a block whose attention and MLP share their layers


def list_attention_modules(denoiser: Any) -> list[str]:
    """Return the target modules of the default LoRA. The suffix `to_out` can also match a list, so it is expanded."""
    linear_names = (name for name, module in denoiser.named_modules() if isinstance(module, nn.Linear))
    return [*TARGET_MODULES, *(name for name in linear_names if name.endswith(FUSED_PROJECTION_SUFFIXES))]


def attach_lora(denoiser: Any, rank: int, modules: Sequence[str] | None = None) -> Any:
    """Return `denoiser` as a PEFT model in which only a new adapter on `modules` is trainable."""
    modules = list_attention_modules(denoiser) if modules is None else modules
    # With alpha equal to the rank the scale is 1, which is correct even for a loader that ignores the config.
    config = LoraConfig(r=rank, lora_alpha=rank, init_lora_weights="gaussian", target_modules=list(modules))
    return get_peft_model(denoiser, config)


def get_adapter_weights(peft_model: Any, network_name: str) -> dict[str, Tensor]:
    """Return the adapter's tensors under the keys that diffusers' `load_lora_weights` reads."""
    return {
        key.replace("base_model.model.", f"{network_name}.", 1): tensor.contiguous()
        for key, tensor in get_peft_model_state_dict(peft_model).items()
    }


def serialize_adapter_config(peft_model: Any, network_name: str) -> str:
    """Return the adapter's config as the JSON that diffusers writes into the header of a LoRA file."""
    config = peft_model.peft_config["default"]
    settings = {"r": config.r, "lora_alpha": config.lora_alpha, "target_modules": sorted(config.target_modules)}
    return json.dumps({f"{network_name}.{name}": value for name, value in settings.items()})
