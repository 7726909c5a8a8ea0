"""DoRA: a learned norm for each output or each input of a weight that LoRA, LoHa or LoKr has updated."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from noiseprobe.errors import InputError
from noiseprobe.models.adapters.adapter_file import AdapterFile
from noiseprobe.models.adapters.arithmetic import reshape_to_axis
from noiseprobe.models.adapters.base import LayerDelta, Tensors

if TYPE_CHECKING:
    from torch import Tensor

# PEFT and ai-toolkit always normalize the outputs. LyCORIS and OneTrainer can normalize either axis.
DORA_SUFFIX_PATTERNS = {
    "output_norms": r"\.(lora_magnitude_vector(\.\w+){0,2}|magnitude)",
    "norms": r"\.dora_scale(\.weight)?",
}
AXES_BY_ROLE = {"output_norms": 0, "input_norms": 1}
MIN_NORM = 1e-12


def assign_norm_axes(file: AdapterFile, deltas: Sequence[LayerDelta]) -> None:
    """Replace the role "norms" with the role of its axis.

    LyCORIS stores the norms in the shape in which they broadcast. PEFT's, after a conversion to kohya's keys, are a
    vector for a linear layer, but for a convolution they have the shape of LyCORIS's input norms.
    """
    deltas = [delta for delta in deltas if "norms" in delta.keys]
    shapes = [delta.shapes["norms"] for delta in deltas]
    if shapes and not file.network_arguments and all(len(shape) == 4 and shape[0] == 1 for shape in shapes):
        raise InputError(
            f"{file.path}: its DoRA has only convolutions, whose dora_scale could be LyCORIS's input norms or PEFT's "
            "output norms; merge the adapter into its base first"
        )
    is_peft = any(len(shape) == 1 for shape in shapes)
    # LyCORIS saves the norms in this mode too, but its forward pass skips them.
    is_bypassed = file.is_enabled("bypass_mode")
    for delta, shape in zip(deltas, shapes, strict=True):
        role = "input_norms" if shape[:1] == (1,) and not is_peft else "output_norms"
        delta.rename_role("norms", "bypassed_norms" if is_bypassed else role)


def apply_norms(weight: "Tensor", tensors: Tensors) -> "Tensor":
    """Rescale `weight` to the norms in `tensors`, if there are any."""
    for role, axis in AXES_BY_ROLE.items():
        if role in tensors:
            norms = weight.transpose(0, axis).flatten(1).norm(dim=1).clamp_min(MIN_NORM)
            weight = weight * reshape_to_axis(tensors[role], weight, axis) / reshape_to_axis(norms, weight, axis)
    return weight
