"""Every name by which an adapter can refer to a network's layers."""

import re
from typing import Any

from noiseprobe.models.adapters.key_schemes import flatten_name
from noiseprobe.models.families.registry import Family
from noiseprobe.models.formats.key_mapping import LayerMapping, list_weighted_modules, map_original_layers

# Substitutions from a flattened name to another name of the same layer.
ALIAS_RULES = {
    # Older versions of diffusers
    r"to_out_0$": "to_out",
    r"self_attn_(q|k|v|out)_proj$": r"self_attn_to_\1",
    # XLabs
    r"img_attn_(qkv|proj)$": r"\1_lora1",
    r"txt_attn_(qkv|proj)$": r"\1_lora2",
    r"^(single_blocks_\d+)_linear2$": r"\1_proj",
}


def index_layers(family: Family, part: str, network: Any) -> dict[str, LayerMapping]:
    """Return the layers of `network` by their flattened original names, diffusers' names and aliases."""
    original_layers = map_original_layers(family, network) if part == family.denoiser else {}
    layers: dict[str, LayerMapping] = {}
    for name, layer in original_layers.items():
        if len(modules := layer.module_names) > 1:
            # OneTrainer numbers the modules of a fused layer, and XLabs adapts only the attention's rows of linear1.
            layers |= {f"{name}.{index}": LayerMapping((module,)) for index, module in enumerate(modules)}
            layers[name.replace("linear1", "qkv")] = LayerMapping(modules[:3])
    layers |= original_layers | {name: LayerMapping((name,)) for name in list_weighted_modules(network)}
    layers = {flatten_name(name): layer for name, layer in layers.items()}
    aliases = {
        re.sub(pattern, replacement, name): layer
        for name, layer in layers.items()
        for pattern, replacement in ALIAS_RULES.items()
    }
    return aliases | layers
