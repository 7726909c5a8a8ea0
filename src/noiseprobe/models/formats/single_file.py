"""Strict conversion of a single file's tensors to diffusers' names. diffusers' loader only warns about mismatches."""

from pathlib import Path
from typing import Any

import torch
from diffusers.loaders import single_file_utils
from torch import Tensor

from noiseprobe.errors import InputError
from noiseprobe.models.families.registry import Family
from noiseprobe.models.formats.key_mapping import map_original_layers, map_original_parameters
from noiseprobe.models.formats.quantization import read_tensors
from noiseprobe.models.formats.single_file_keys import OPEN_CLIP_PREFIXES, find_part_prefixes, is_auxiliary_key

StateDict = dict[str, Tensor]

VAE_CONVERTERS = {
    "AutoencoderKL": single_file_utils.convert_ldm_vae_checkpoint,
    "AutoencoderKLFlux2": single_file_utils.convert_ldm_vae_checkpoint,
    "AutoencoderKLQwenImage": single_file_utils.convert_wan_vae_to_diffusers,
    "AutoencoderDC": single_file_utils.convert_autoencoder_dc_checkpoint_to_diffusers,
}


def infer_config_repository(path: Path) -> str:
    """Return the Hub repository from which diffusers takes the configs and tokenizers for the file's architecture."""
    tensors = read_tensors(path, "", None)
    model_type = single_file_utils.infer_diffusers_model_type(tensors)
    # diffusers also returns "v1" for any architecture that it does not recognize.
    if model_type == "v1" and single_file_utils.CHECKPOINT_KEY_NAMES["v1"] not in tensors:
        raise InputError(
            f"{path}: a single file contains no configs, and its architecture was not recognized. "
            "Specify a diffusers model of the same architecture with --base-config"
        )
    if model_type.startswith("flux-2") and not any("guidance_in." in key for key in tensors):
        raise InputError(f"{path}: is a Flux.2 klein, whose configs diffusers does not infer; specify --base-config")
    return str(single_file_utils.DIFFUSERS_DEFAULT_PIPELINE_PATHS[model_type]["pretrained_model_name_or_path"])


def read_state_dict(path: Path, family: Family, part: str, network: Any, dtype: torch.dtype | None) -> StateDict:
    """Return exactly the tensors that `network` requires, under diffusers' names.

    Args:
        path: The single file.
        family: The family of the file's base.
        part: The pipeline part to read, such as "vae".
        network: That part's network, which may be on the meta device.
        dtype: The type of the tensors. With None, only the header is read, and they are on the meta device.

    Raises:
        InputError: A tensor is missing, unexpected or of the wrong shape.
    """
    prefix = find_part_prefixes(path, family)[part]
    expected_weights = network.state_dict()
    message = f"{path}: its {part} does not match the architecture of its base"
    try:
        tensors = read_tensors(path, prefix, dtype)
        if part == family.denoiser:
            weights = _convert_denoiser(tensors, family, network)
        elif part == "vae":
            weights = _convert_vae(tensors, network)
        else:
            weights = _convert_text_encoder(tensors, prefix, network)
    except (RuntimeError, KeyError, IndexError) as error:
        raise InputError(f"{message}: {error}") from None
    invalid_keys = {
        "missing": [key for key in expected_weights if key not in weights],
        "unexpected": [key for key in weights if key not in expected_weights and not is_auxiliary_key(key)],
        "mismatched": [key for key, value in expected_weights.items() if weights.get(key, value).shape != value.shape],
    }
    for category, keys in invalid_keys.items():
        if keys:
            raise InputError(f"{message}: {len(keys)} {category} keys such as {keys[0]}")
    return {key: weights[key] for key in expected_weights}


def _convert_vae(tensors: StateDict, vae: Any) -> StateDict:
    if tensors.keys() >= vae.state_dict().keys():
        return tensors
    weights: StateDict = VAE_CONVERTERS[type(vae).__name__](tensors, config=vae.config)
    return weights | {key: tensor for key, tensor in tensors.items() if key.startswith("bn.")}  # Flux.2's statistics


def _convert_denoiser(tensors: StateDict, family: Family, denoiser: Any) -> StateDict:
    layers = map_original_layers(family, denoiser)
    parameter_keys = map_original_parameters(family, denoiser)
    if "pos_embed.pos_embed" in denoiser.state_dict():
        parameter_keys["pos_embed"] = "pos_embed.pos_embed"
    weights: StateDict = {}
    for key, tensor in tensors.items():
        layer_name, _, parameter_name = key.rpartition(".")
        if layer_name in layers:
            parameter_name = "weight" if parameter_name == "scale" else parameter_name
            for module_name, rows in layers[layer_name].split_rows(denoiser, tensor):
                weights[f"{module_name}.{parameter_name}"] = rows
        else:
            weights[parameter_keys.get(key, key)] = tensor
    return weights


def _convert_text_encoder(tensors: StateDict, prefix: str, encoder: Any) -> StateDict:
    if prefix in OPEN_CLIP_PREFIXES:
        prefixed_tensors = {prefix + key: tensor for key, tensor in tensors.items()}
        tensors = single_file_utils.convert_open_clip_checkpoint(encoder, prefixed_tensors, prefix)
    expected_keys = {key.removeprefix("text_model."): key for key in encoder.state_dict()}
    weights = {expected_keys.get(key.removeprefix("text_model."), key): tensor for key, tensor in tensors.items()}
    if "text_projection.weight" not in expected_keys:
        weights.pop("text_projection.weight", None)
    elif "clip_l" in prefix:  # SD3 applies no projection to CLIP-L, so its files omit that matrix
        weights.setdefault("text_projection.weight", torch.eye(encoder.config.hidden_size))
    if "shared.weight" in weights:
        weights.setdefault("encoder.embed_tokens.weight", weights["shared.weight"])
    return weights
