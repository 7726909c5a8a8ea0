"""Merging of adapters into their base's weights, with a check that rounding preserves the update."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor

from noiseprobe.errors import InputError
from noiseprobe.models.adapters.matching import MatchedLayer, match_adapters
from noiseprobe.models.model_ref import ModelRef

MIN_RETAINED_FRACTION = 0.9  # of the weight update, after rounding to the precision of the weights


def select_adjustable_layers(ref: ModelRef, matched_layers: Sequence[MatchedLayer]) -> list[MatchedLayer]:
    """Return the layers whose scale `lora_scale` replaces: those that record none, or else all that have a scale.

    The adapters that `ref` shares with its base keep their scale.
    """
    layers = [match for match in matched_layers if match.delta.rank and match.path in ref.own_adapters]
    return [match for match in layers if match.delta.recorded_scale is None] or layers


def list_scales(ref: ModelRef, matched_layers: Sequence[MatchedLayer]) -> list[float]:
    """Return the scale at which each of `matched_layers` is merged."""
    adjustable_ids = set(map(id, select_adjustable_layers(ref, matched_layers)))
    scales = (
        (ref.overrides.lora_scale if id(match) in adjustable_ids else None) or match.delta.recorded_scale
        for match in matched_layers
    )
    return [1.0 if scale is None else scale for scale in scales]


@torch.no_grad()
def merge_adapters(ref: ModelRef, networks: Mapping[str, Any]) -> None:
    """Replace the parameters of `networks` that `ref.adapters` modify, one file after the other.

    Raises:
        InputError: An adapter does not match `networks`, or their precision cannot represent its update.
    """
    matched_layers = match_adapters(ref, networks)
    scaled_layers = list(zip(matched_layers, list_scales(ref, matched_layers), strict=True))
    for path in ref.adapters:
        update_squared_norm = retained_inner_product = 0.0
        with safe_open(path, "pt") as file:
            for match, scale in ((match, scale) for match, scale in scaled_layers if match.path == path):
                for module, name, exact_value in _merge_layer(file, match, networks[match.part], scale):
                    # The parameter is replaced instead of overwritten, because the loaded base may share its tensor.
                    base_value = getattr(module, name)
                    rounded_value = exact_value.to(base_value.dtype, copy=len(match.layer.module_names) > 1)
                    setattr(module, name, torch.nn.Parameter(rounded_value, requires_grad=False))
                    if base_value.dtype != torch.float32:
                        update = exact_value - base_value
                        update_squared_norm += float(update.square().sum())
                        retained_inner_product += float(((rounded_value.float() - base_value) * update).sum())
        if retained_inner_product < MIN_RETAINED_FRACTION * update_squared_norm:
            lost_fraction = 1 - retained_inner_product / update_squared_norm
            raise InputError(
                f"{ref.name}: the update in {path.name} is so small that rounding to half precision removes "
                f"{lost_fraction:.0%} of it, which would hide leakage. Use --precision fp32"
            )


def _merge_layer(file: Any, match: MatchedLayer, network: Any, scale: float) -> Iterator[tuple[Any, str, Tensor]]:
    """Yield the module, name and new float32 value of each parameter that `match` modifies."""
    device = network.device
    tensors = {
        role: file.get_tensor(key).to(device, torch.float32, copy=True) for role, key in match.delta.keys.items()
    }
    parameters = {name: match.layer.join_rows(network, name).float() for name in match.layer.get_shapes(network)}
    for name, value in match.adapter_format.merge(tensors, parameters, scale).items():
        for module_name, rows in match.layer.split_rows(network, value):
            yield network.get_submodule(module_name), name, rows
