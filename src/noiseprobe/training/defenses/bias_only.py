"""The `bias-only` defense: too few trainable parameters to memorize much."""

from typing import Any

from torch import nn

from noiseprobe.errors import InputError
from noiseprobe.training.config import TrainingConfig
from noiseprobe.training.defenses.base import Defense, TrainingContext

LEARNING_RATE_FACTOR = 10  # relative to a fine-tune of all parameters


class BiasOnlyDefense(Defense):
    """Trains only the biases and the scales of normalization layers."""

    @classmethod
    def calibrate(cls, config: TrainingConfig, context: TrainingContext) -> tuple[TrainingConfig, dict[str, Any]]:
        if config.lora_rank:
            raise InputError("--defense bias-only: a LoRA has no biases; remove --lora-rank")
        learning_rate = context.spec.learning_rate or LEARNING_RATE_FACTOR * config.learning_rate
        return config.model_copy(update={"learning_rate": learning_rate}), {}

    def freeze_parameters(self, denoiser: nn.Module) -> None:
        if not self.config.lora_rank:  # The setting `reference` can give a rank to the reference models.
            for parameter in denoiser.parameters():
                parameter.requires_grad_(parameter.ndim == 1)
