"""`--ema`: a moving average of the weights, which removes the optimizer's noise."""

from collections.abc import Mapping

import torch
from torch import Tensor

from noiseprobe.models.families.base import LocalModel
from noiseprobe.training.defenses.base import Defense, TrainingStage
from noiseprobe.training.weights import Weights, clone_weights, pack_weights, unpack_weights

EXPONENT = 4


class MovingAverage(Defense):
    """Weights step t in proportion to t ** EXPONENT (Karras et al. 2024), so one setting suits any training length."""

    def start_training(self, model: LocalModel, parameters: Weights) -> None:
        self._average = clone_weights(parameters)

    @torch.no_grad()
    def after_step(self, stage: TrainingStage, completed_steps: int, weights: Weights) -> None:
        decay = (1 - 1 / completed_steps) ** (EXPONENT + 1)  # 0 at a stage's first step
        torch._foreach_lerp_(self._average, list(weights), 1 - decay)

    def select_weights(self, weights: Weights) -> Weights:
        return self._average

    def state_dict(self) -> dict[str, Tensor]:
        return pack_weights("average", self._average)

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self._average = unpack_weights("average", state, self._average)
