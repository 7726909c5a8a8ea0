"""Full differences of weights and biases, which LyCORIS (`full`, `train_norm`) and ComfyUI save."""

from typing import TYPE_CHECKING

from noiseprobe.models.adapters.adapter_file import AdapterFile
from noiseprobe.models.adapters.arithmetic import reshape_like
from noiseprobe.models.adapters.base import LayerDelta, Tensors

if TYPE_CHECKING:
    from torch import Tensor

SUFFIX_PATTERNS = {"weight": r"(\.scale|\.weight)?\.(diff|w_norm)", "bias": r"\.(diff_b|b_norm)"}


class DifferenceFormat:
    """An `AdapterFormat` that computes W + difference."""

    def detect(self, key: str) -> bool:
        return key.endswith((".diff", ".diff_b", ".w_norm", ".b_norm"))

    def read(self, file: AdapterFile) -> list[LayerDelta]:
        return file.group_by_layer(SUFFIX_PATTERNS)

    def merge(self, tensors: Tensors, parameters: Tensors, scale: float) -> dict[str, "Tensor"]:
        return {name: parameters[name] + reshape_like(tensor, parameters[name]) for name, tensor in tensors.items()}
