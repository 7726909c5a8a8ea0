"""The queries that several attacks share, and helpers for writing and ordering queries."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from torch import Tensor

from noiseprobe.config.spec import InspectionSpec
from noiseprobe.diffusion.denoising import NoisedLatents
from noiseprobe.diffusion.regridding import resample_noise
from noiseprobe.diffusion.sampling import TextEmbeddings
from noiseprobe.diffusion.settings import InversionConfig, SamplingConfig
from noiseprobe.measurements.measurement import Batch, Measurement
from noiseprobe.models.interfaces import Denoiser, ImageGenerator


@dataclass(frozen=True)
class InversionQuery:
    """The initial noise that the model's inversion maps each image to."""

    inversion: InversionConfig
    cache_name: ClassVar[str] = "Invert"
    title: ClassVar[str] = "inverting"
    generated_image_count: ClassVar[int] = 0

    def count_denoiser_calls(self, *, uses_cfg: bool) -> int:
        return self.inversion.count_denoiser_calls(uses_cfg=uses_cfg)

    def __call__(self, model: Denoiser, batch: Batch) -> Tensor:
        return model.invert(batch.images.pixels, batch.images.captions, self.inversion)


@dataclass(frozen=True)
class GenerationQuery:
    """One generated image per caption, from the batch's initial values or from seeded noise."""

    sampling: SamplingConfig
    cache_name: ClassVar[str] = "Generate"
    title: ClassVar[str] = "generating"
    generated_image_count: ClassVar[int] = 1

    def count_denoiser_calls(self, *, uses_cfg: bool) -> int:
        return self.sampling.count_denoiser_calls(uses_cfg=uses_cfg)

    def __call__(self, model: ImageGenerator, batch: Batch) -> Tensor:
        return model.generate(get_initial_noise(model, batch), batch.images.captions, self.sampling)


@dataclass(frozen=True)
class LossQuery:
    """The denoising loss at each of `timesteps`, which are in thousandths of the schedule."""

    timesteps: tuple[int, ...]
    cache_name: ClassVar[str] = "Loss"
    title: ClassVar[str] = "computing losses"
    generated_image_count: ClassVar[int] = 0

    def count_denoiser_calls(self, *, uses_cfg: bool) -> int:
        return len(self.timesteps)

    def get_noise(self, batch: Batch, clean_latents: Tensor, timestep_index: int) -> Tensor:
        return batch.draw_noise(clean_latents.shape[1:], f"loss {timestep_index}")

    def __call__(self, model: Denoiser, batch: Batch) -> Tensor:
        clean_latents, text_embeddings = model.encode(batch.images.pixels), model.embed(batch.images.captions)
        losses = []
        for index, thousandths in enumerate(self.timesteps):
            noise, timestep = self.get_noise(batch, clean_latents, index), scale_timestep(model, thousandths)
            noised_latents, output = add_noise_and_predict(model, clean_latents, text_embeddings, noise, timestep)
            losses.append(noised_latents.compute_noise_loss(output, model.schedule.prediction_type))
        return torch.stack(losses, dim=1)


def get_initial_noise(model: ImageGenerator, batch: Batch) -> Tensor:
    """Return the batch's initial values in the noise shape of `model`, or seeded noise if it has none."""
    noise, shape = batch.initial_values, model.get_noise_shape(batch.images.size)
    if noise is None:
        return batch.draw_noise(shape, "start")
    if noise.shape[1:] != shape:  # The inversion model has another latent shape.
        return resample_noise(noise, replace(batch, seed=0).draw_noise(shape, "filling"))
    return noise


def create_generation_query(spec: InspectionSpec) -> GenerationQuery:
    return GenerationQuery(SamplingConfig(spec.sampling_steps, spec.guidance, spec.scheduler))


def get_source_measurement(measurement: Measurement) -> Measurement | None:
    """Return the measurement whose output `measurement` starts from, if any."""
    if isinstance(measurement.start, InversionConfig):
        return Measurement(InversionQuery(measurement.start), "base")
    return measurement.start if isinstance(measurement.start, Measurement) else None


def include_sources(measurements: Iterable[Measurement]) -> list[Measurement]:
    """Return `measurements` and their transitive sources without duplicates, each after its source."""
    ordered_measurements = []
    for measurement in measurements:
        if source := get_source_measurement(measurement):
            ordered_measurements += include_sources([source])
        ordered_measurements.append(measurement)
    return list(dict.fromkeys(ordered_measurements))


def select_inversions(measurements: Sequence[Measurement]) -> list[Measurement]:
    """Return the measurements that provide initial noise to others. The base computes them without the target."""
    sources = set(map(get_source_measurement, measurements))
    return [
        measurement
        for measurement in measurements
        if measurement in sources and measurement.role == "base" and not measurement.query.generated_image_count
    ]


def scale_timestep(model: Denoiser, thousandths: int) -> int:
    """Convert a position in thousandths of the schedule to a timestep of `model`."""
    return thousandths * len(model.schedule.alphas) // 1000


def predict_components(
    model: Denoiser, latents: Tensor, text_embeddings: TextEmbeddings, timestep: int, latent_timestep: int | None = None
) -> NoisedLatents:
    """Return the clean latents and the noise that `model` predicts for `latents`.

    `latent_timestep` is the noise level of `latents`, and defaults to `timestep`. It is lower in an inversion, which
    conditions the model on the destination timestep.
    """
    output = _run_denoiser(model, latents, text_embeddings, timestep)
    noise_level = torch.tensor(timestep if latent_timestep is None else latent_timestep)
    noised_latents = NoisedLatents.from_timesteps(model.schedule, latents, latents, noise_level)  # for its scales only
    return noised_latents.decompose_prediction(latents, output, model.schedule.prediction_type)


def add_noise_and_predict(
    model: Denoiser, clean_latents: Tensor, text_embeddings: TextEmbeddings, noise: Tensor, timestep: int
) -> tuple[NoisedLatents, Tensor]:
    """Add `noise` to `clean_latents` at `timestep`, and return the result with the denoiser's output for it."""
    noise = noise.to(clean_latents.device, non_blocking=True)
    noised_latents = NoisedLatents.from_timesteps(model.schedule, clean_latents, noise, torch.tensor(timestep))
    return noised_latents, _run_denoiser(model, noised_latents.latents, text_embeddings, timestep)


def _run_denoiser(model: Denoiser, latents: Tensor, text_embeddings: TextEmbeddings, timestep: int) -> Tensor:
    model_timestep = model.schedule.get_model_timesteps(torch.tensor(timestep))
    return model.predict(latents, model_timestep.to(latents.device, non_blocking=True), text_embeddings)
