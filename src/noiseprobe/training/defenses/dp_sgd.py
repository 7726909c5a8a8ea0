"""The `dp-sgd` defense: Poisson sampling, one clipped gradient for each privacy unit, and Gaussian noise."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor

from noiseprobe.config import defaults
from noiseprobe.config.spec import FinetuneSpec
from noiseprobe.data.array_types import IntArray
from noiseprobe.data.duplicates.near_duplicates import join_units
from noiseprobe.data.entries import ImageEntry
from noiseprobe.errors import InputError
from noiseprobe.models.families.base import LocalModel
from noiseprobe.schemas.privacy import PrivacyConfig
from noiseprobe.training.config import TrainingConfig
from noiseprobe.training.defenses.base import Defense, TrainingContext
from noiseprobe.training.losses import LossTotals, TrainingBatch
from noiseprobe.training.privacy.accounting import compute_noise_multiplier, get_default_delta
from noiseprobe.training.privacy.clipping import GradientClipper
from noiseprobe.training.privacy.randomness import draw_gaussian_noise, draw_poisson_sample
from noiseprobe.training.weights import Weights
from noiseprobe.utils.progress import log_message

# Nearly every gradient is longer, so clipping normalizes it, and Adam is invariant to the common scale.
CLIPPING_NORM = 1e-3
DEFAULT_SAMPLE_RATE = 0.25
MAX_DEFAULT_BATCH_SIZE = 512
# Noise moves each weight by about learning_rate * sqrt(steps) under Adam. The default learning rate fixes that product.
LORA_NOISE_DISTANCE = 0.04
FULL_NOISE_DISTANCE = 0.002


class DpSgdDefense(Defense):
    """DP-SGD (Abadi et al. 2016) with several noise draws for each image (Dockhorn et al. 2023).

    It has no state: its random values come from the operating system, and every step has the same privacy cost.
    """

    @classmethod
    def check_runtime(cls, process_count: int, precision: str) -> None:
        """Raise an InputError for a process count or a precision that the guarantee would not survive."""
        if process_count > 1:
            raise InputError(f"--defense dp-sgd trains in one process, not {process_count}; remove --processes")
        if precision == "fp16":
            raise InputError(
                "--defense dp-sgd does not support fp16, whose loss scaling skips steps depending on the images; "
                "set --precision to bf16 or fp32"
            )

    @classmethod
    def calibrate(cls, config: TrainingConfig, context: TrainingContext) -> tuple[TrainingConfig, dict[str, Any]]:
        """Resolve the settings from the user's values and the number of units. No image affects them."""
        spec = context.spec
        cls.check_runtime(context.accelerator.num_processes, context.accelerator.mixed_precision)
        labels = label_privacy_units(context.entries)
        unit_count = int(labels.max()) + 1
        batch_size = spec.batch_size or min(math.ceil(DEFAULT_SAMPLE_RATE * unit_count), MAX_DEFAULT_BATCH_SIZE)
        batch_size = min(batch_size, unit_count)
        step_count = spec.steps or math.ceil(spec.epochs * unit_count / batch_size)
        delta, sample_rate = _resolve_delta(spec, unit_count), batch_size / unit_count
        epsilon = spec.epsilon or defaults.EPSILON
        privacy = PrivacyConfig(
            epsilon=epsilon,
            delta=delta,
            unit="group" if spec.group_by else "image",
            noise_multiplier=compute_noise_multiplier(epsilon, delta, sample_rate, step_count),
            sample_rate=sample_rate,
            noise_draws=spec.noise_draws,
            clipping_norm=CLIPPING_NORM,
        )
        _log_guarantee(privacy, labels, context)
        noise_distance = LORA_NOISE_DISTANCE if config.lora_rank else FULL_NOISE_DISTANCE
        learning_rate = spec.learning_rate or float(f"{noise_distance / math.sqrt(step_count):.2g}")
        settings = {"batch_size": batch_size, "steps": step_count, "learning_rate": learning_rate, "privacy": privacy}
        return config.model_copy(update=settings), {}

    def load_data(self, context: TrainingContext) -> None:
        self._context = context

    def start_training(self, model: LocalModel, parameters: Weights) -> None:
        context = self._context
        assert self.config.privacy
        self._privacy, self._parameters = self.config.privacy, parameters
        self._labels = label_privacy_units(context.entries)
        self._unit_entries = np.split(np.argsort(self._labels), np.cumsum(np.bincount(self._labels))[:-1])
        self._clipper = GradientClipper(
            model,
            parameters,
            context.accelerator,
            self._privacy.clipping_norm,
            self._privacy.noise_draws,
            model.estimate_batch_size(context.preprocessor.sizes[0]),
        )

    def select_batch(self, step: int) -> Sequence[int]:
        units = draw_poisson_sample(len(self._unit_entries), self._privacy.sample_rate)
        return [int(entry_index) for unit in units for entry_index in self._unit_entries[unit]]

    def compute_gradients(self, batch: TrainingBatch) -> Tensor:
        """Set the noisy gradients, also for an empty batch. The loss has no noise, so the totals do not contain it."""
        labels = self._labels[list(batch.entry_indices)]
        units = [list(indices) for _, indices in groupby(range(len(labels)), key=labels.__getitem__)]
        sums, finite_count = self._clipper.sum_gradients(batch, units)
        noise_scale = self._privacy.noise_multiplier * self._privacy.clipping_norm
        for parameter, gradient in zip(self._parameters, sums, strict=True):
            gradient.add_(draw_gaussian_noise(gradient.shape, gradient.device), alpha=noise_scale)
            parameter.grad = gradient.div_(self.config.batch_size)
        has_diverged = bool(units) and not finite_count
        totals = LossTotals(loss_sum=math.nan if has_diverged else 0.0, unmasked_count=0.0, sample_count=0.0)
        return torch.tensor(totals, device=finite_count.device)

    def get_metrics(self, totals: LossTotals) -> dict[str, float]:
        return {"privacy/epsilon": self._privacy.epsilon, "privacy/delta": self._privacy.delta}


