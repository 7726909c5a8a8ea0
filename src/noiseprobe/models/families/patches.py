"""Conversion between latents and the sequence of packed 2 x 2 patches that some transformers take."""

from collections.abc import Sequence

from torch import Tensor
from torch.nn import functional

PATCH_SIZE = 2


def pack_patches(latents: Tensor) -> Tensor:
    """Return a tensor of shape (image, patch, channel), with the patches in row-major order."""
    return functional.pixel_unshuffle(latents, PATCH_SIZE).flatten(2).transpose(1, 2)


def unpack_patches(patches: Tensor, shape: Sequence[int]) -> Tensor:
    """Invert `pack_patches` for latents of `shape`."""
    grid_shape = [side // PATCH_SIZE for side in shape[2:]]
    return functional.pixel_shuffle(patches.transpose(1, 2).unflatten(2, grid_shape), PATCH_SIZE)
