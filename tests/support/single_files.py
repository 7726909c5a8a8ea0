"""Export of a diffusers pipeline as a single file with the original key names."""

import re

import diffusers
import torch
from safetensors.torch import save_file

from noiseprobe.models.families.registry import FAMILIES
from noiseprobe.models.formats.key_mapping import map_original_layers, map_original_parameters

LDM_VAE_RULES = {
    r"down_blocks\.(\d)\.resnets": r"down.\1.block",
    r"down_blocks\.(\d)\.downsamplers\.0": r"down.\1.downsample",
    r"up_blocks\.(\d)\.resnets": lambda match: f"up.{1 - int(match[1])}.block",
    r"up_blocks\.0\.upsamplers\.0": "up.1.upsample",
    r"mid_block\.resnets\.(\d)": lambda match: f"mid.block_{int(match[1]) + 1}",
    r"mid_block\.attentions\.0": "mid.attn_1",
    r"to_out\.0": "proj_out",
    r"to_([qkv])": r"\1",
    "group_norm": "norm",
    "conv_shortcut": "nin_shortcut",
    "conv_norm_out": "norm_out",
}
OPEN_CLIP_RULES = {
    r"^text_model\.": "",
    r"embeddings\.position_embedding\.weight": "positional_embedding",
    r"embeddings\.token": "token",
    "final_layer_norm": "ln_final",
    r"encoder\.layers": "transformer.resblocks",
    "layer_norm": "ln_",
    "self_attn": "attn",
    "fc1": "c_fc",
    "fc2": "c_proj",
}


def get_denoiser(pipeline):
    return pipeline.unet if hasattr(pipeline, "unet") else pipeline.transformer


def rename_keys(weights, rules, prefix=""):
    for pattern, replacement in rules.items():
        weights = {re.sub(pattern, replacement, key): value for key, value in weights.items()}
    return {prefix + key: value for key, value in weights.items()}


def convert_to_open_clip(encoder, prefix):
    weights = rename_keys(encoder.state_dict(), OPEN_CLIP_RULES, prefix)
    for key in [key for key in weights if "q_proj" in key]:
        projections = [weights.pop(key.replace("q_", f"{letter}_")) for letter in "qkv"]
        weights[key.replace("q_proj.", "in_proj_")] = torch.cat(projections)
    if projection_key := next((key for key in weights if "text_projection" in key), None):
        weights[prefix + "text_projection"] = weights.pop(projection_key).T
    return weights


def convert_to_original_keys(denoiser, weights=None):
    """Return a denoiser's weights with the original names. A test checks the key rules against diffusers."""
    family = next(family for family in FAMILIES.values() if type(denoiser).__name__ in family.networks.values())
    weights, original_weights = weights or denoiser.state_dict(), {}
    for layer_name, layer in map_original_layers(family, denoiser).items():
        for parameter_name in (name for name in ("weight", "bias") if f"{layer.module_names[0]}.{name}" in weights):
            rows = torch.cat([weights[f"{module_name}.{parameter_name}"] for module_name in layer.module_names])
            key = f"{layer_name}.{'scale' if layer_name.endswith(('query_norm', 'key_norm')) else parameter_name}"
            original_weights[key] = torch.cat(rows.chunk(2)[::-1]) if layer.has_swapped_halves else rows
    original_weights |= {name: weights[key] for name, key in map_original_parameters(family, denoiser).items()}
    if "pos_embed.pos_embed" in weights:
        original_weights["pos_embed"] = weights["pos_embed.pos_embed"]
    return original_weights


def save_single_file(pipeline, path, **extra_tensors):
    """Save the denoiser and the VAE, and for a UNet pipeline also the text encoders."""
    has_unet = hasattr(pipeline, "unet")
    tensors = rename_keys(convert_to_original_keys(get_denoiser(pipeline)), {}, "model.diffusion_model.")
    tensors |= rename_keys(pipeline.vae.state_dict(), LDM_VAE_RULES, "first_stage_model.")
    clip_weights = rename_keys(pipeline.text_encoder.state_dict(), {r"^(text_model\.)?": "text_model."})
    if isinstance(pipeline, diffusers.StableDiffusionXLPipeline):
        tensors |= rename_keys(clip_weights, {}, "conditioner.embedders.0.transformer.")
        tensors |= convert_to_open_clip(pipeline.text_encoder_2, "conditioner.embedders.1.model.")
    elif has_unet and pipeline.unet.config.use_linear_projection:
        tensors |= convert_to_open_clip(pipeline.text_encoder, "cond_stage_model.model.")
    elif has_unet:
        tensors |= rename_keys(clip_weights, {}, "cond_stage_model.transformer.")
    save_file({key: value.contiguous() for key, value in (tensors | extra_tensors).items()}, path)
    return path
