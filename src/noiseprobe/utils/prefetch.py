"""Overlapping of I/O with computation, so that the GPU does not wait for the network."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import TypeVar

from noiseprobe.utils.thread_pool import DaemonThreadPool

ItemT = TypeVar("ItemT")
InputT = TypeVar("InputT")
OutputT = TypeVar("OutputT")
ResultT = TypeVar("ResultT")


def map_with_prefetch(
    items: Sequence[ItemT],
    load: Callable[[ItemT], InputT],
    compute: Callable[[InputT], OutputT],
    save: Callable[[ItemT, OutputT], ResultT],
) -> dict[ItemT, ResultT]:
    """Return `save(item, compute(load(item)))` for each item.

    While the calling thread computes one item, background threads load the next and save the previous one. Only these
    three are in memory.
    """
    save_futures: list[Future[ResultT]] = []
    with DaemonThreadPool(2) as pool:
        load_futures = [pool.submit(load, item) for item in items[:1]]
        for next_index, item in enumerate(items, start=1):
            inputs = load_futures.pop().result()
            load_futures = [pool.submit(load, next_item) for next_item in items[next_index : next_index + 1]]
            outputs = compute(inputs)
            if save_futures:
                save_futures[-1].result()
            save_futures.append(pool.submit(save, item, outputs))
    return {item: future.result() for item, future in zip(items, save_futures, strict=True)}
