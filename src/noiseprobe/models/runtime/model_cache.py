"""The cache of the models that one process has loaded."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from noiseprobe.models.families.base import LocalModel
from noiseprobe.models.model_ref import ModelRef
from noiseprobe.models.resolver import ModelResolver
from noiseprobe.models.runtime.device import DeviceConfig
from noiseprobe.models.runtime.loading import load_model
from noiseprobe.models.runtime.sharing import share_networks
from noiseprobe.store.downloads import DownloadCache


class ModelCache:
    """Loads each model once, by digest. A large model evicts all others."""

    def __init__(self, resolver: ModelResolver) -> None:
        self.resolver = resolver
        self._models: dict[str, LocalModel] = {}

    def get_or_load(self, ref: ModelRef, device_config: DeviceConfig) -> LocalModel:
        if ref.digest not in self._models:
            local_ref = self.resolver.resolve_local_paths(ref)
            shared_networks = share_networks(local_ref, device_config, self._models.values())
            if ref.family_info.is_large:
                self.evict_models()
            self._models[ref.digest] = load_model(local_ref, device_config, shared_networks)
        return self._models[ref.digest]

    def evict_models(self, keep: ModelRef | None = None) -> None:
        """Release every model except `keep`."""
        digests = self._models.keys() - {keep and keep.digest}
        # A compiled model is part of a reference cycle. A collection takes longer than a small CPU model's queries.
        needs_collection = any(
            model.ref.family_info.is_large or model.device_config.device.type == "cuda"
            for model in map(self._models.__getitem__, digests)
        )
        for digest in digests:
            del self._models[digest]
        if needs_collection:
            gc.collect()


@contextmanager
def open_model_cache() -> Iterator[ModelCache]:
    """Yield a cache with its own resolver, whose downloads are deleted on exit."""
    with DownloadCache() as downloads:
        yield ModelCache(ModelResolver(downloads))
