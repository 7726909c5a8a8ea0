"""How closely a model fits its training images, and the rule that stops replicas at the target's fit."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from noiseprobe.calibration.optimal_step import ResidualQuery, StepTerms
from noiseprobe.config.types import ROLES
from noiseprobe.data.shards import Shard
from noiseprobe.measurements.measurement import Batch, Measurement
from noiseprobe.models.families.base import LocalModel
from noiseprobe.models.model_ref import ModelRef
from noiseprobe.store.codecs import Array
from noiseprobe.training.config import TrainingConfig

FIT_QUERY = ResidualQuery()
RELATIVE_TOLERANCE, MIN_TOLERANCE = 0.25, 0.02  # of a gain
MAX_REMOVED_FRACTION = 0.99
CHECKS_PER_DOUBLING = 4  # of the step count
MIN_PROGRESS_TO_ABANDON = 0.05


@dataclass(frozen=True)
class TargetFit:
    """The outputs of `FIT_QUERY` for the base and for `target`, on the images of `shard`."""

    target: ModelRef
    shard: Shard
    base_outputs: Array
    target_outputs: Array


def get_fit_measurements(replica_count: int) -> list[Measurement]:
    """Return `FIT_QUERY` on the base, on the target, and on each replica."""
    replicas = [Measurement(FIT_QUERY, "replica", "random", model_index=index) for index in range(replica_count)]
    return [*(Measurement(FIT_QUERY, role, "random") for role in ROLES), *replicas]


def compute_gain(base_outputs: Array, model_outputs: Array) -> float:
    """Return -log(1 - a), where a is the fraction of the base's residual that the model removes, from `FIT_QUERY`.

    Without optimizer noise, this is about log(base's loss / model's loss). That noise raises the loss but leaves the
    gain unchanged, so a noisy fine-tune is not mistaken for a light one.
    """
    terms = StepTerms.from_outputs(list(base_outputs), list(model_outputs), np.arange(len(base_outputs)))
    return float(-np.log1p(-np.minimum(terms.numerators.mean(), MAX_REMOVED_FRACTION)))


def get_gain_tolerance(target_gain: float) -> float:
    return max(MIN_TOLERANCE, RELATIVE_TOLERANCE * target_gain)


def assign_fit_rows(digests: Sequence[str], training_sets: Sequence[Sequence[str]]) -> dict[int, int]:
    """Return a model for each row of `digests` that is in any of `training_sets`. The models take turns."""
    digest_sets = [set(training_set) for training_set in training_sets]
    models = ([index for index, digest_set in enumerate(digest_sets) if digest in digest_set] for digest in digests)
    return {row: indices[row % len(indices)] for row, indices in enumerate(models) if indices}


class FitMonitor:
    """Decides when a group of replicas fits its training images as closely as the target does.

    Args:
        model: The model in training.
        target_fit: The fit to reach.
        training_sets: The image digests of each replica.
        route_rows: Selects the replica for each row of the following batches.
        recipe_steps: The step count with the target's steps per image, or None if that is unknown. Training ends
            there, unless the gain then differs from the target's by more than half of the tolerance.
        config: Provides the batch size, and the step count at which training ends in any case.
        seed: The audit's seed, which determines the noise of `target_fit`.
    """

    def __init__(
        self,
        model: LocalModel,
        target_fit: TargetFit,
        training_sets: Sequence[Sequence[str]],
        route_rows: Callable[[list[int]], None],
        recipe_steps: int | None,
        config: TrainingConfig,
        seed: int,
    ) -> None:
        self._model, self._fit, self._route_rows = model, target_fit, route_rows
        self._recipe_steps, self._config, self._seed = recipe_steps, config, seed
        self._models_by_row = assign_fit_rows(target_fit.shard.digests, training_sets)

    def is_finished(self, completed_steps: int) -> bool:
        if not self._is_check_due(completed_steps):
            return False
        rows = list(self._models_by_row)
        base_outputs = self._fit.base_outputs[rows]
        required_gain = compute_gain(base_outputs, self._fit.target_outputs[rows])
        if self._recipe_steps:
            sign = 1 if completed_steps < self._recipe_steps else -1
            required_gain += sign * get_gain_tolerance(required_gain) / 2
        batch_size = self._config.batch_size
        batches = (rows[start : start + batch_size] for start in range(0, len(rows), batch_size))
        gain = compute_gain(base_outputs, np.concatenate([self._run_query(batch) for batch in batches]))
        progress = completed_steps / self._config.steps
        # A gain grows less than linearly with the steps, so this predicts that the limit will not suffice.
        is_unreachable = gain / progress < required_gain - get_gain_tolerance(required_gain)
        may_abandon = progress >= MIN_PROGRESS_TO_ABANDON and completed_steps >= (self._recipe_steps or 0)
        return (is_unreachable and may_abandon) or not gain < required_gain  # also if a gain is NaN

    def _is_check_due(self, completed_steps: int) -> bool:
        """Check at step counts that grow geometrically, one of which is `recipe_steps`."""
        if not completed_steps or not self._models_by_row:
            return False
        anchor = self._recipe_steps or 1
        exponent = round(CHECKS_PER_DOUBLING * math.log2(completed_steps / anchor))
        return completed_steps == round(anchor * 2 ** (exponent / CHECKS_PER_DOUBLING))

    @torch.no_grad()
    def _run_query(self, rows: list[int]) -> Array:
        shard = self._fit.shard
        images = Shard([shard.digests[row] for row in rows], [shard.captions[row] for row in rows], shard.pixels[rows])
        self._route_rows([self._models_by_row[row] for row in rows])
        self._model.denoiser.eval()
        outputs = FIT_QUERY(self._model, Batch(images, None, self._seed))
        self._model.denoiser.train()
        return outputs.cpu().numpy()
