"""The reference-loss attack: the ratio of the reference models' denoising loss to the target's."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from noiseprobe.attacks.base import Attack
from noiseprobe.measurements.measurement import Batch, Measurement, MeasurementOutputs, MeasurementRequests
from noiseprobe.measurements.queries import add_noise_and_predict
from noiseprobe.models.interfaces import Denoiser
from noiseprobe.store.codecs import Array

NOISE_WEIGHTS = {0: 0.2, 1: 0.4, -1: 0.4}  # the weight of each loss in the score, by the sign of its noise


@dataclass(frozen=True)
class AntitheticLossQuery:
    """The loss at each noise level: without noise, with seeded noise, and with the negative of that noise.

    Attributes:
        signal_fractions: The noise levels, as the signal's fraction of the variance. Unlike timesteps, they mean the
            same in every schedule.
    """

    signal_fractions: tuple[float, ...] = (0.97, 0.9, 0.8, 0.65, 0.5, 0.33, 0.18, 0.07)
    cache_name: ClassVar[str] = "AntitheticLoss"
    title: ClassVar[str] = "computing antithetic losses"
    generated_image_count: ClassVar[int] = 0

    def count_denoiser_calls(self, *, uses_cfg: bool) -> int:
        return len(NOISE_WEIGHTS) * len(self.signal_fractions)

    def __call__(self, model: Denoiser, batch: Batch) -> Tensor:
        clean_latents, text_embeddings = model.encode(batch.images.pixels), model.embed(batch.images.captions)
        losses = []
        for signal_fraction in self.signal_fractions:
            timestep = int((model.schedule.alphas - signal_fraction).abs().argmin())
            noise = batch.draw_noise(clean_latents.shape[1:], f"antithetic loss {signal_fraction}")
            for sign in NOISE_WEIGHTS:
                noised_latents, output = add_noise_and_predict(
                    model, clean_latents, text_embeddings, sign * noise, timestep
                )
                losses.append(noised_latents.compute_noise_loss(output, model.schedule.prediction_type))
        return torch.stack(losses, dim=1).view(len(clean_latents), -1, len(NOISE_WEIGHTS))


class ReferenceLossAttack(Attack):
    """Each image is in the training set of half of the references, so their mean loss lies midway between a member's
    and a non-member's. It cancels the image's difficulty, and also what the target gained by adapting to the domain.
    """

    exposure = "weights"

    def get_measurements(self) -> MeasurementRequests:
        query = AntitheticLossQuery()
        return {"target": Measurement(query, "target", "random")} | {
            f"reference {index}": Measurement(query, "reference", "random", model_index=index)
            for index in range(self.spec.reference_models)
        }

    def compute_scores(self, outputs: MeasurementOutputs) -> Array:
        return np.asarray(-self.compute_control_scores(outputs) - _compute_mean_log_loss(outputs["target"]))

    def compute_control_scores(self, outputs: MeasurementOutputs) -> Array:
        losses = [_compute_mean_log_loss(outputs[f"reference {index}"]) for index in range(self.spec.reference_models)]
        return np.asarray(-np.mean(losses, axis=0))


def _compute_mean_log_loss(losses: Array) -> Array:
    return np.asarray(np.log(losses, dtype=np.float64).mean(axis=1) @ list(NOISE_WEIGHTS.values()))
