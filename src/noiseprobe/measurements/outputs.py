"""Reading stored model outputs, one shard at a time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from noiseprobe.data.shards import Shard
from noiseprobe.measurements.measurement import Measurement, MeasurementOutputs, MeasurementRequests
from noiseprobe.schemas.record import Record
from noiseprobe.store import Ref, Store
from noiseprobe.store.codecs import Array, unpack_arrays


class MeasurementRecord(Record):
    """The outputs that one run of `invert` or `generate` stored, for some or all of the shards."""

    step: str
    # By measurement id, then by shard. The alias is the stored field name.
    outputs: dict[str, dict[Ref, Ref]] = Field(validation_alias="answers", serialization_alias="answers")
    computed: int  # the number of shard outputs that were computed
    reused: int  # the number of shard outputs that were already in the store
    device: str
    precision: str


@dataclass(frozen=True)
class ShardOutputs:
    """One shard's images, with each measurement's output and a mask of the rows in which it is finite."""

    shard: Shard
    values: dict[Measurement, Array]
    finite: dict[Measurement, Array]

    def select_outputs(self, requests: MeasurementRequests) -> MeasurementOutputs:
        """Return the output of each request by name, and the input images as `"original"`."""
        outputs = {name: self.values[measurement] for name, measurement in requests.items()}
        return outputs | {"original": self.shard.pixels}

    def get_finite_mask(self, measurements: Iterable[Measurement]) -> Array:
        """Return a mask of the images for which the outputs of all `measurements` are finite."""
        masks = [self.finite[measurement] for measurement in measurements]
        return np.asarray(np.all([np.ones(len(self.shard), bool), *masks], axis=0))


def read_shard_outputs(
    store: Store, records: Sequence[MeasurementRecord], measurements: Iterable[Measurement], shards: Iterable[Ref]
) -> Iterator[ShardOutputs]:
    """Yield the outputs of `measurements` for each shard. Skip a shard that lacks an output, or a row of one."""
    output_refs = {measurement: merge_output_refs(records, measurement) for measurement in measurements}
    for shard_ref in shards:
        if not all(shard_ref in refs for refs in output_refs.values()):
            continue
        shard = Shard.unpack(store.get(shard_ref))
        values, finite_masks = {}, {}
        for measurement, refs in output_refs.items():
            arrays = unpack_arrays(store.get(refs[shard_ref]))
            values[measurement], finite_masks[measurement] = arrays["values"], arrays["finite"]
        if all(len(output) == len(shard) for output in values.values()):
            yield ShardOutputs(shard, values, finite_masks)


def merge_output_refs(records: Iterable[MeasurementRecord], measurement: Measurement) -> dict[Ref, Ref]:
    """Return the output of `measurement` by shard, from all `records`."""
    return {shard: ref for record in records for shard, ref in record.outputs.get(measurement.id, {}).items()}
