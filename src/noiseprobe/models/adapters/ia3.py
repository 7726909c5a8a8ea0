"""The IA3 formats of PEFT and LyCORIS."""

import re
from typing import TYPE_CHECKING

from noiseprobe.errors import InputError
from noiseprobe.models.adapters.adapter_file import AdapterFile
from noiseprobe.models.adapters.arithmetic import reshape_like, reshape_to_axis
from noiseprobe.models.adapters.base import LayerDelta, Tensors

if TYPE_CHECKING:
    from torch import Tensor

# PEFT stores the factors, and LyCORIS their difference from 1.
SUFFIX_PATTERNS = {"factors": r"\.ia3_l(\.\w+)?", "offsets": r"\.weight", "on_input": r"\.on_input"}


class Ia3Format:
    """An `AdapterFormat` that multiplies each input or each output of a layer by a learned factor."""

    def detect(self, key: str) -> bool:
        return ".ia3_l" in key or key.endswith(".on_input")

    def read(self, file: AdapterFile) -> list[LayerDelta]:
        deltas = []
        for delta in file.group_by_layer(SUFFIX_PATTERNS):
            if delta.keys.keys() == {"factors"}:
                delta.rename_role("factors", "input factors" if _is_feedforward(file, delta) else "output factors")
            elif delta.keys.keys() == {"offsets", "on_input"}:
                # Only in its bypass mode does LyCORIS scale the bias along with the rows of the weight.
                output_role = "output offsets" if file.is_enabled("bypass_mode") else "row offsets"
                is_on_input = file.read_tensor(delta.keys["on_input"]).any()
                delta.rename_role("offsets", "input offsets" if is_on_input else output_role)
            else:
                continue
            deltas.append(delta)
        return deltas

    def merge(self, tensors: Tensors, parameters: Tensors, scale: float) -> dict[str, "Tensor"]:
        (role,) = tensors.keys() - {"on_input"}
        side, kind = role.split()
        weight, factors = parameters["weight"], tensors[role].flatten() + (1 if kind == "offsets" else 0)
        merged_parameters = {"weight": weight * reshape_to_axis(factors, weight, axis=1 if side == "input" else 0)}
        if side == "output" and "bias" in parameters:
            merged_parameters["bias"] = parameters["bias"] * reshape_like(factors, parameters["bias"])
        return merged_parameters


def _is_feedforward(file: AdapterFile, delta: LayerDelta) -> bool:
    """Return whether PEFT scales the layer's inputs. For a convolution, only the config records that."""
    if len(shape := delta.shapes["factors"]) == 2:
        return shape[0] == 1
    try:
        modules = (file.get_peft_config(delta.part) or {})["feedforward_modules"] or ()
        return (
            bool(re.fullmatch(modules, delta.module))
            if isinstance(modules, str)
            else delta.module.endswith((*modules,))
        )
    except (re.error, KeyError, TypeError):
        raise InputError(f"{file.path}: its IA3 needs a valid feedforward_modules in adapter_config.json") from None
