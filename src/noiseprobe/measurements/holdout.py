"""The holdout's rows of the image shards, which are label-free and mix all sets. Only utility is measured on them."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noiseprobe.data.shards import Shard
from noiseprobe.schemas.record import Record
from noiseprobe.store import Ref, Store

MAX_UTILITY_IMAGES = 2000  # of the holdout, and of each model's samples


class ShardSelection(Record):
    """Some images of a shard. Its reference stands for them in cache keys, so their pixels are stored only once."""

    shard: Ref
    digests: list[str]  # sorted, as in the shard


def store_holdout_shards(store: Store, manifest: pa.Table, shards: Sequence[Ref]) -> dict[Ref, int]:
    """Store a selection for each of `shards` that has holdout images, and return the size of each.

    The lowest digests are selected, which are a random sample.
    """
    holdout = manifest.filter(pc.field("group") == "holdout")
    shard_indices = dict(zip(holdout["digest"].to_pylist(), holdout["shard"].to_pylist(), strict=True))
    digests_by_shard: dict[int, list[str]] = {}
    for digest in sorted(shard_indices)[:MAX_UTILITY_IMAGES]:
        digests_by_shard.setdefault(shard_indices[digest], []).append(digest)
    return {
        store.put_record(ShardSelection(shard=shards[index], digests=digests)): len(digests)
        for index, digests in sorted(digests_by_shard.items())
    }


def read_holdout_shard(store: Store, ref: Ref) -> Shard:
    selection = store.get_record(ref, ShardSelection)
    shard = Shard.unpack(store.get(selection.shard))
    rows = np.searchsorted(shard.digests, selection.digests)
    return Shard(selection.digests, [shard.captions[row] for row in rows], shard.pixels[rows])
