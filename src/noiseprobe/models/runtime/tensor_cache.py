"""A size-limited cache of latents and text embeddings in device memory."""

from collections.abc import Callable, Hashable, Mapping

from torch import Tensor

MAX_CACHE_BYTES = 2**30


class TensorCache:
    """Stops adding entries once it is full. Queries scan the images cyclically, so an LRU cache would never hit."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, Mapping[str, Tensor]] = {}
        self._byte_count = 0

    def get_or_compute(self, key: Hashable, compute: Callable[[], Mapping[str, Tensor]]) -> Mapping[str, Tensor]:
        if (tensors := self._entries.get(key)) is None:
            tensors = compute()
            if self._byte_count < MAX_CACHE_BYTES:
                self._entries[key] = tensors
                self._byte_count += sum(tensor.nbytes for tensor in tensors.values())
        return tensors
