"""The queries that steer a sampler through an image, for `probe-plus` and `reference-probe`."""

from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import torch
from torch import Tensor

from noiseprobe.config.types import SchedulerName
from noiseprobe.diffusion.denoising import NoisedLatents
from noiseprobe.diffusion.sampling import integrate_field
from noiseprobe.diffusion.schedules import Schedule
from noiseprobe.diffusion.settings import SamplingConfig
from noiseprobe.errors import InputError
from noiseprobe.measurements.measurement import Batch
from noiseprobe.measurements.queries import predict_components
from noiseprobe.models.interfaces import Denoiser

MAX_STEERING_STEPS = 10
# These are the signal's fractions of the variance.
MIN_SIGNAL_FRACTION, MAX_SIGNAL_FRACTION = 0.2, 0.9  # the range in which one denoiser call shows the most leakage
# The steered step is early, because the target's steps before it are not steered. Below the minimum, the model ignores
# the image.
STEERING_SIGNAL_FRACTION, MIN_STEERING_SIGNAL_FRACTION = 0.12, 0.05


@dataclass(frozen=True)
class SteeringQuery:
    """The initial noise from which the base's sampler reaches the noised image at an intermediate step.

    Attributes:
        sampling: The sampler to steer.
        noise_sign: The factor of the seeded noise that is added at that step. With 0, the image is only attenuated.
    """

    sampling: SamplingConfig
    noise_sign: int
    cache_name: ClassVar[str] = "Steering"
    title: ClassVar[str] = "computing steering noise"
    generated_image_count: ClassVar[int] = 0

    def count_denoiser_calls(self, *, uses_cfg: bool) -> int:
        return min(MAX_STEERING_STEPS, self.sampling.steps // 3)

    def __call__(self, model: Denoiser, batch: Batch) -> Tensor:
        clean_latents, text_embeddings = model.encode(batch.images.pixels), model.embed(batch.images.captions)
        schedule = model.schedule
        timesteps = schedule.get_sampler_timesteps(self.sampling, clean_latents.shape)
        alphas = schedule.alphas[timesteps]
        distances = (alphas - STEERING_SIGNAL_FRACTION).abs() + (alphas < MIN_STEERING_SIGNAL_FRACTION)
        timesteps = timesteps[int(distances.argmin()) :]
        timestep_count = min(len(timesteps), MAX_STEERING_STEPS + 1)
        timesteps = timesteps[torch.linspace(0, len(timesteps) - 1, timestep_count).round().long()]
        noise = self.noise_sign * batch.draw_noise(clean_latents.shape[1:], "steer").to(clean_latents.device)
        latents = NoisedLatents.from_timesteps(schedule, clean_latents, noise, timesteps[0]).latents
        for source, destination in pairwise(timesteps):
            prediction = predict_components(
                model, latents, text_embeddings, int(destination), latent_timestep=int(source)
            )
            latents = NoisedLatents.from_timesteps(schedule, prediction.clean, prediction.noise, destination).latents
        return latents


@dataclass(frozen=True)
class MemorizedGenerationQuery:
    """The image that the model would generate from the initial values if it had partly memorized the audited image.

    Each prediction is moved by the fraction `strength` towards that of a model which knows only this image.
    """

    sampling: SamplingConfig
    strength: float = 0.25
    cache_name: ClassVar[str] = "MemorizedGeneration"
    title: ClassVar[str] = "simulating memorization"
    generated_image_count: ClassVar[int] = 1

    def count_denoiser_calls(self, *, uses_cfg: bool) -> int:
        return self.sampling.steps

    def __call__(self, model: Denoiser, batch: Batch) -> Tensor:
        assert batch.initial_values is not None
        clean_latents, text_embeddings = model.encode(batch.images.pixels), model.embed(batch.images.captions)
        schedule = model.schedule

        def predict_with_memorization(latents: Tensor, model_timestep: Tensor) -> Tensor:
            timestep = schedule.find_nearest_timesteps(model_timestep.cpu().reshape(1))
            signal_scale, noise_scale = schedule.get_scales(timestep, latents)
            noise = (latents - signal_scale * clean_latents) / noise_scale
            exact_output = NoisedLatents(clean_latents, noise, signal_scale, noise_scale).get_target(
                schedule.prediction_type
            )
            return model.predict(latents, model_timestep, text_embeddings).lerp(exact_output, self.strength)

        sampler = schedule.create_sampler(self.sampling, clean_latents.shape)
        initial_latents = batch.initial_values.to(clean_latents.device) * sampler.init_noise_sigma
        return model.decode(integrate_field(predict_with_memorization, sampler, initial_latents))


def find_shortest_sampling(schedule: Schedule, scheduler: SchedulerName, shape: tuple[int, ...]) -> SamplingConfig:
    """Return the unguided sampler with the fewest steps of which one is at a noise level where leakage shows.

    Each step before that one adds the target's deviations at high noise, which are mostly unrelated to membership.
    """
    for step_count in range(2, MAX_STEERING_STEPS + 1):
        sampling = SamplingConfig(step_count, 1.0, scheduler)
        try:
            alphas = schedule.alphas[schedule.get_sampler_timesteps(sampling, shape)]
        except InputError:  # The scheduler needs more steps.
            continue
        if ((alphas >= MIN_SIGNAL_FRACTION) & (alphas <= MAX_SIGNAL_FRACTION)).any():
            break
    return sampling
