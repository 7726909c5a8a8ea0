"""The forward pass of a training step, and its denoising losses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from noiseprobe.data.preprocessing import Pixels
from noiseprobe.diffusion.denoising import NoisedLatents
from noiseprobe.diffusion.sampling import TextEmbeddings
from noiseprobe.models.families.base import LocalModel


class TrainingBatch(NamedTuple):
    """The images of one step in one process. `entry_indices` are their indices in the training set."""

    step: int
    pixels: Pixels
    captions: Sequence[str]
    entry_indices: Sequence[int]


@dataclass(frozen=True)
class DenoiserInputs:
    """The arguments of one denoiser call, and its regression target. Every field has one row for each sample."""

    entry_indices: Sequence[int]
    noised_latents: NoisedLatents
    model_timesteps: Tensor
    text_embeddings: TextEmbeddings
    target: Tensor


@dataclass(frozen=True)
class ForwardPass:
    """One call of the denoiser on a micro-batch. Every tensor has one row for each sample."""

    model: LocalModel
    noisy_latents: Tensor
    model_timesteps: Tensor
    text_embeddings: TextEmbeddings
    output: Tensor
    losses: Tensor


class LossTotals(NamedTuple):
    """Sums over several steps. `loss_sum` covers only the `unmasked_count` samples that no defense dropped."""

    loss_sum: float
    unmasked_count: float
    sample_count: float


def draw_denoiser_inputs(
    model: LocalModel, batch: TrainingBatch, seed: int, rows: slice = slice(None)
) -> DenoiserInputs:
    """Add noise at random timesteps to the micro-batch `rows`. `seed` seeds torch's global generator."""
    torch.manual_seed(seed)
    with torch.no_grad():
        clean_latents, text_embeddings = model.sample_training_inputs(batch.pixels, batch.captions)
    # Random values are drawn for the whole batch, so that a sample's values do not depend on `rows`.
    timesteps = torch.randint(len(model.schedule.alphas), (len(clean_latents),))[rows]
    noise = torch.randn_like(clean_latents)[rows]
    noised_latents = NoisedLatents.from_timesteps(model.schedule, clean_latents[rows], noise, timesteps)
    return DenoiserInputs(
        batch.entry_indices[rows],
        noised_latents,
        model.schedule.get_model_timesteps(timesteps).to(clean_latents.device, non_blocking=True),
        {name: values[rows] for name, values in text_embeddings.items()},
        noised_latents.get_target(model.schedule.prediction_type),
    )


def run_forward_pass(model: LocalModel, inputs: DenoiserInputs, *, token_gradients: bool = False) -> ForwardPass:
    """Call the denoiser, and compute each sample's mean squared error.

    With `token_gradients`, the token embeddings require gradients.
    """
    if token_gradients:
        inputs.text_embeddings["tokens"].requires_grad_()
    noisy_latents = inputs.noised_latents.latents
    output = model.predict(noisy_latents, inputs.model_timesteps, inputs.text_embeddings)
    losses = (output - inputs.target).square().mean(dim=(1, 2, 3))
    return ForwardPass(model, noisy_latents, inputs.model_timesteps, inputs.text_embeddings, output, losses)