def label_privacy_units(entries: Sequence[ImageEntry]) -> IntArray:
    """Return each image's unit, numbered from 0: its declared group, or else the image itself.

    Near-duplicates are not joined, because one added image could then merge two other units.
    """
    return join_units(np.arange(len(entries)), [entry.unit for entry in entries])


def _resolve_delta(spec: FinetuneSpec, unit_count: int) -> float:
    if spec.delta and spec.delta * unit_count >= 1:
        raise InputError(
            f"--delta {spec.delta:g}: must be below 1/{unit_count:,}, the inverse of the number of privacy units, "
            "or the guarantee would allow publishing one of them"
        )
    return spec.delta or get_default_delta(unit_count)


def _log_guarantee(privacy: PrivacyConfig, labels: IntArray, context: TrainingContext) -> None:
    """Tell the user what the guarantee covers. The counts depend on the images, so they stay out of the record."""
    log_message(
        f"dp-sgd: epsilon {privacy.epsilon:g} and delta {privacy.delta:g} for each {privacy.unit}, "
        f"with a noise multiplier of {privacy.noise_multiplier:.3g}"
    )
    _, first_indices = np.unique(labels, return_index=True)
    unit_counts = np.bincount(context.units[first_indices])
    if (largest_count := unit_counts.max()) > 1:
        log_message(
            f"warning: {unit_counts[unit_counts > 1].sum():,} {privacy.unit}s are linked by near-duplicates, up to "
            f"{largest_count:,} in one set. The guarantee is for one {privacy.unit}: content that is in "
            f"{largest_count:,} of them has an epsilon of up to {largest_count * privacy.epsilon:g} and a larger "
            "delta. Remove the near-duplicates, or put them in one group with --group-by"
        )
    if context.validation_entries:
        log_message("warning: the guarantee does not cover the --validation images, which select the saved step")
