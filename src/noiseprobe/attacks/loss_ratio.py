"""The loss-ratio attack: the ratio of the base's denoising loss to the target's."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from noiseprobe.attacks.base import Attack
from noiseprobe.config.types import ROLES
from noiseprobe.measurements.measurement import Batch, Measurement, MeasurementOutputs, MeasurementRequests
from noiseprobe.measurements.queries import LossQuery
from noiseprobe.store.codecs import Array


@dataclass(frozen=True)
class NoiselessLossQuery(LossQuery):
    """The loss with zero noise. Any noise that the model predicts is then image detail that it does not expect."""

    cache_name: ClassVar[str] = "FadedLoss"
    title: ClassVar[str] = "computing noiseless losses"

    def get_noise(self, batch: Batch, clean_latents: Tensor, timestep_index: int) -> Tensor:
        return torch.zeros_like(clean_latents)


class LossRatioAttack(Attack):
    """Fine-tuning lowers the loss of members most. Dividing by the base's loss cancels each image's difficulty."""

    exposure = "weights"

    def get_measurements(self) -> MeasurementRequests:
        timesteps = self.spec.loss_timesteps
        requests = {str(role): Measurement(LossQuery(timesteps), role, "random") for role in ROLES}
        return requests | {f"{role} noiseless": Measurement(NoiselessLossQuery(timesteps), role) for role in ROLES}

    def compute_scores(self, outputs: MeasurementOutputs) -> Array:
        return _compute_mean_log_loss(outputs, "base") - _compute_mean_log_loss(outputs, "target")

    def compute_control_scores(self, outputs: MeasurementOutputs) -> Array:
        return -_compute_mean_log_loss(outputs, "base")


def _compute_mean_log_loss(outputs: MeasurementOutputs, role: str) -> Array:
    losses = np.hstack([outputs[role], outputs[f"{role} noiseless"]])
    return np.asarray(np.log(losses, dtype=np.float64).mean(axis=1))
