"""Shards of pixels and captions. A shard has one image size, is sorted by digest, and has no labels or file names."""

import json
import math
from dataclasses import dataclass

import numpy as np

from noiseprobe.config.sizes import Size
from noiseprobe.data.preprocessing import Pixels
from noiseprobe.store.codecs import pack_arrays, unpack_arrays

MAX_SHARD_BYTES = 32 * 2**20
MAX_SHARD_IMAGES = 256  # limits the processing time of a shard of small images


@dataclass(frozen=True)
class Shard:
    digests: list[str]
    captions: list[str]
    pixels: Pixels

    def __len__(self) -> int:
        return len(self.digests)

    def __getitem__(self, rows: slice) -> "Shard":
        return Shard(self.digests[rows], self.captions[rows], self.pixels[rows])

    @property
    def size(self) -> Size:
        return Size(self.pixels.shape[2], self.pixels.shape[1])

    def pack(self) -> bytes:
        texts = json.dumps([self.digests, self.captions]).encode()
        return pack_arrays({"pixels": self.pixels, "texts": np.frombuffer(texts, dtype=np.uint8)})

    @staticmethod
    def unpack(data: bytes) -> "Shard":
        arrays = unpack_arrays(data)
        digests, captions = json.loads(arrays["texts"].tobytes())
        return Shard(digests, captions, arrays["pixels"])


def get_shard_capacity(shape: tuple[int, ...]) -> int:
    """Return the maximum number of images of `shape` in one shard."""
    return max(1, min(MAX_SHARD_IMAGES, MAX_SHARD_BYTES // math.prod(shape)))
