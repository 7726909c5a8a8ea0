"""Sampling that extrapolates from the base to its fine-tune, after FineXtract."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from noiseprobe.diffusion.settings import SamplingConfig
from noiseprobe.measurements.measurement import Batch
from noiseprobe.measurements.queries import predict_components
from noiseprobe.models.model_pair import ModelPair


@dataclass(frozen=True)
class GuidedSampleQuery:
    """Classifier-free guidance, with the base's unconditional prediction in place of the target's.

    The sampler is ancestral: new noise at each step lets a sample converge on a memorized image.

    Attributes:
        steps: The number of sampling steps.
        min_weight: The least guidance weight. Each sample draws its own, since a heavier fine-tune needs a lower one.
        max_weight: The greatest guidance weight.
    """

    steps: int
    min_weight: float = 1.4
    max_weight: float = 3.5
    cache_name: ClassVar[str] = "GuidedSample"
    title: ClassVar[str] = "sampling"
    generated_image_count: ClassVar[int] = 1

    def count_denoiser_calls(self, *, uses_cfg: bool) -> int:
        return self.steps  # on each model

    def __call__(self, model: ModelPair, batch: Batch) -> Tensor:
        base, target = model
        shape, schedule = target.get_noise_shape(batch.images.size), target.schedule

        def draw_noise(noise_shape: tuple[int, ...], label: str) -> Tensor:
            return batch.draw_noise(noise_shape, label).to(target.device_config.device, non_blocking=True)

        fractions = torch.special.ndtr(draw_noise((1, 1, 1), "guidance weight"))
        weights = self.min_weight * (self.max_weight / self.min_weight) ** fractions
        embeddings = base.embed([""] * len(batch.images)), target.embed(batch.images.captions)
        timesteps = schedule.get_sampler_timesteps(SamplingConfig(self.steps, 1, "own"), shape).flip(0).tolist()
        latents = clean = draw_noise(shape, "start")
        for timestep, next_timestep in zip(timesteps, [*timesteps[1:], None], strict=True):
            base_prediction, prediction = (
                predict_components(denoiser, latents, text_embeddings, timestep)
                for denoiser, text_embeddings in zip(model, embeddings, strict=True)
            )
            clean = base_prediction.clean.lerp(prediction.clean, weights)
            if not target.ref.family_info.has_vae:
                clean = clean.clamp(-1, 1)
            if next_timestep is not None:
                # Draw from the forward process's posterior, given `clean` and `latents`.
                noise = (latents - prediction.signal_scale * clean) / prediction.noise_scale
                signal_scale, noise_scale = schedule.get_scales(torch.tensor(next_timestep), latents)
                correlation = (prediction.signal_scale * noise_scale / (signal_scale * prediction.noise_scale)).clamp(
                    max=1
                )
                noise = correlation * noise + (1 - correlation**2).sqrt() * draw_noise(shape, f"step {timestep}")
                latents = signal_scale * clean + noise_scale * noise
        return target.decode(clean)
