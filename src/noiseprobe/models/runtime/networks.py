"""Strict loading of networks. diffusers and transformers only warn about missing or unexpected weights."""

from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers
from accelerate import init_empty_weights

from noiseprobe.errors import InputError, InvalidModelError
from noiseprobe.models.adapters.matching import MatchedLayer, match_adapters
from noiseprobe.models.adapters.merging import merge_adapters
from noiseprobe.models.families.registry import is_text_encoder
from noiseprobe.models.formats.model_files import find_weight_files
from noiseprobe.models.model_ref import ModelRef
from noiseprobe.models.runtime.device import DeviceConfig, convert_to_channels_last
from noiseprobe.models.runtime.learned_tokens import match_embeddings
from noiseprobe.utils.process import is_standalone_process
from noiseprobe.utils.resource_errors import detect_resource_errors

if is_standalone_process():
    diffusers.utils.logging.disable_progress_bar()
    transformers.utils.logging.disable_progress_bar()


def load_networks(ref: ModelRef, device_config: DeviceConfig, shared_networks: dict[str, Any]) -> dict[str, Any]:
    """Return the model's frozen networks by part, with its adapters merged. Parts in `shared_networks` are reused.

    Raises:
        InvalidModelError: The weights are unusable.
        InfrastructureError: The machine lacks memory or disk space.
    """
    try:
        return _read_networks(ref, device_config, shared_networks)
    except InputError as error:
        raise InvalidModelError(*error.problems) from None


@detect_resource_errors()
def _read_networks(ref: ModelRef, device_config: DeviceConfig, shared_networks: dict[str, Any]) -> dict[str, Any]:
    networks = {}
    for part, directory in ref.networks.items():
        would_overflow = device_config.precision == "fp16" and part in ref.family_info.fp16_unsafe_parts
        dtype = torch.float32 if would_overflow else device_config.dtype
        if part in shared_networks:
            network = shared_networks[part]
        elif part in ref.single_files:
            network = _create_empty_network(ref, part)
            weights = _read_single_file(ref, part, network, dtype)
            # The copies no longer depend on the file or on a fused tensor. Each original is released in turn.
            network.load_state_dict({key: weights.pop(key).to(dtype, copy=True) for key in list(weights)}, assign=True)
        else:
            network = load_network_strict(_get_network_class(ref, part), directory, dtype)
        networks[part] = network.requires_grad_(False).eval().to(device_config.device)
    if ref.adapters:
        merge_adapters(ref, networks)
    return {part: convert_to_channels_last(network) for part, network in networks.items()}


@detect_resource_errors()
def validate_against_base(ref: ModelRef) -> list[MatchedLayer]:
    """Check that single files and adapters have their base's layers and shapes, without loading the weights.

    Returns:
        The layers of the model's adapters.

    Raises:
        InputError: A tensor is missing, unused or of the wrong shape.
    """
    empty_networks = {part: _create_empty_network(ref, part) for part in ref.networks}
    for part in ref.single_files:
        _read_single_file(ref, part, empty_networks[part], None)
    match_embeddings(ref, empty_networks)
    return match_adapters(ref, empty_networks)


@detect_resource_errors()
def load_network_strict(network_class: Any, directory: Path, dtype: torch.dtype) -> Any:
    """Call `from_pretrained`, and raise `InputError` for any missing, unexpected or mismatched key."""
    _, variant = find_weight_files(directory)
    try:
        network, loading_info = network_class.from_pretrained(
            directory,
            use_safetensors=True,
            variant=variant,
            dtype=dtype,
            output_loading_info=True,
            trust_remote_code=False,
        )
    except Exception as error:  # the exception type for a corrupt file depends on its parser
        raise InputError(f"{directory}: cannot be loaded as a {network_class.__name__}: {error}") from None
    for category in ("missing", "unexpected", "mismatched"):
        if keys := sorted(map(str, loading_info[f"{category}_keys"])):
            raise InputError(
                f"{directory}: its weights do not match its config: {len(keys)} {category} keys such as {keys[0]}"
            )
    return network


def _get_network_class(ref: ModelRef, part: str) -> Any:
    return getattr(transformers if is_text_encoder(part) else diffusers, ref.family_info.networks[part])


def _create_empty_network(ref: ModelRef, part: str) -> Any:
    """Build the network from its config, with parameters on the meta device."""
    network_class, directory = _get_network_class(ref, part), ref.networks[part]
    try:
        with init_empty_weights():
            if is_text_encoder(part):
                return network_class(network_class.config_class.from_pretrained(directory))
            return network_class.from_config(network_class.load_config(directory))
    except Exception as error:  # the exception type for an invalid value depends on where it is first used
        raise InputError(f"{directory}: its config is not valid for a {network_class.__name__}: {error}") from None


def _read_single_file(ref: ModelRef, part: str, network: Any, dtype: torch.dtype | None) -> dict[str, torch.Tensor]:
    from noiseprobe.models.formats.single_file import read_state_dict

    return read_state_dict(ref.single_files[part], ref.family_info, part, network, dtype)
