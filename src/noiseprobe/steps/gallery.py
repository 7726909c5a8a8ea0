"""The part of the `publish` step that selects the gallery's images, and reads them from the store."""

from collections.abc import Collection, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noiseprobe.config.spec import AuditSpec
from noiseprobe.data.preprocessing import Pixels
from noiseprobe.data.shards import Shard
from noiseprobe.extraction.sampling import get_sample_measurements
from noiseprobe.measurements.outputs import merge_output_refs
from noiseprobe.report.gallery import (
    compute_exposures,
    render_gallery,
    select_copy_rows,
    select_exposed_rows,
    select_gallery_rows,
)
from noiseprobe.schemas.result import Result
from noiseprobe.stats.copies_table import select_target_rows
from noiseprobe.stats.scores_table import select_attack_rows
from noiseprobe.steps.matching import list_sample_refs
from noiseprobe.steps.records import Plan, ScoreRecord
from noiseprobe.store import Store
from noiseprobe.store.codecs import unpack_arrays, unpack_table


def build_gallery(
    spec: AuditSpec,
    store: Store,
    plan: Plan,
    score_record: ScoreRecord,
    result: Result,
    scores: pa.Table,
    copies: pa.Table | None,
) -> str:
    """Return the HTML of the gallery for the tables `scores` and `copies`."""
    manifest = unpack_table(store.get(plan.manifest))
    rows_by_attack = {name: select_attack_rows(scores, name) for name in result.attacks}
    rows_by_sampler = select_target_rows(copies) if copies else {}
    exposures = compute_exposures(rows_by_attack, len(manifest)) if plan.replicas else {}
    indices = {"copies": select_copy_rows(rows_by_sampler), "exposures": select_exposed_rows(exposures)}
    if rows_by_attack and not plan.replicas:
        indices |= select_gallery_rows(manifest, rows_by_attack)
    digests = {manifest["digest"][row].as_py() for rows in indices.values() for row in rows}
    return render_gallery(
        result,
        manifest,
        {} if plan.replicas else rows_by_attack,
        indices,
        _read_gallery_images(spec, store, plan, score_record, manifest, digests),
        rows_by_sampler,
        {
            name: _read_nearest_samples(spec, store, plan, score_record, name, indices["copies"])
            for name in rows_by_sampler
        },
        exposures,
    )


def _read_nearest_samples(
    spec: AuditSpec, store: Store, plan: Plan, score_record: ScoreRecord, sampler: str, rows: Iterable[int]
) -> dict[int, Pixels]:
    """Return the nearest sample of `sampler` for each of the manifest's `rows`."""
    assert score_record.matches
    sample_indices = unpack_arrays(store.get(score_record.matches.arrays)).get(f"{sampler} index")
    if sample_indices is None:
        return {}
    refs = list_sample_refs(plan, score_record.measurement_records, get_sample_measurements(spec)[sampler])
    samples, end = dict[int, Pixels](), 0
    for shard, ref in refs.items():
        start, end = end, end + plan.shard_sizes[shard]
        if shard_rows := [row for row in rows if start <= sample_indices[row] < end]:
            values = unpack_arrays(store.get(ref))["values"]
            samples |= {row: np.copy(values[int(sample_indices[row]) - start]) for row in shard_rows}
    return samples


def _read_gallery_images(
    spec: AuditSpec, store: Store, plan: Plan, score_record: ScoreRecord, manifest: pa.Table, digests: Collection[str]
) -> dict[str, dict[str, Pixels]]:
    """Return each image in `digests` with both models' outputs, from the first attack that generates one image."""
    output_refs = {}
    for attack in plan.create_attacks(spec).values():
        requests = attack.get_measurements()
        if "target" in requests and requests["target"].query.generated_image_count == 1:
            records = score_record.measurement_records
            output_refs = {role: merge_output_refs(records, requests[role]) for role in ("target", "base")}
            break
    images: dict[str, dict[str, Pixels]] = {}
    for shard_index in manifest.filter(pc.field("digest").isin(list(digests)))["shard"].unique().to_pylist():
        shard_ref = plan.shards[shard_index]
        shard = Shard.unpack(store.get(shard_ref))
        outputs = {
            role: unpack_arrays(store.get(refs[shard_ref])) for role, refs in output_refs.items() if shard_ref in refs
        }
        for row, digest in enumerate(shard.digests):
            if digest in digests:
                images[digest] = {"original": shard.pixels[row].copy()} | {
                    role: output["values"][row].copy() for role, output in outputs.items() if output["finite"][row]
                }
    return images
