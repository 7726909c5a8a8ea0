"""`--validation`: early stopping on images that are not trained on."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from accelerate.utils import broadcast_object_list
from torch import Tensor

from noiseprobe.data.pixels import read_images
from noiseprobe.errors import DivergenceError, InputError
from noiseprobe.models.families.base import LocalModel
from noiseprobe.training.config import TrainingConfig, get_default_batch_size
from noiseprobe.training.defenses.base import Defense, TrainingContext, TrainingStage
from noiseprobe.training.losses import LossTotals, TrainingBatch, draw_denoiser_inputs, run_forward_pass
from noiseprobe.training.weights import Weights, clone_weights, copy_weights, pack_weights, unpack_weights, use_weights
from noiseprobe.utils.hashing import derive_seed

SAMPLE_COUNT = 512  # denoiser calls in one evaluation
FIRST_EVALUATION_STEP = 16
EVALUATIONS_PER_DOUBLING = 2  # of the step count
MAX_STEP_RATIO = 2  # Training ends at this multiple of the best step.


class EarlyStopping(Defense):
    """Returns the weights with the lowest validation loss, which is evaluated at geometrically growing step counts."""

    _best_loss: float

    @classmethod
    def calibrate(cls, config: TrainingConfig, context: TrainingContext) -> tuple[TrainingConfig, dict[str, Any]]:
        training_units, validation_units = np.split(context.units, [len(context.entries)])
        if overlap_count := np.isin(validation_units, training_units).sum():
            raise InputError(
                f"--validation: {overlap_count:,} of its {len(validation_units):,} images have a near-duplicate or "
                "their group in --data, so their loss would hide overfitting. Reserve them with `noiseprobe split`"
            )
        return config, {}

    def load_data(self, context: TrainingContext) -> None:
        self._accelerator = context.accelerator
        # The expected batch of dp-sgd can be much larger than what fits in memory.
        self._batch_size = min(self.config.batch_size, get_default_batch_size(context.preprocessor.sizes[0]))
        entries, preprocessor = context.validation_entries[:SAMPLE_COUNT], context.preprocessor
        self._captions = [entry.caption for entry in entries]
        self._images = list(
            read_images(
                entries, lambda _, image: preprocessor(image), apply_exif_rotation=preprocessor.applies_exif_rotation
            )
        )

    def start_training(self, model: LocalModel, parameters: Weights) -> None:
        self._model, self._parameters, self._best_weights = model, parameters, clone_weights(parameters)
        self._reset_losses()

    def after_stage(self) -> None:
        self._reset_losses()

    def after_step(self, stage: TrainingStage, completed_steps: int, weights: Weights) -> None:
        if completed_steps != stage.step_count and not is_evaluation_step(completed_steps):
            return
        with use_weights(self._parameters, weights):
            local_loss = self._compute_loss()
        # Devices can round differently, so all processes use the main process's value.
        self._last_loss, self._last_step = broadcast_object_list([local_loss])[0], completed_steps
        if not math.isfinite(self._last_loss):
            raise DivergenceError(f"the loss became NaN or infinite by step {completed_steps}; lower --learning-rate")
        if self._last_loss < self._best_loss:
            self._best_loss, self._best_step = self._last_loss, completed_steps
            copy_weights(self._best_weights, weights)

    def select_weights(self, weights: Weights) -> Weights:
        return self._best_weights if self._best_step else weights

    def is_finished(self, completed_steps: int) -> bool:
        return self._last_step >= MAX_STEP_RATIO * self._best_step - 1 > 0  # The steps are rounded.

    def get_metrics(self, totals: LossTotals) -> dict[str, float]:
        return {"validation/loss": self._last_loss} if self._last_step else {}

    def get_record_fields(self) -> dict[str, Any]:
        return {"best_step": self._best_step}

    def state_dict(self) -> dict[str, Tensor]:
        return pack_weights("best", self._best_weights) | {
            "losses": torch.tensor([self._best_loss, self._last_loss], dtype=torch.float64),
            "steps": torch.tensor([self._best_step, self._last_step]),
        }

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self._best_weights = unpack_weights("best", state, self._parameters)
        self._best_loss, self._last_loss = state["losses"].tolist()
        self._best_step, self._last_step = state["steps"].tolist()

    def _reset_losses(self) -> None:
        self._best_loss = self._last_loss = math.inf
        self._best_step = self._last_step = 0

    @torch.no_grad()
    def _compute_loss(self) -> float:
        """Return the mean loss of SAMPLE_COUNT samples, whose noise and timesteps are the same in every call."""
        losses, batch_size = [], self._batch_size
        self._model.denoiser.eval()
        for offset in range(0, SAMPLE_COUNT, batch_size):
            rows = [row % len(self._images) for row in range(offset, offset + batch_size)]
            pixels, captions = np.stack([self._images[row] for row in rows]), [self._captions[row] for row in rows]
            with self._accelerator.autocast():
                seed = derive_seed(self.config.seed, "validation", offset)
                inputs = draw_denoiser_inputs(self._model, TrainingBatch(0, pixels, captions, rows), seed)
                losses.append(run_forward_pass(self._model, inputs).losses)
        self._model.denoiser.train()
        return float(torch.cat(losses).mean())


def is_evaluation_step(completed_steps: int) -> bool:
    exponent = round(EVALUATIONS_PER_DOUBLING * math.log2(completed_steps)) / EVALUATIONS_PER_DOUBLING
    return completed_steps >= FIRST_EVALUATION_STEP and completed_steps == round(2**exponent)
