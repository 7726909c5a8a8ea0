"""The optimal step along the difference between the target and its base.

With r the base's residual and d the target's prediction minus the base's, |r + s d|^2 is minimal at s = -r.d / |d|^2.
Training drives s to 1 on the training data. For a model that memorizes, s is below 1 on all other images.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from noiseprobe.measurements.measurement import Batch
from noiseprobe.measurements.queries import add_noise_and_predict, scale_timestep
from noiseprobe.models.interfaces import Denoiser
from noiseprobe.stats.sample import Floats, Ints
from noiseprobe.store.codecs import Array

TIMESTEPS = (50, 170, 300, 550)  # in thousandths of the schedule
# Indices into TIMESTEPS. An optimizer's noise lowers s most at the lowest timestep. Memorization lowers it most in the
# lower band if the model predicts the noise, and in the upper band if it predicts v.
LOWEST_TIMESTEP, LOWER_BAND, UPPER_BAND, BOTH_BANDS, HIGHEST_TIMESTEP = [0], [1, 2], [2, 3], [1, 2, 3], [3]
MAX_SAMPLED_VALUES = 4096


@dataclass(frozen=True)
class ResidualQuery:
    """For each timestep: the mean square of the residual, then a fixed sample of its values.

    Two such outputs give r.d and |d|^2 without both models being in memory together.
    """

    timesteps: tuple[int, ...] = TIMESTEPS
    cache_name: ClassVar[str] = "ResidualQuery"
    title: ClassVar[str] = "computing residuals"
    generated_image_count: ClassVar[int] = 0

    def count_denoiser_calls(self, *, uses_cfg: bool) -> int:
        return len(self.timesteps)

    def __call__(self, model: Denoiser, batch: Batch) -> Tensor:
        clean_latents, text_embeddings = model.encode(batch.images.pixels), model.embed(batch.images.captions)
        generator = torch.Generator().manual_seed(0)
        value_indices = torch.randperm(clean_latents[0].numel(), generator=generator)[:MAX_SAMPLED_VALUES]
        rows = []
        for thousandths in self.timesteps:
            noise = batch.draw_noise(clean_latents.shape[1:], f"residual {thousandths}")
            timestep = scale_timestep(model, thousandths)
            noised_latents, output = add_noise_and_predict(model, clean_latents, text_embeddings, noise, timestep)
            latents = noised_latents.latents
            prediction = noised_latents.decompose_prediction(latents, output, model.schedule.prediction_type)
            residual = remove_linear_component(prediction.noise - noised_latents.noise, latents).flatten(1)
            rows.append(torch.cat([residual.square().mean(dim=1, keepdim=True), residual[:, value_indices]], dim=1))
        return torch.stack(rows, dim=1)


def remove_linear_component(residual: Tensor, latents: Tensor) -> Tensor:
    """Remove from each channel of `residual` its projection onto a constant, `latents` and their local mean.

    The optimizer's noise shows mostly as such offsets and gains, and would lower s for a model that memorizes nothing.
    """
    local_mean = functional.avg_pool2d(latents, 3, stride=1, padding=1, count_include_pad=False)
    residual, basis = residual.flatten(2), list[Tensor]()
    for vector in (torch.ones_like(residual), latents.flatten(2), local_mean.flatten(2)):
        for unit_vector in basis:
            vector = vector - unit_vector * (unit_vector * vector).sum(dim=2, keepdim=True)
        basis.append(functional.normalize(vector, dim=2, eps=1e-4))
        residual = residual - basis[-1] * (basis[-1] * residual).sum(dim=2, keepdim=True)
    return residual


@dataclass(frozen=True)
class StepTerms:
    """The numerator -r.d and the denominator |d|^2 of the optimal step, by image and timestep."""

    numerators: Floats
    denominators: Floats
    units: Ints

    @staticmethod
    def from_outputs(base_outputs: list[Array], target_outputs: list[Array], units: Ints) -> "StepTerms":
        """Build the terms from one `ResidualQuery` output per image. Timesteps are weighted by 1 / the base's loss."""
        pairs = list(zip(base_outputs, target_outputs, strict=True))
        losses = np.array([[base[:, 0], target[:, 0]] for base, target in pairs], np.float64)
        base_losses, target_losses = losses.swapaxes(0, 1)
        squared_distances = np.array(
            [np.square(target[:, 1:] - base[:, 1:], dtype=np.float64).mean(axis=1) for base, target in pairs]
        )
        weights = 1 / base_losses.mean(axis=0)
        return StepTerms(
            weights * (base_losses - target_losses + squared_distances) / 2, weights * squared_distances, units
        )

    def select_timesteps(self, indices: list[int]) -> "StepTerms":
        return StepTerms(self.numerators[:, indices], self.denominators[:, indices], self.units)

    @property
    def step(self) -> float:
        """The optimal step over all images."""
        return float(self.numerators.sum() / self.denominators.sum())

    @property
    def image_steps(self) -> Floats:
        """The optimal step of each image."""
        return np.asarray(self.numerators.sum(axis=1) / self.denominators.sum(axis=1))

    @property
    def standard_error(self) -> float:
        """The standard error of `step`, a ratio estimator, with images of one unit treated as dependent."""
        deviations = (self.numerators - self.step * self.denominators).sum(axis=1)
        unit_sums = np.bincount(np.unique(self.units, return_inverse=True)[1], deviations)
        if len(unit_sums) < 2:
            return np.inf
        return float(np.sqrt(unit_sums @ unit_sums * len(unit_sums) / (len(unit_sums) - 1)) / self.denominators.sum())
