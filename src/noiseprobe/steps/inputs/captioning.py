"""Generated captions, cached in the store."""

import json
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from noiseprobe.config.spec import AuditSpec
from noiseprobe.data.preprocessing import Pixels
from noiseprobe.models.formats.model_files import hash_model_directory
from noiseprobe.models.resolver import ModelResolver
from noiseprobe.models.runtime.device import DeviceConfig
from noiseprobe.store import Store
from noiseprobe.utils.hashing import hash_values
from noiseprobe.utils.progress import track_progress
from noiseprobe.versions import get_library_versions

if TYPE_CHECKING:
    from noiseprobe.models.captioner import Captioner

STEP_VERSION = 1  # part of the cache key: raise it when the generated captions change
CHUNK_SIZE = 32  # images in one cache entry


class CachedCaptioner:
    """A `CaptionFunction` that loads its model only on a cache miss."""

    def __init__(self, spec: AuditSpec, name: str, store: Store, resolver: ModelResolver) -> None:
        self._store, self._directory = store, resolver.fetch_files(name, ()).path
        self._device_config = DeviceConfig.select(spec.device, spec.precision)
        self.digest = hash_model_directory(self._directory)

    def __call__(self, pixel_readers: Mapping[str, Callable[[], Pixels]]) -> dict[str, str]:
        digests, captions = sorted(pixel_readers), []
        device_config = self._device_config
        numerics = device_config.device.type, device_config.precision, get_library_versions("torch", "transformers")
        with track_progress("captioning", len(digests)) as advance:
            for offset in range(0, len(digests), CHUNK_SIZE):
                chunk = digests[offset : offset + CHUNK_SIZE]
                key = hash_values("captions", STEP_VERSION, self.digest, chunk, numerics)
                if not (ref := self._store.find_ref(key)):
                    generated = self._model([pixel_readers[digest]() for digest in chunk])
                    ref = self._store.put_if_absent(key, json.dumps(generated).encode())
                captions += json.loads(self._store.get(ref))
                advance(len(chunk))
        return dict(zip(digests, captions, strict=True))

    @cached_property
    def _model(self) -> "Captioner":
        from noiseprobe.models.captioner import Captioner

        return Captioner(self._directory, self._device_config)
