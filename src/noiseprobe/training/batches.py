"""Training batches, which depend only on the seed and the step, so that a resumed run gets the same ones."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import count

import numpy as np
from numpy.typing import NDArray

from noiseprobe.data.entries import ImageEntry
from noiseprobe.data.pixels import open_image
from noiseprobe.data.preprocessing import ImagePreprocessor, Pixels
from noiseprobe.training.config import TrainingConfig
from noiseprobe.training.defenses.base import Defense, TrainingStage
from noiseprobe.training.losses import TrainingBatch

MAX_PIXEL_CACHE_BYTES = 2**30
SHUFFLE_STREAM = 0


def iter_batches(
    entries: Sequence[ImageEntry],
    preprocessor: ImagePreprocessor,
    config: TrainingConfig,
    defenses: Sequence[Defense],
    process_index: int,
    stage: TrainingStage,
    first_step: int = 0,
) -> Iterator[TrainingBatch]:
    """Yield the batches of one process in `stage`, and prefetch the next batch in threads."""
    pixel_cache: dict[int, Pixels] = {}
    stage_indices = np.asarray(range(len(entries)) if stage.entry_indices is None else stage.entry_indices)
    width, height = preprocessor.sizes[0].width, preprocessor.sizes[0].height

    @lru_cache(2)
    def get_permutation(epoch: int) -> NDArray[np.int64]:
        return np.random.default_rng([config.seed, SHUFFLE_STREAM, epoch]).permutation(stage_indices)

    def select_entries(step: int, first_index: int) -> Sequence[int]:
        for defense in defenses:
            if (entry_indices := defense.select_batch(step)) is not None:
                return entry_indices
        positions = (divmod(first_index + row, len(stage_indices)) for row in range(config.batch_size))
        return [int(get_permutation(epoch)[offset]) for epoch, offset in positions]

    def load_sample(entry_index: int, sample_index: int) -> Pixels:
        entry = entries[entry_index]
        if (pixels := pixel_cache.get(entry_index)) is None:
            image = open_image(entry, apply_exif_rotation=preprocessor.applies_exif_rotation)
            crop_positions = (defense.get_crop_position(sample_index) for defense in defenses)
            crop_position = next((position for position in crop_positions if position is not None), None)
            pixels = preprocessor(image, crop_position)
            has_single_crop = crop_position is None or image.width * len(pixels) == image.height * pixels.shape[1]
            if has_single_crop and len(pixel_cache) * pixels.nbytes < MAX_PIXEL_CACHE_BYTES:
                pixel_cache[entry_index] = pixels
        for defense in defenses:
            pixels = defense.augment(pixels, sample_index)
        return pixels

    with ThreadPoolExecutor() as pool:

        def submit_batch(step: int) -> tuple[Sequence[int], Iterator[Pixels]]:
            first_index = (step * config.processes + process_index) * config.batch_size
            entry_indices = select_entries(step, first_index)
            return entry_indices, pool.map(load_sample, entry_indices, count(first_index))

        next_batch = submit_batch(first_step)
        for step in range(first_step, stage.step_count):
            entry_indices, images = next_batch
            pixels = np.stack(list(images)) if len(entry_indices) else np.empty((0, height, width, 3), np.uint8)
            next_batch = submit_batch(step + 1)
            yield TrainingBatch(step, pixels, [entries[index].caption for index in entry_indices], entry_indices)
