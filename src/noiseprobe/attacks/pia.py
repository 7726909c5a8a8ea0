"""PIA (Kong et al. 2024): a model recovers the noise that it predicts for a clean image better for a member."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from noiseprobe.attacks.base import DenoiserErrorAttack
from noiseprobe.diffusion.denoising import NoisedLatents
from noiseprobe.measurements.measurement import Batch, Query
from noiseprobe.measurements.queries import predict_components, scale_timestep
from noiseprobe.models.interfaces import Denoiser


@dataclass(frozen=True)
class ProximalErrorQuery:
    """The L4 error in recovering the predicted noise. The default timesteps, in thousandths, are the paper's."""

    conditional_timestep: int = 500
    unconditional_timestep: int = 200
    cache_fields: ClassVar[dict[str, str]] = {
        "conditional_timestep": "with_captions",
        "unconditional_timestep": "without",
    }
    cache_name: ClassVar[str] = "ProximalError"
    title: ClassVar[str] = "comparing predicted noise"
    generated_image_count: ClassVar[int] = 0

    def count_denoiser_calls(self, *, uses_cfg: bool) -> int:
        return 2

    def __call__(self, model: Denoiser, batch: Batch) -> Tensor:
        clean_latents, text_embeddings = model.encode(batch.images.pixels), model.embed(batch.images.captions)
        timestep = scale_timestep(model, self.conditional_timestep if text_embeddings else self.unconditional_timestep)
        noise = predict_components(model, clean_latents, text_embeddings, 0).noise
        latents = NoisedLatents.from_timesteps(model.schedule, clean_latents, noise, torch.tensor(timestep)).latents
        recovered_noise = predict_components(model, latents, text_embeddings, timestep).noise
        return torch.as_tensor((noise - recovered_noise).flatten(1).norm(4, dim=1))


class PiaAttack(DenoiserErrorAttack):
    def create_query(self) -> Query:
        return ProximalErrorQuery()
