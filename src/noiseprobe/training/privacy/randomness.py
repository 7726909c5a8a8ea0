"""The random values of DP-SGD. Every call seeds a new generator from the operating system, and discards it."""

import secrets
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from noiseprobe.data.array_types import IntArray
from noiseprobe.diffusion.denoising import NoisedLatents
from noiseprobe.models.families.base import LocalModel
from noiseprobe.training.losses import DenoiserInputs, TrainingBatch


def draw_poisson_sample(unit_count: int, sample_rate: float) -> IntArray:
    """Return the indices of the units that are included, each independently with probability `sample_rate`."""
    return np.flatnonzero(np.random.default_rng().random(unit_count) < sample_rate)


def draw_gaussian_noise(shape: Sequence[int], device: torch.device) -> Tensor:
    """Return standard normal float32 values."""
    if device.type == "cuda":
        generator = torch.Generator(device).manual_seed(secrets.randbits(64))
        return torch.randn(shape, generator=generator, device=device)
    # torch's CPU generator keeps 32 bits of a seed, which can be enumerated. NumPy's takes 128 bits of entropy.
    return torch.from_numpy(np.random.default_rng().standard_normal(shape, dtype=np.float32)).to(device)


@torch.no_grad()
def draw_private_inputs(
    model: LocalModel, batch: TrainingBatch, image_indices: Sequence[int], draw_count: int
) -> DenoiserInputs:
    """Return `draw_count` consecutive rows for each of `image_indices` in `batch`, each with a new noise and timestep.

    The values of an image are independent of the other images. With one seeded stream for the batch, adding an image
    would change the values, and so the gradients, of all images after it.
    """
    samples = []
    for index in image_indices:
        torch.default_generator.manual_seed(secrets.randbits(64))  # for the sample of the VAE's posterior
        samples.append(model.sample_training_inputs(batch.pixels[index : index + 1], [batch.captions[index]]))
    torch.manual_seed(secrets.randbits(64))  # for dropout

    def stack_rows(tensors: list[Tensor]) -> Tensor:
        return torch.cat(tensors).repeat_interleave(draw_count, dim=0)

    clean_latents = stack_rows([latents for latents, _ in samples])
    timesteps = torch.from_numpy(np.random.default_rng().integers(len(model.schedule.alphas), size=len(clean_latents)))
    noise = draw_gaussian_noise(clean_latents.shape, clean_latents.device)
    noised_latents = NoisedLatents.from_timesteps(model.schedule, clean_latents, noise, timesteps)
    return DenoiserInputs(
        [batch.entry_indices[index] for index in image_indices for _ in range(draw_count)],
        noised_latents,
        model.schedule.get_model_timesteps(timesteps).to(clean_latents.device, non_blocking=True),
        {name: stack_rows([embeddings[name] for _, embeddings in samples]) for name in samples[0][1]},
        noised_latents.get_target(model.schedule.prediction_type),
    )
