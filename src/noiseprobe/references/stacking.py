"""Several LoRAs on one frozen denoiser, trained in one batch."""

from collections.abc import Sequence
from typing import Any

import torch
from peft.tuners.lora import LoraLayer
from torch import Tensor, nn

from noiseprobe.training.lora import attach_lora, get_adapter_weights


class LoraStack:
    """`count` LoRAs of `rank`, held as one LoRA of rank `count * rank`.

    Each row of a batch uses only the ranks of one LoRA, so no LoRA receives a gradient from another's images.

    Attributes:
        denoiser: The PEFT model. Call `route_rows` before each forward pass.
    """

    def __init__(self, denoiser: Any, count: int, rank: int, layer_names: Sequence[str]) -> None:
        self.denoiser = attach_lora(denoiser, count * rank, layer_names)
        self._rank = rank
        self._masks = torch.eye(count, device=denoiser.device).repeat_interleave(rank, dim=1)
        self._row_masks = self._masks
        for layer in self.denoiser.modules():
            if count > 1 and isinstance(layer, LoraLayer):
                down_projection = layer.lora_A["default"]
                down_projection.weight.data *= count  # PEFT initializes it with a standard deviation of 1 / rank
                down_projection.register_forward_hook(self._mask_ranks)

    def route_rows(self, lora_indices: list[int]) -> None:
        """Apply the LoRA `lora_indices[i]` to row i of the following batches."""
        self._row_masks = self._masks[lora_indices]

    def get_weights(self, index: int, network_name: str) -> dict[str, Tensor]:
        """Return the tensors of one LoRA, whose scale is 1, under the keys that diffusers reads."""
        return {
            key: tensor.narrow(0 if ".lora_A." in key else 1, index * self._rank, self._rank)
            for key, tensor in get_adapter_weights(self.denoiser, network_name).items()
        }

    def _mask_ranks(self, module: nn.Module, _inputs: object, output: Tensor) -> Tensor:
        shape = [len(output), *[1] * (output.ndim - 1)]
        shape[1 if isinstance(module, nn.Conv2d) else -1] = -1
        return output * self._row_masks.to(output.dtype).view(shape)
