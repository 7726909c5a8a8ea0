"""SecMI (Duan et al. 2023): one DDIM step towards noise and back has a smaller error for a member."""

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
class StepErrorQuery:
    """The squared error of a step of `stride` from `timestep` and back. Both are in thousandths of the schedule."""

    timestep: int = 100
    stride: int = 10
    cache_name: ClassVar[str] = "StepError"
    title: ClassVar[str] = "computing DDIM step errors"
    generated_image_count: ClassVar[int] = 0

    def count_denoiser_calls(self, *, uses_cfg: bool) -> int:
        return self.timestep // self.stride + 2

    def __call__(self, model: Denoiser, batch: Batch) -> Tensor:
        latents, text_embeddings = model.encode(batch.images.pixels), model.embed(batch.images.captions)

        def take_ddim_step(latents: Tensor, source: int, destination: int) -> Tensor:
            with model.use_float32():  # The measured error is about as small as the rounding error of bfloat16.
                prediction = predict_components(model, latents, text_embeddings, scale_timestep(model, source))
            timestep = torch.tensor(scale_timestep(model, destination))
            return NoisedLatents.from_timesteps(model.schedule, prediction.clean, prediction.noise, timestep).latents

        for source in range(0, self.timestep, self.stride):
            latents = take_ddim_step(latents, source, source + self.stride)
        next_timestep = self.timestep + self.stride
        next_latents = take_ddim_step(latents, self.timestep, next_timestep)
        round_trip_latents = take_ddim_step(next_latents, next_timestep, self.timestep)
        return (round_trip_latents - latents).square().sum(dim=(1, 2, 3))


class SecMiAttack(DenoiserErrorAttack):
    def create_query(self) -> Query:
        return StepErrorQuery()
