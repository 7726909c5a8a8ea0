"""Sharing of identical weights between loaded models, such as an adapter's with its base's, or an unchanged VAE."""

import copy
from collections.abc import Iterable
from typing import Any

from noiseprobe.models.families.base import LocalModel
from noiseprobe.models.formats.model_files import drop_private_keys, hash_files, read_json
from noiseprobe.models.model_ref import ModelRef, list_network_files
from noiseprobe.models.runtime.device import DeviceConfig


def share_networks(ref: ModelRef, device_config: DeviceConfig, loaded_models: Iterable[LocalModel]) -> dict[str, Any]:
    """Return the networks of `ref` that were already loaded from identical files, as copies that share the tensors."""
    shared_networks = {}
    for model in loaded_models:
        if (model.device_config, model.ref.family) != (device_config, ref.family) or model.ref.adapters:
            continue
        for part, network in ({ref.family_info.denoiser: model.denoiser} | model.frozen_parts).items():
            if part in ref.networks and _identify_network(ref, part) == _identify_network(model.ref, part):
                tensors = (*network.parameters(), *network.buffers())
                shared_networks[part] = copy.deepcopy(network, {id(tensor): tensor for tensor in tensors})
    return shared_networks


def _identify_network(ref: ModelRef, part: str) -> tuple[dict[str, Any], list[str]]:
    """Return the config of `part` and the digests of its weight files."""
    config_path, *weight_paths = list_network_files(ref, part)
    return drop_private_keys(read_json(config_path)), hash_files(weight_paths or [ref.single_files[part]])
