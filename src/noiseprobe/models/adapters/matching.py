"""Strict matching of an adapter's tensors to its base's layers. diffusers only warns about tensors that it skips."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import torch

from noiseprobe.errors import InputError
from noiseprobe.models.adapters.adapter_file import AdapterFile
from noiseprobe.models.adapters.base import AdapterFormat, LayerDelta
from noiseprobe.models.adapters.embeddings import read_embeddings
from noiseprobe.models.adapters.key_schemes import flatten_name, resolve_part
from noiseprobe.models.adapters.layer_index import index_layers
from noiseprobe.models.adapters.registry import ADAPTER_FORMATS
from noiseprobe.models.formats.key_mapping import LayerMapping
from noiseprobe.models.formats.model_files import read_header
from noiseprobe.models.model_ref import ModelRef

ShapeItems = tuple[tuple[str, tuple[int, ...]], ...]


@dataclass(frozen=True)
class MatchedLayer:
    """A delta from the file `path`, and the layer of the network `part` that it applies to."""

    path: Path
    adapter_format: AdapterFormat
    delta: LayerDelta
    part: str
    layer: LayerMapping


def match_adapters(ref: ModelRef, networks: Mapping[str, Any]) -> list[MatchedLayer]:
    """Match every layer in `ref.adapters` to a layer of `networks`.

    Args:
        ref: The model whose adapter files are read.
        networks: The base's networks, by part. Only their shapes are used, so they may be on the meta device.

    Raises:
        InputError: A tensor belongs to no supported format, or a layer has no counterpart with its name and shape.
    """
    family = ref.family_info
    get_layers = cache(lambda part: index_layers(family, part, networks[part]) if part in networks else {})

    def find_layer(adapter_format: AdapterFormat, delta: LayerDelta, part: str) -> LayerMapping | None:
        layer: LayerMapping | None = get_layers(part).get(flatten_name(delta.module))
        if not layer:
            return None
        shapes = tuple(delta.shapes.items()), tuple(layer.get_shapes(networks[part]).items())
        return layer if _is_compatible(adapter_format, *shapes) else None

    matched_layers = []
    for path, default_part in ref.adapters.items():
        deltas = _read_deltas(path)
        unprefixed_deltas = [(adapter_format, delta) for adapter_format, delta in deltas if not delta.part]
        if unprefixed_deltas and not default_part:
            # PEFT's keys do not name their network, so select the network that has the most matching layers.
            match_counts = {
                part: sum(find_layer(*pair, part) is not None for pair in unprefixed_deltas) for part in networks
            }
            default_part = max(match_counts, key=match_counts.__getitem__)
            if list(match_counts.values()).count(len(unprefixed_deltas)) > 1:
                raise InputError(
                    f"{path}: matches several networks; move it to a directory named after its network, such as "
                    f"{default_part}"
                )
        unmatched_keys = []
        for adapter_format, delta in deltas:
            part = resolve_part(family, str(delta.part or default_part))
            if layer := find_layer(adapter_format, delta, part):
                matched_layers.append(MatchedLayer(path, adapter_format, delta, part, layer))
            else:
                unmatched_keys.append(min(delta.keys.values()))
        if unmatched_keys:
            raise InputError(
                f"{path}: {len(unmatched_keys)} of its {len(deltas)} layers match no layer by name and shape in "
                f"{(ref.base_model or ref).name}, such as {unmatched_keys[0]}. "
                "Check whether it was trained on another base"
            )
    return matched_layers


@cache
def _is_compatible(adapter_format: AdapterFormat, tensor_shapes: ShapeItems, parameter_shapes: ShapeItems) -> bool:
    """Return whether tensors with these shapes can be merged. A network has few distinct shapes."""
    tensors, parameters = (
        {name: torch.empty(shape, device="meta") for name, shape in items}
        for items in (tensor_shapes, parameter_shapes)
    )
    try:
        merged_parameters = adapter_format.merge(tensors, parameters, 1.0)
        return all(value.shape == parameters[name].shape for name, value in merged_parameters.items())
    except (RuntimeError, IndexError, KeyError, TypeError):  # `len` raises TypeError for a scalar
        return False


def _read_deltas(path: Path) -> list[tuple[AdapterFormat, LayerDelta]]:
    """Read the file with each format in turn, since its layers may differ in format. Every tensor must be used."""
    header, deltas = read_header(path), []
    used_keys = {embedding.key for embedding in read_embeddings(path)}

    def get_remaining_file() -> AdapterFile:
        shapes = {key: shape for key, shape in header.shapes.items() if key not in used_keys}
        return AdapterFile(path, replace(header, shapes=shapes))

    supported_names = ", ".join(ADAPTER_FORMATS)
    for config in get_remaining_file().peft_configs.values():
        if (peft_type := config.get("peft_type")) and str(peft_type).upper() not in map(str.upper, ADAPTER_FORMATS):
            raise InputError(
                f"{path}: its peft_type {peft_type} is not a supported adapter format ({supported_names}); "
                "merge the adapter into its base first"
            )
    for adapter_format in ADAPTER_FORMATS.values():
        for delta in adapter_format.read(get_remaining_file()):
            deltas.append((adapter_format, delta))
            used_keys.update(delta.keys.values())
    if unused_keys := list(get_remaining_file().header.shapes):
        example_key = min(unused_keys, key=lambda key: key.endswith(".alpha"))  # an alpha does not identify a format
        raise InputError(
            f"{path}: {len(unused_keys)} of its tensors belong to no complete layer of a supported adapter format "
            f"({supported_names}), such as {example_key}. For another format, merge the adapter into its base first"
        )
    return deltas
