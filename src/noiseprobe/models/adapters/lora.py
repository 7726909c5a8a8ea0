"""The LoRA format, including LoCon, its Tucker decomposition, and layers that PEFT trained in full."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from noiseprobe.errors import InputError
from noiseprobe.models.adapters.adapter_file import AdapterFile
from noiseprobe.models.adapters.arithmetic import add_update, expand_tucker, multiply_factors, reshape_like
from noiseprobe.models.adapters.base import LayerDelta, Tensors
from noiseprobe.models.adapters.dora import DORA_SUFFIX_PATTERNS, apply_norms, assign_norm_axes

if TYPE_CHECKING:
    from torch import Tensor

DETECTION_PATTERN = re.compile(r"[._]lora\d?[._](A|B|down|up|linear_layer|magnitude_vector)\b")
SUFFIX_PATTERNS = {
    "down": r"(\.lora_A(\.\w+)?|\.lora_down|\.lora\.down|\.lora_linear_layer\.down|(_lora|(?<=_lora\d))\.down)\.weight",
    "up": r"(\.lora_B(\.\w+)?|\.lora_up|\.lora\.up|\.lora_linear_layer\.up|(_lora|(?<=_lora\d))\.up)\.weight",
    "core": r"\.lora_mid\.weight",
    "up_bias": r"\.lora_B(\.\w+)?\.bias",
    **DORA_SUFFIX_PATTERNS,
    "alpha": r"(_lora)?\.alpha",
    "weight": r"(\.base_layer)?\.weight",  # "weight" and "bias" replace the base's parameters
    "bias": r"(\.base_layer)?\.bias",
}
# The values of PEFT's `init_lora_weights` that leave the base's weights unchanged.
SUPPORTED_INITIALIZATIONS = (True, False, "gaussian", "eva", "orthogonal")
# The PEFT settings with which a LoRA is no longer the sum of the base's weight and a product.
UNSUPPORTED_VARIANTS = ("alora_invocation_tokens", "arrow_config", "kasa_config", "use_bdlora", "use_qalora")
SPLIT_COUNTS = {"qkv": 3, "linear1": 4}  # the LoRAs that kohya's `split_qkv` trains in a layer with this suffix


class LoraFormat:
    """An `AdapterFormat` that computes W + scale · up · down."""

    def detect(self, key: str) -> bool:
        return bool(DETECTION_PATTERN.search(key))

    def read(self, file: AdapterFile) -> list[LayerDelta]:
        deltas = [delta for delta in file.group_by_layer(SUFFIX_PATTERNS) if _is_complete(delta)]
        if deltas:
            _check_peft_configs(file)
        low_rank_deltas = [delta for delta in deltas if "down" in delta.shapes]
        for delta in low_rank_deltas:
            file.assign_rank(delta, delta.shapes["down"][0])
        _correct_split_layers(file, low_rank_deltas)
        assign_norm_axes(file, deltas)
        return deltas

    def merge(self, tensors: Tensors, parameters: Tensors, scale: float) -> dict[str, "Tensor"]:
        weight = reshape_like(tensors.get("weight", parameters["weight"]), parameters["weight"])
        if "core" in tensors:
            weight = add_update(weight, expand_tucker(tensors["up"], tensors["core"], tensors["down"]), scale)
        elif "up" in tensors:
            weight = add_update(weight, multiply_factors(tensors["up"], tensors["down"]), scale)
        merged_parameters = {"weight": apply_norms(weight, tensors)}
        if "bias" in tensors:
            merged_parameters["bias"] = reshape_like(tensors["bias"], parameters["bias"])
        if "up_bias" in tensors:
            bias = merged_parameters.get("bias", parameters["bias"])
            merged_parameters["bias"] = bias + scale * reshape_like(tensors["up_bias"], bias)
        return merged_parameters


def _is_complete(delta: LayerDelta) -> bool:
    """Return whether `delta` has both factors, or has only replacement parameters."""
    return delta.keys.keys() <= {"weight", "bias"} or delta.has_matrices("down", "up")


def _check_peft_configs(file: AdapterFile) -> None:
    for config in file.peft_configs.values():
        if (initialization := config.get("init_lora_weights", True)) not in SUPPORTED_INITIALIZATIONS:
            raise InputError(
                f"{file.path}: was trained with init_lora_weights={initialization}, which also modifies the base "
                "model's weights; save the merged model instead"
            )
        if variant := next(filter(config.get, UNSUPPORTED_VARIANTS), None):
            raise InputError(f"{file.path}: PEFT's {variant} is not supported; save the merged model instead")


def _correct_split_layers(file: AdapterFile, deltas: Sequence[LayerDelta]) -> None:
    """Restore the rank of the LoRAs that `split_qkv` saves as one block-diagonal LoRA, without scaling its alpha.

    Without the header's entry, such a layer is recognized by the other layers, which have its alpha and that rank.
    """
    settings = {(delta.rank, file.read_alpha(delta)) for delta in deltas}
    for delta in deltas:
        split_count = SPLIT_COUNTS.get(delta.module.rpartition("_")[2], 1)
        rank, remainder = divmod(delta.shapes["down"][0], split_count)
        if split_count == 1 or remainder or "alpha" not in delta.keys:
            continue
        if file.is_enabled("split_qkv") or (rank, file.read_alpha(delta)) in settings:
            up = file.read_tensor(delta.keys["up"])
            if up.any() and not up[0, rank:].any() and not up[-1, :-rank].any():
                file.assign_rank(delta, rank)
