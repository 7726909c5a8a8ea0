"""The part of the `score` step that searches the samples for copies."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from noiseprobe.attacks.replica import redirect_measurement
from noiseprobe.config.spec import AuditSpec
from noiseprobe.controls.extraction import check_planted_copies, check_samples, check_samples_differ
from noiseprobe.data.preprocessing import Pixels
from noiseprobe.data.shards import Shard
from noiseprobe.extraction.alignment import THUMBNAIL_SIZE
from noiseprobe.extraction.planting import plant_copies
from noiseprobe.extraction.sampling import get_rendering_measurement, get_sample_measurements, get_subject_measurements
from noiseprobe.extraction.similarity import create_thumbnails, find_nearest_samples
from noiseprobe.extraction.subject import compare_resemblance
from noiseprobe.extraction.thresholds import compute_thresholds
from noiseprobe.measurements.measurement import Measurement
from noiseprobe.measurements.outputs import MeasurementRecord, merge_output_refs
from noiseprobe.schemas.result import SubjectFindings
from noiseprobe.steps.records import MatchRecord, Plan
from noiseprobe.store import Ref, Store
from noiseprobe.store.codecs import Array, pack_arrays, unpack_arrays, unpack_table
from noiseprobe.utils.hashing import hash_values
from noiseprobe.utils.progress import track_progress
from noiseprobe.versions import compute_code_digest

PLANTED_COPY_COUNT = 16


def match_samples(spec: AuditSpec, store: Store, plan: Plan, records: Sequence[MeasurementRecord]) -> MatchRecord:
    """Find each image's nearest sample of each sampler and replica. The result is cached, as both stages need it."""
    requests = get_sample_measurements(spec)
    subject = _test_subject(spec, store, records, requests)
    requests |= {
        f"replica {index}": redirect_measurement(requests["prompt"], index) for index in range(plan.replica_count)
    }
    sample_refs = {name: [*list_sample_refs(plan, records, item).values()] for name, item in requests.items()}
    rendering = get_rendering_measurement(plan.models)
    rendering_refs = merge_output_refs(records, rendering) if rendering else {}
    key = hash_values(
        "matches", plan.manifest, sample_refs, rendering_refs, spec.seed, spec.exposure, compute_code_digest()
    )
    record = store.get_record(ref, MatchRecord) if (ref := store.find_ref(key)) else None
    if not record or not store.contains(record.arrays):
        record = _search_samples(spec, store, plan, sample_refs, rendering_refs)
        store.put_if_absent(key, record.model_dump_json().encode())
    return record.model_copy(update={"subject": subject})


def list_sample_refs(plan: Plan, records: Sequence[MeasurementRecord], measurement: Measurement) -> dict[Ref, Ref]:
    """Return the stored outputs of `measurement` by prompt shard, in the order that the sample indices count in."""
    output_refs = merge_output_refs(records, measurement)
    return {shard: output_refs[shard] for shard in plan.prompt_shards if shard in output_refs}


def _search_samples(
    spec: AuditSpec, store: Store, plan: Plan, sample_refs: Mapping[str, list[Ref]], rendering_refs: Mapping[Ref, Ref]
) -> MatchRecord:
    """`rendering_refs` has the images of each shard after the VAE, so that its error does not hide a copy."""
    manifest = unpack_table(store.get(plan.manifest))
    groups, digests = np.asarray(manifest["group"]), np.asarray(manifest["digest"], dtype=str)
    # The candidates must not change a threshold, since the verdict does not depend on them.
    rows = np.flatnonzero(groups != "candidate")
    member_rows = np.flatnonzero(groups[rows] == "member")[:PLANTED_COPY_COUNT]
    thumbnails: dict[str, Pixels] = {}
    planted_samples = []
    for ref in plan.shards:
        shard = Shard.unpack(store.get(ref))
        if ref in rendering_refs:
            shard = replace(shard, pixels=unpack_arrays(store.get(rendering_refs[ref]))["values"])
        thumbnails |= dict(zip(shard.digests, create_thumbnails(shard.pixels), strict=True))
        if (is_planted := np.isin(shard.digests, digests[rows[member_rows]])).any():
            planted_samples.append(create_thumbnails(plant_copies(shard.pixels[is_planted], spec.seed)))
    images = np.stack([thumbnails[digest] for digest in digests[rows]])

    def expand_rows(values: Array) -> Array:
        column = np.full(len(groups), np.nan)
        column[rows] = values
        return column

    samples = {name: _read_thumbnails(store, refs) for name, refs in sample_refs.items()}
    arrays: dict[str, Array] = {}
    with track_progress("searching for copies", len(samples) + 1) as advance_progress:
        for name, thumbnail_batch in samples.items():
            if len(thumbnail_batch):
                nearest = find_nearest_samples(images, thumbnail_batch)
                arrays |= {f"{name} distance": nearest.distances, f"{name} index": nearest.indices}
            advance_progress(1)
        base_distances = arrays.get("base distance", np.ones(len(rows)))
        arrays["threshold"], arrays["near threshold"] = compute_thresholds(
            images, np.asarray(manifest["duplicate_set"])[rows], base_distances
        )
        advance_progress(1)
    planted = find_nearest_samples(images[member_rows], np.concatenate([*planted_samples, samples["base"]]))
    expected_count = sum(plan.shard_sizes[shard] for shard in plan.prompt_shards)
    controls = [
        check_samples(samples, expected_count, is_remote=spec.is_remote),
        check_planted_copies(planted.distances < arrays["near threshold"][member_rows]),
    ]
    if spec.is_remote and spec.exposure == "prompt" and controls[0].held:
        controls.append(check_samples_differ(samples["prompt"], samples["base"], spec.seed))
    return MatchRecord(
        arrays=store.put(pack_arrays({name: expand_rows(values) for name, values in arrays.items()})),
        sample_counts={name: len(thumbnail_batch) for name, thumbnail_batch in samples.items()},
        controls=controls,
    )


def _read_thumbnails(store: Store, refs: Sequence[Ref]) -> Pixels:
    """Return the thumbnails of the samples in `refs`. A sample with any non-finite value is black."""
    batches = [np.empty((0, THUMBNAIL_SIZE, THUMBNAIL_SIZE, 3), np.uint8)]
    for arrays in (unpack_arrays(store.get(ref)) for ref in refs):
        batches.append(create_thumbnails(arrays["values"]) * arrays["finite"][:, None, None, None])
    return np.concatenate(batches)


def _test_subject(
    spec: AuditSpec, store: Store, records: Sequence[MeasurementRecord], requests: Mapping[str, Measurement]
) -> SubjectFindings | None:
    features = {
        name: unpack_arrays(store.get(ref))["values"]
        for name, measurement in get_subject_measurements(requests).items()
        for ref in merge_output_refs(records, measurement).values()
    }
    return compare_resemblance(**features, policy=spec.policy) if len(features) == 3 else None
