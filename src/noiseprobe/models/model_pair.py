"""The base and the target together, for a query that needs both in each step."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from noiseprobe.config.sizes import Size
from noiseprobe.models.families.base import LocalModel


class ModelPair(NamedTuple):
    base: LocalModel
    target: LocalModel

    def estimate_batch_size(self, size: Size) -> int:
        return self.target.estimate_batch_size(size)

    def register_call_hook(self, callback: Callable[[], None]) -> AbstractContextManager[Any]:
        return self.target.register_call_hook(callback)
