"""The tensor operations that several adapter formats share."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor


def multiply_factors(up: "Tensor", down: "Tensor") -> "Tensor":
    """Return the product of two factors as a matrix. A convolution's kernel dimensions become columns."""
    return up.flatten(1) @ down.flatten(1)


def expand_tucker(up: "Tensor", core: "Tensor", down: "Tensor") -> "Tensor":
    """Return the matrix of a Tucker decomposition, in which only `core` has the kernel dimensions."""
    return multiply_factors(up, down.flatten(1).T @ core.flatten(2))


def reshape_like(tensor: "Tensor", parameter: "Tensor") -> "Tensor":
    """Reshape `tensor` to `parameter`, which must have as many rows. Broadcasting would accept a wrong shape."""
    if len(tensor) != len(parameter):
        raise RuntimeError(f"expected {len(parameter)} rows, got {len(tensor)}")
    return tensor.reshape(parameter.shape)


def add_update(weight: "Tensor", update: "Tensor", scale: float) -> "Tensor":
    """Return weight + scale · update, in the memory of `update`."""
    return reshape_like(update, weight).mul_(scale).add_(weight)


def reshape_to_axis(vector: "Tensor", weight: "Tensor", axis: int) -> "Tensor":
    """Reshape `vector` to broadcast over `weight`, with one value for each output (`axis` 0) or input (`axis` 1)."""
    return vector.reshape([size if index == axis else 1 for index, size in enumerate(weight.shape)])
