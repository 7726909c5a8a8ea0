"""The LoHa format of LyCORIS, PEFT and OneTrainer."""

from typing import TYPE_CHECKING

from noiseprobe.models.adapters.adapter_file import AdapterFile
from noiseprobe.models.adapters.arithmetic import add_update, expand_tucker, multiply_factors, reshape_like
from noiseprobe.models.adapters.base import LayerDelta, Tensors
from noiseprobe.models.adapters.dora import DORA_SUFFIX_PATTERNS, apply_norms, assign_norm_axes

if TYPE_CHECKING:
    from torch import Tensor

FACTOR_ROLES = ("w1_a", "w1_b", "w2_a", "w2_b")
SUFFIX_PATTERNS = {role: rf"\.hada_{role}(\.\w+)?" for role in (*FACTOR_ROLES, "t1", "t2")}


class LohaFormat:
    """An `AdapterFormat` that computes W + scale · (A₁ · B₁) ⊙ (A₂ · B₂)."""

    def detect(self, key: str) -> bool:
        return ".hada_" in key

    def read(self, file: AdapterFile) -> list[LayerDelta]:
        deltas = file.group_by_layer(SUFFIX_PATTERNS | DORA_SUFFIX_PATTERNS | {"alpha": r"\.alpha"})
        deltas = [delta for delta in deltas if delta.has_matrices(*FACTOR_ROLES)]
        for delta in deltas:
            file.assign_rank(delta, delta.shapes["w1_b"][0])
        assign_norm_axes(file, deltas)
        return deltas

    def merge(self, tensors: Tensors, parameters: Tensors, scale: float) -> dict[str, "Tensor"]:
        weight = parameters["weight"]
        first, second = (reshape_like(_compute_product(tensors, index), weight) for index in (1, 2))
        return {"weight": apply_norms(add_update(weight, first.mul_(second), scale), tensors)}


def _compute_product(tensors: Tensors, index: int) -> "Tensor":
    up, down = tensors[f"w{index}_a"], tensors[f"w{index}_b"]
    return expand_tucker(up.T, tensors[f"t{index}"], down) if f"t{index}" in tensors else multiply_factors(up, down)
