"""Integration of the diffusion ODE, for sampling and for inversion."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from noiseprobe.diffusion.schedules import Scheduler

TextEmbeddings = Mapping[str, Tensor]  # the denoiser's conditioning; empty for an unconditional model
VectorField = Callable[[Tensor, Tensor], Tensor]  # maps latents and a timestep to the model output
PredictFunction = Callable[[Tensor, Tensor, TextEmbeddings], Tensor]  # also takes the text embeddings


def create_conditional_field(predict: PredictFunction, text_embeddings: TextEmbeddings) -> VectorField:
    return lambda latents, timestep: predict(latents, timestep, text_embeddings)


def create_guided_field(
    predict: PredictFunction,
    text_embeddings: TextEmbeddings,
    empty_embeddings: TextEmbeddings,
    combine: Callable[[Tensor, Tensor], Tensor],
) -> VectorField:
    """Return a field that applies `combine` to the unconditional and the conditional prediction of one batch."""
    paired_embeddings = {
        name: torch.cat([empty_embeddings[name].expand_as(values), values]) for name, values in text_embeddings.items()
    }

    def predict_with_guidance(latents: Tensor, timestep: Tensor) -> Tensor:
        return combine(*predict(torch.cat([latents, latents]), timestep, paired_embeddings).chunk(2))

    return predict_with_guidance


def integrate_field(field: VectorField, scheduler: Scheduler, latents: Tensor) -> Tensor:
    """Run `scheduler` from its first timestep to its last, without any device-to-host transfer."""
    device_timesteps = scheduler.timesteps.to(latents.device, non_blocking=True)
    for timestep, device_timestep in zip(scheduler.timesteps, device_timesteps, strict=True):
        output = field(scheduler.scale_model_input(latents, timestep), device_timestep)
        latents = scheduler.step(output, timestep, latents, return_dict=False)[0]
    return latents
