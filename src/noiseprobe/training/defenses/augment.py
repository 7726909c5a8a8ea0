"""The `augment` defense: a random crop and a random horizontal flip."""

import numpy as np

from noiseprobe.data.preprocessing import Pixels
from noiseprobe.training.defenses.base import Defense

RANDOM_STREAM = 1  # `batches.SHUFFLE_STREAM` is 0.
FLIP_PROBABILITY = 0.5


class AugmentDefense(Defense):
    """Applies the augmentation of diffusers' training scripts, seeded by the sample index."""

    def get_crop_position(self, sample_index: int) -> float:
        crop_position, _ = self._draw_uniform_pair(sample_index)
        return crop_position

    def augment(self, pixels: Pixels, sample_index: int) -> Pixels:
        _, flip_draw = self._draw_uniform_pair(sample_index)
        return pixels[:, ::-1] if flip_draw < FLIP_PROBABILITY else pixels

    def _draw_uniform_pair(self, sample_index: int) -> list[float]:
        return list(np.random.default_rng([self.config.seed, RANDOM_STREAM, sample_index]).random(2))
