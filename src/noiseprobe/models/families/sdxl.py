"""Stable Diffusion XL: two CLIP text encoders, and a UNet that is also conditioned on the image size."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from noiseprobe.diffusion.sampling import TextEmbeddings
from noiseprobe.models.families.text_encoding import encode_with_both_clips
from noiseprobe.models.families.unet import UNetModel


class Sdxl(UNetModel):
    def encode_prompts(self, prompts: Sequence[str]) -> TextEmbeddings:
        tokens, pooled_embeddings = encode_with_both_clips(self, prompts)
        return {"tokens": tokens, "pooled": pooled_embeddings[1]}

    def embed_empty_prompt(self) -> TextEmbeddings:
        text_embeddings = super().embed_empty_prompt()
        if self.ref.index.get("force_zeros_for_empty_prompt", True):
            return {name: torch.zeros_like(tensor) for name, tensor in text_embeddings.items()}
        return text_embeddings

    def forward(self, latents: Tensor, timesteps: Tensor, text_embeddings: TextEmbeddings) -> Any:
        size = [side * self.ref.geometry.downscale_factor for side in latents.shape[2:]]
        # The original size, the crop offset and the target size describe an uncropped image, as in diffusers' pipeline.
        time_ids = torch.tensor([*size, 0, 0, *size]).to(latents.device, non_blocking=True).expand(len(latents), -1)
        conditions = {"text_embeds": text_embeddings["pooled"], "time_ids": time_ids}
        encoder_states = self.get_encoder_states(text_embeddings)
        return self.denoiser(latents, timesteps, encoder_states, added_cond_kwargs=conditions, return_dict=False)[0]
