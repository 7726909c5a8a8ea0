"""Batches for reference models or replicas. They depend only on the seed and the step, so training can resume."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from noiseprobe.config.sizes import Size
from noiseprobe.data.entries import Spool, SpooledBytes
from noiseprobe.data.preprocessing import Pixels
from noiseprobe.data.shards import Shard
from noiseprobe.training.defenses.base import Defense, TrainingStage
from noiseprobe.training.losses import TrainingBatch


class Sample(NamedTuple):
    """One training image, and the index of the model that is trained on it."""

    model_index: int
    caption: str
    size: Size
    spooled_pixels: SpooledBytes

    def read_pixels(self) -> Pixels:
        return np.frombuffer(self.spooled_pixels.read(), np.uint8).reshape(self.size.height, self.size.width, 3)


def spool_samples(shards: Iterable[Shard], training_sets: Sequence[Sequence[str]]) -> list[Sample]:
    """Return the images of each of `training_sets` in digest order, with their pixels in a temporary file."""
    digests, spool = set[str]().union(*training_sets), Spool()
    images = {
        digest: (caption, shard.size, spool.add(pixels.tobytes()))
        for shard in shards
        for digest, caption, pixels in zip(shard.digests, shard.captions, shard.pixels, strict=True)
        if digest in digests
    }
    pairs = sorted((digest, index) for index, training_set in enumerate(training_sets) for digest in training_set)
    return [Sample(index, *images[digest]) for digest, index in pairs]


class BatchSchedule:
    """Shuffles `samples` in each epoch, and divides them into batches of one image size.

    Attributes:
        step_count: The number of batches in `epochs` epochs.
    """

    def __init__(self, samples: Sequence[Sample], batch_size: int, epochs: float, seed: int) -> None:
        self._samples, self._batch_size, self._seed = samples, batch_size, seed
        self._rows_by_size: dict[Size, list[int]] = defaultdict(list)
        for row, sample in enumerate(samples):
            self._rows_by_size[sample.size].append(row)
        self._get_epoch = lru_cache(1)(self._draw_epoch)
        self._steps_per_epoch = len(self._get_epoch(0))
        self.step_count = max(1, round(epochs * self._steps_per_epoch))

    def get_samples(self, step: int) -> list[Sample]:
        return [self._samples[index] for index in self._get_indices(step)]

    def iter_batches(
        self, defenses: Sequence[Defense], stage: TrainingStage, first_step: int
    ) -> Iterator[TrainingBatch]:
        """Yield each batch of `stage`, with augmented pixels."""
        schedule, sample_indices = self, stage.entry_indices or range(len(self._samples))
        if stage.entry_indices:
            schedule = BatchSchedule(
                [self._samples[index] for index in sample_indices], self._batch_size, 1, self._seed
            )
        for step in range(first_step, stage.step_count):
            indices = [sample_indices[index] for index in schedule._get_indices(step)]
            samples = [self._samples[index] for index in indices]
            images = [sample.read_pixels() for sample in samples]
            for defense in defenses:
                images = [defense.augment(image, step * self._batch_size + row) for row, image in enumerate(images)]
            yield TrainingBatch(step, np.stack(images), [sample.caption for sample in samples], indices)

    def _get_indices(self, step: int) -> list[int]:
        epoch, batch_index = divmod(step, self._steps_per_epoch)
        return self._get_epoch(epoch)[batch_index]

    def _draw_epoch(self, epoch: int) -> list[list[int]]:
        rng = np.random.default_rng([self._seed, epoch])
        batches = [
            batch.tolist()
            for rows in self._rows_by_size.values()
            for batch in np.array_split(rng.permutation(rows), math.ceil(len(rows) / self._batch_size))
        ]
        return [batches[index] for index in rng.permutation(len(batches))]


class ReplicaSchedule(BatchSchedule):
    """Gives each of `model_count` models an equal part of every batch, as if it were trained alone.

    An epoch is a pass over the models' mean number of images. With several sizes, each step draws one of them.
    """

    def __init__(self, samples: Sequence[Sample], batch_size: int, epochs: float, seed: int, model_count: int) -> None:
        super().__init__(samples, batch_size, epochs, seed)
        self._model_count = model_count
        self.step_count = max(1, round(epochs * len(samples) / batch_size))
        self._rows_by_stream: dict[tuple[Size, int], list[int]] = defaultdict(list)
        for row, sample in enumerate(samples):
            self._rows_by_stream[sample.size, sample.model_index].append(row)
        self._get_permutation = lru_cache(2 * len(self._rows_by_stream))(self._draw_permutation)

    def _get_indices(self, step: int) -> list[int]:
        size = self._samples[int(np.random.default_rng([self._seed, step]).integers(len(self._samples)))].size
        model_batch_size, indices = self._batch_size // self._model_count, []
        for model_index in range(self._model_count):
            if row_count := len(self._rows_by_stream.get((size, model_index), ())):
                for position in range(step * model_batch_size, (step + 1) * model_batch_size):
                    epoch, offset = divmod(position, row_count)
                    indices.append(self._get_permutation(size, model_index, epoch)[offset])
        return indices

    def _draw_permutation(self, size: Size, model_index: int, epoch: int) -> list[int]:
        rng = np.random.default_rng([self._seed, model_index, epoch])
        return list(rng.permutation(self._rows_by_stream[size, model_index]))
