"""The LoKr format of LyCORIS, PEFT, ai-toolkit and OneTrainer."""

from typing import TYPE_CHECKING

from noiseprobe.models.adapters.adapter_file import AdapterFile
from noiseprobe.models.adapters.arithmetic import add_update, expand_tucker, multiply_factors
from noiseprobe.models.adapters.base import LayerDelta, Tensors
from noiseprobe.models.adapters.dora import DORA_SUFFIX_PATTERNS, apply_norms, assign_norm_axes

if TYPE_CHECKING:
    from torch import Tensor

SUFFIX_PATTERNS = {role: rf"\.lokr_{role}(\.\w+)?" for role in ("w1", "w1_a", "w1_b", "w2", "w2_a", "w2_b", "t2")}
VALID_FACTOR_ROLES = [
    first | second
    for first in ({"w1"}, {"w1_a", "w1_b"})
    for second in ({"w2"}, {"w2_a", "w2_b"}, {"w2_a", "w2_b", "t2"})
]


class LokrFormat:
    """An `AdapterFormat` that computes W + scale · W₁ ⊗ W₂, where each factor is either full or low-rank."""

    def detect(self, key: str) -> bool:
        return ".lokr_" in key

    def read(self, file: AdapterFile) -> list[LayerDelta]:
        deltas = []
        for delta in file.group_by_layer(SUFFIX_PATTERNS | DORA_SUFFIX_PATTERNS | {"alpha": r"\.alpha"}):
            roles = delta.keys.keys() & SUFFIX_PATTERNS.keys()
            if roles not in VALID_FACTOR_ROLES or not delta.has_matrices(*roles):
                continue
            if down_shape := delta.shapes.get("w2_b") or delta.shapes.get("w1_b"):
                file.assign_rank(delta, down_shape[0])
            else:
                delta.rank, delta.recorded_scale = min(delta.shapes["w2"][:2]), _read_full_matrix_scale(file, delta)
            deltas.append(delta)
        assign_norm_axes(file, deltas)
        return deltas

    def merge(self, tensors: Tensors, parameters: Tensors, scale: float) -> dict[str, "Tensor"]:
        weight, first, second = parameters["weight"], _compute_factor(tensors, 1), _compute_factor(tensors, 2)
        kronecker_product = (first[:, None, :, None] * second[None, :, None, :]).flatten(0, 1)
        return {"weight": apply_norms(add_update(weight, kronecker_product, scale), tensors)}


def _compute_factor(tensors: Tensors, index: int) -> "Tensor":
    if f"w{index}" in tensors:
        return tensors[f"w{index}"].flatten(1)
    up, down = tensors[f"w{index}_a"], tensors[f"w{index}_b"]
    return expand_tucker(up.T, tensors[f"t{index}"], down) if f"t{index}" in tensors else multiply_factors(up, down)


def _read_full_matrix_scale(file: AdapterFile, delta: LayerDelta) -> float:
    """Return the scale of a layer with two full factors, whose shapes do not show the configured rank r.

    PEFT applies alpha / r as usual. LyCORIS sets alpha to r. With `rs_lora`, it then applies √r and stores r · √r.
    """
    if (alpha := file.read_alpha(delta)) is not None:
        return float(alpha ** (1 / 3)) if file.is_enabled("rs_lora") and alpha > 0 else 1.0
    return 1.0 if (scale := file.read_configured_scale(delta)) is None else scale
