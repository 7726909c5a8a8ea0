"""Unconditional DDPMs in pixel space."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from noiseprobe.diffusion.sampling import TextEmbeddings
from noiseprobe.models.families.base import LocalModel


class PixelModel(LocalModel):
    def to_latents(self, images: Tensor) -> Tensor:
        return images[:, : self.ref.geometry.channels]  # for a grayscale model, preprocessing made all channels equal

    def to_images(self, latents: Tensor) -> Tensor:
        return latents.expand(-1, 3, -1, -1)

    def embed(self, prompts: Sequence[str]) -> TextEmbeddings:
        return {}

    def forward(self, latents: Tensor, timesteps: Tensor, text_embeddings: TextEmbeddings) -> Any:
        return self.denoiser(latents, timesteps, return_dict=False)[0]
