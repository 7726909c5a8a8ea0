"""Construction of a `LocalModel` from a `ModelRef`."""

import pkgutil
from typing import Any

from noiseprobe.errors import NoiseprobeError
from noiseprobe.models.families.base import LocalModel
from noiseprobe.models.model_ref import ModelRef, hash_model
from noiseprobe.models.runtime.device import DeviceConfig
from noiseprobe.utils.process import configure_malloc


def load_model(ref: ModelRef, device_config: DeviceConfig, shared_networks: dict[str, Any] | None = None) -> LocalModel:
    """Load a model as `load_trainable_model` does, and optimize it for inference."""
    model = load_trainable_model(ref, device_config, shared_networks)
    model.optimize_for_inference()
    return model


def load_trainable_model(
    ref: ModelRef, device_config: DeviceConfig, shared_networks: dict[str, Any] | None = None
) -> LocalModel:
    """Load a model without the optimizations that require constant weights.

    Args:
        ref: The model, with its digest and this process's paths.
        device_config: The device and precision of the networks.
        shared_networks: Networks from `share_networks`, which are not read from disk again.

    Raises:
        InvalidModelError: The model's weights or tokenizers are unusable.
        NoiseprobeError: The files no longer match `ref.digest`.
    """
    # Importing diffusers and transformers takes seconds, which an audit whose outputs are all cached avoids.
    from noiseprobe.models.runtime.learned_tokens import add_learned_tokens
    from noiseprobe.models.runtime.networks import load_networks

    if device_config.device.type == "cpu":
        configure_malloc()
    model_class = pkgutil.resolve_name(ref.family_info.class_path)
    model: LocalModel = model_class(ref, device_config, load_networks(ref, device_config, shared_networks or {}))
    add_learned_tokens(ref, model.frozen_parts)
    if hash_model(ref) != ref.digest:
        raise NoiseprobeError(f"{ref.name}: its files changed during this run; run it again")
    return model
