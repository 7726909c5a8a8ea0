"""Stable Diffusion 1.x and 2.x: one CLIP text encoder and a UNet."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from noiseprobe.diffusion.sampling import TextEmbeddings
from noiseprobe.models.families.text_encoding import encode_with_clip
from noiseprobe.models.families.unet import UNetModel


class StableDiffusion(UNetModel):
    def encode_prompts(self, prompts: Sequence[str]) -> TextEmbeddings:
        states = encode_with_clip(self, "text_encoder", prompts, self.ref.clip_skip).states
        return {"tokens": self.frozen_parts["text_encoder"].final_layer_norm(states)}

    def forward(self, latents: Tensor, timesteps: Tensor, text_embeddings: TextEmbeddings) -> Any:
        return self.denoiser(latents, timesteps, self.get_encoder_states(text_embeddings), return_dict=False)[0]
