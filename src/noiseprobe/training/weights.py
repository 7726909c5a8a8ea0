"""Copies of the trainable parameters, such as a moving average or a teacher."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

Weights = Sequence[Tensor]  # one tensor for each trainable parameter


def clone_weights(weights: Weights) -> list[Tensor]:
    return [weight.detach().clone() for weight in weights]


@torch.no_grad()
def copy_weights(destination: Weights, source: Weights) -> None:
    for destination_weight, source_weight in zip(destination, source, strict=True):
        destination_weight.copy_(source_weight)


@contextmanager
def use_weights(parameters: Weights, weights: Weights) -> Iterator[None]:
    """Give `parameters` the values `weights` within the context, without copying them."""

    def assign_values(values: Weights) -> None:
        for parameter, value in zip(parameters, values, strict=True):
            parameter.data = value
        torch.clear_autocast_cache()  # It holds casts of the previous values.

    previous_values = [parameter.data for parameter in parameters]
    assign_values([weight.data for weight in weights])
    try:
        yield
    finally:
        assign_values(previous_values)


def pack_weights(name: str, weights: Weights) -> dict[str, Tensor]:
    """Return `weights` as entries of a defense's state."""
    return {f"{name}.{index}": weight for index, weight in enumerate(weights)}


def unpack_weights(name: str, state: Mapping[str, Tensor], parameters: Weights) -> list[Tensor]:
    """Invert `pack_weights`, with the device and the memory format of `parameters`."""
    return [torch.empty_like(weight).copy_(state[f"{name}.{index}"]) for index, weight in enumerate(parameters)]
