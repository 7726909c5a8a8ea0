"""The interface that an adapter format implements."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from noiseprobe.models.formats.model_files import Shapes

if TYPE_CHECKING:
    from torch import Tensor

    from noiseprobe.models.adapters.adapter_file import AdapterFile

DENOISER = "denoiser"  # stands for the UNet or the transformer, whichever the base has

Tensors = Mapping[str, "Tensor"]


@dataclass
class LayerDelta:
    """The tensors that an adapter file stores for one layer, by the role that their format gives them."""

    part: str | None  # `DENOISER`, the file's name for a text encoder, or None if the keys have no such prefix
    module: str  # the layer's name in the file, without that prefix
    keys: dict[str, str] = field(default_factory=dict)
    shapes: Shapes = field(default_factory=dict)
    rank: int | None = None  # None if the format has no rank and no scale
    recorded_scale: float | None = None  # usually alpha / rank; None if the files do not record it

    def has_matrices(self, *roles: str) -> bool:
        """Return whether each of `roles` is a nonempty matrix or kernel."""
        return all(len(shape := self.shapes.get(role, ())) > 1 and 0 not in shape for role in roles)

    def rename_role(self, old_role: str, new_role: str) -> None:
        """Rename a role whose meaning depends on more than its key."""
        self.keys[new_role], self.shapes[new_role] = self.keys.pop(old_role), self.shapes.pop(old_role)


class AdapterFormat(Hashable, Protocol):
    """One parameterization of a layer's update, such as LoRA. Add an implementation to `ADAPTER_FORMATS`.

    The callers handle file layouts, layer names, fused layers, shapes, unused tensors and rounding. The registry is
    imported to identify any model, so an implementation must not import torch at module level.
    """

    def detect(self, key: str) -> bool:
        """Return whether the tensor name `key` is specific to this format."""

    def read(self, file: "AdapterFile") -> list[LayerDelta]:
        """Return the layers of `file` that are complete in this format. The caller rejects tensors that are left over.

        Raises:
            InputError: The file's config for these layers is invalid or unsupported.
        """

    def merge(self, tensors: Tensors, parameters: Tensors, scale: float) -> dict[str, "Tensor"]:
        """Compute a layer's adapted parameters in float32. It also runs on the meta device, to check the shapes.

        Args:
            tensors: The delta's tensors, by role.
            parameters: The base layer's "weight" and optional "bias", which must not be modified in place. If the file
                fuses several modules into one layer, their rows are concatenated in the file's order.
            scale: `--lora-scale`, or else the delta's recorded scale, or else 1.

        Returns:
            The new values of the parameters that change, with the names and shapes that they have in `parameters`.

        Raises:
            RuntimeError, IndexError, KeyError: `tensors` do not fit `parameters`.
        """
