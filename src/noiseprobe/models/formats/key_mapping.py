"""Mapping between diffusers' layer names and the original code bases', which single files and kohya's LoRAs use."""

import pkgutil
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from noiseprobe.models.families.registry import Family
from noiseprobe.models.formats.model_files import Shapes

KeyRules = dict[str, str]  # regular expression substitutions, applied in order, from a diffusers name to the original

TRANSFORMER_OUTPUT_RULES: KeyRules = {
    r"^proj_out": "final_layer.linear",
    r"^norm_out\.linear": "final_layer.adaLN_modulation.1",
}
# Flux.1 and Flux.2 apply these after the rules for their single-stream blocks, which also have an `attn`.
FLUX_ATTENTION_RULES: KeyRules = {
    r"^transformer_blocks": "double_blocks",
    r"\.attn\.add_[qkv]_proj": ".txt_attn.qkv",
    r"\.attn\.to_add_out": ".txt_attn.proj",
    r"\.attn\.norm_added_": ".txt_attn.norm_",
    r"\.attn\.to_[qkv]": ".img_attn.qkv",
    r"\.attn\.to_out\.0": ".img_attn.proj",
    r"\.attn\.norm_": ".img_attn.norm_",
    r"norm_q$": "norm.query_norm",
    r"norm_k$": "norm.key_norm",
}
FUSED_MODULE_ORDER = ("to_q", "add_q_proj", "to_k", "add_k_proj", "to_v", "add_v_proj", "proj_mlp")


@dataclass(frozen=True)
class LayerMapping:
    """The diffusers modules that correspond to one layer of a file. A fused layer concatenates their rows."""

    module_names: tuple[str, ...]
    has_swapped_halves: bool = False  # the file stores the shift before the scale, and diffusers the reverse

    def get_shapes(self, network: Any) -> Shapes:
        """Return the shapes of the layer's "weight" and, if it has one, its "bias"."""
        first_module, row_count = network.get_submodule(self.module_names[0]), sum(self._count_rows(network))
        bias_shapes = {} if getattr(first_module, "bias", None) is None else {"bias": (row_count,)}
        return {"weight": (row_count, *first_module.weight.shape[1:]), **bias_shapes}

    def join_rows(self, network: Any, parameter_name: str) -> Tensor:
        """Return the modules' "weight" or "bias" as the file's layer stores it."""
        tensors = [getattr(network.get_submodule(name), parameter_name) for name in self.module_names]
        return self._swap_halves(torch.cat(tensors) if len(tensors) > 1 else tensors[0])

    def split_rows(self, network: Any, tensor: Tensor) -> Iterator[tuple[str, Tensor]]:
        """Yield each module's name and its rows of `tensor`. This is the inverse of `join_rows`."""
        return zip(self.module_names, self._swap_halves(tensor).split(self._count_rows(network)), strict=True)

    def _count_rows(self, network: Any) -> list[int]:
        return [len(network.get_submodule(name).weight) for name in self.module_names]

    def _swap_halves(self, tensor: Tensor) -> Tensor:
        return torch.cat(tensor.chunk(2)[::-1]) if self.has_swapped_halves else tensor


def list_weighted_modules(network: Any) -> list[str]:
    """Return the names of the modules that have a `weight`."""
    return [key.removesuffix(".weight") for key in network.state_dict() if key.endswith(".weight")]


def map_original_layers(family: Family, denoiser: Any) -> dict[str, LayerMapping]:
    """Return the layers of `denoiser` by their original names, or nothing if `family` has no key rules."""
    modules_by_original_name = defaultdict(list)
    for original_name, module_name in _iter_original_names(family, denoiser, list_weighted_modules(denoiser)):
        modules_by_original_name[original_name].append(module_name)
    return {name: _create_mapping(denoiser, module_names) for name, module_names in modules_by_original_name.items()}


def map_original_parameters(family: Family, denoiser: Any) -> dict[str, str]:
    """Return the keys of the parameters that belong to no layer, such as Sana's tables, by their original keys."""
    keys = [key for key, _ in denoiser.named_parameters() if not key.endswith((".weight", ".bias"))]
    return dict(_iter_original_names(family, denoiser, keys))


def _iter_original_names(family: Family, denoiser: Any, names: list[str]) -> Iterator[tuple[str, str]]:
    """Yield each of diffusers' `names` after its original name, or nothing if `family` has no key rules."""
    if family.key_rules_path:
        rules: KeyRules = pkgutil.resolve_name(family.key_rules_path)(denoiser)
        for name in names:
            original_name = name
            for pattern, replacement in rules.items():
                original_name = re.sub(pattern, replacement, original_name)
            yield original_name, name


def _create_mapping(denoiser: Any, module_names: list[str]) -> LayerMapping:
    if len(module_names) > 1:
        ordered_names = sorted(module_names, key=lambda name: FUSED_MODULE_ORDER.index(name.rpartition(".")[2]))
        return LayerMapping(tuple(ordered_names))
    parent = denoiser.get_submodule(module_names[0].rpartition(".")[0])
    return LayerMapping(tuple(module_names), has_swapped_halves=type(parent).__name__ == "AdaLayerNormContinuous")
