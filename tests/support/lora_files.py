"""Creation of LoRAs with PEFT, and their export in the formats of diffusers and kohya."""

import torch
from diffusers.utils import convert_state_dict_to_kohya
from peft import LoraConfig, get_peft_model_state_dict
from safetensors.torch import save_file

from tests.support import stock

ATTENTION_MODULES = ["to_q", "to_k", "to_v", "to_out.0"]
CLIP_ATTENTION_MODULES = ["q_proj", "k_proj", "v_proj", "out_proj"]


def perturb_adapter_weights(network):
    """Simulate training, since a newly initialized LoRA has no effect."""
    torch.manual_seed(0)
    for name, weight in network.named_parameters():
        if "lora_B" in name or "magnitude" in name or "modules_to_save" in name:
            weight.data += 0.02 * torch.randn_like(weight)
    return network.eval()


def create_lora_pipeline(base, text_encoders=("text_encoder",), modules=ATTENTION_MODULES):
    """Return a stock pipeline with a LoRA of rank 2 and alpha 8 attached, and the LoRA's state dict for each part."""
    pipeline = stock.load_pipeline(base)
    modules_by_part = {"unet" if hasattr(pipeline, "unet") else "transformer": modules}
    modules_by_part |= dict.fromkeys(text_encoders, CLIP_ATTENTION_MODULES)
    for part, target_modules in modules_by_part.items():
        getattr(pipeline, part).add_adapter(LoraConfig(r=2, lora_alpha=8, target_modules=target_modules))
    networks = {part: perturb_adapter_weights(getattr(pipeline, part)) for part in modules_by_part}
    return pipeline, {part: get_peft_model_state_dict(network) for part, network in networks.items()}


def save_diffusers_lora(pipeline, state_dicts, directory, *, include_config=True):
    arguments = {f"{part}_lora_layers": state_dict for part, state_dict in state_dicts.items()}
    for part in state_dicts if include_config else ():
        arguments[f"{part}_lora_adapter_metadata"] = getattr(pipeline, part).peft_config["default"].to_dict()
    type(pipeline).save_lora_weights(directory, **arguments)
    return directory


def save_kohya_lora(state_dicts, path, **header):
    prefixes = {"text_encoder": "text_encoder.text_model"}
    tensors = convert_state_dict_to_kohya(
        {
            f"{prefixes.get(part, part)}.{key}": value
            for part, state_dict in state_dicts.items()
            for key, value in state_dict.items()
        }
    )
    tensors = {key: torch.tensor(8.0) if key.endswith("alpha") else value for key, value in tensors.items()}
    if "text_encoder_2" not in state_dicts:
        tensors = {key.replace("lora_te1_", "lora_te_"): value for key, value in tensors.items()}
    save_file(tensors, path, metadata=header)
    return path
