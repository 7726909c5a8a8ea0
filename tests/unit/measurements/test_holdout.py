"""The selection of the holdout's rows from the label-free shards."""

import numpy as np
import pyarrow as pa

from noiseprobe.data.shards import Shard
from noiseprobe.measurements import holdout
from noiseprobe.store import open_store


def test_selections_have_the_lowest_holdout_digests_once(tmp_path, monkeypatch):
    monkeypatch.setattr(holdout, "MAX_UTILITY_IMAGES", 3)
    store = open_store(str(tmp_path))
    shards = [
        store.put(Shard(list(digests), list(digests.upper()), np.arange(3, dtype=np.uint8).reshape(3, 1, 1, 1)).pack())
        for digests in ("aeg", "bcd", "fhi")
    ]
    holdout_rows = {"digest": list("bddegh"), "shard": [1, 1, 1, 0, 0, 2], "group": ["holdout"] * 6}
    other_rows = {"digest": list("ac"), "shard": [0, 1], "group": ["member", "candidate"]}
    manifest = pa.concat_tables([pa.table(holdout_rows), pa.table(other_rows)])
    sizes = holdout.store_holdout_shards(store, manifest, shards)
    selections = [holdout.read_holdout_shard(store, ref) for ref in sizes]
    assert list(sizes.values()) == [1, 2]
    assert [(shard.captions, shard.pixels.ravel().tolist()) for shard in selections] == [
        (["E"], [1]),
        (["B", "D"], [0, 2]),
    ]
