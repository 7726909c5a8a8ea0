"""Overlapped reading, computing and writing."""

import threading

import pytest

from noiseprobe.utils.prefetch import map_with_prefetch


def test_map_with_prefetch_overlaps_stages_and_propagates_errors():
    """Sequential execution would time out at the barrier."""
    barrier = threading.Barrier(3, timeout=30)

    def create_stage(blocking_item):
        def run_stage(item, *_):
            if item == blocking_item:
                barrier.wait()
            return item

        return run_stage

    assert map_with_prefetch([1, 2, 3], create_stage(3), create_stage(2), create_stage(1)) == {1: 1, 2: 2, 3: 3}
    with pytest.raises(ZeroDivisionError):
        map_with_prefetch([1, 0], int, int, lambda item, value: 1 / value)
