"""Recovery from out-of-memory errors in batched calls."""

import pytest
import torch

from noiseprobe import NoiseprobeError
from noiseprobe.models.runtime.device import map_batches


def test_map_batches_halves_batch_size_when_out_of_memory():
    def select_rows(rows, max_batch_size):
        if rows.stop - rows.start > max_batch_size:
            raise torch.OutOfMemoryError
        return list(range(20))[rows]

    outputs = list(map_batches(lambda rows: select_rows(rows, 5), 12, 16))
    assert outputs == [[0, 1, 2], [3, 4, 5], [6, 7, 8], [9, 10, 11]]
    with pytest.raises(NoiseprobeError, match="out of memory with a single image"):
        list(map_batches(lambda rows: select_rows(rows, 0), 12, 16))
