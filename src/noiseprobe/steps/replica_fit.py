"""The part of the `score` step that compares the replicas' fit with the target's."""

import math
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from noiseprobe.calibration.optimal_step import StepTerms
from noiseprobe.controls.replicas import FIT_CONTROL, check_members_against_replicas, check_replica_fit
from noiseprobe.measurements.outputs import MeasurementRecord, read_shard_outputs
from noiseprobe.references.fitting import compute_gain, get_fit_measurements
from noiseprobe.references.replicas import draw_folds
from noiseprobe.references.storage import read_trained_epochs
from noiseprobe.schemas.result import Control, ReplicaFindings
from noiseprobe.steps.records import Plan
from noiseprobe.store import Store
from noiseprobe.store.codecs import unpack_table


@np.errstate(all="ignore")  # the controls report outputs that are not finite
def compare_replica_fit(
    store: Store, plan: Plan, records: Sequence[MeasurementRecord], seed: int
) -> tuple[ReplicaFindings | None, list[Control]]:
    """Return the description of the plan's replicas, if it has any, and the controls on them."""
    if not (replicas := plan.replicas):
        return None, []
    measurements = get_fit_measurements(plan.replica_count)
    target_gain = replica_gain = math.nan
    controls = [Control(name=FIT_CONTROL, kind="sanity", held=None, detail="Its outputs are missing.")]
    for shard_outputs in read_shard_outputs(store, records, measurements, [replicas.fit_shard]):
        base_outputs, target_outputs, *outputs_by_replica = (shard_outputs.values[item] for item in measurements)
        manifest = unpack_table(store.get(plan.manifest))
        folds = dict(
            zip(manifest["digest"].to_pylist(), draw_folds(manifest, plan.replica_count, seed).indices, strict=True)
        )
        # Each image, once for each replica that was trained on it.
        indices, rows = np.nonzero(
            np.arange(plan.replica_count)[:, None] != [folds[digest] for digest in shard_outputs.shard.digests]
        )
        replica_outputs = np.stack(outputs_by_replica)[indices, rows]
        target_gain = compute_gain(base_outputs, target_outputs)
        replica_gain = compute_gain(base_outputs[rows], replica_outputs)
        controls = [check_replica_fit(target_gain, replica_gain)]
        if not plan.is_training_verified:
            target_terms, replica_terms = (
                StepTerms.from_outputs(list(base_outputs[rows]), list(outputs), rows)
                for outputs in (target_outputs[rows], replica_outputs)
            )
            controls.append(check_members_against_replicas(target_terms, replica_terms))
    findings = ReplicaFindings(
        count=plan.replica_count,
        recipe=replicas.recipe.describe_models(),
        recipe_from=replicas.recipe_from,
        recipe_epochs=replicas.recipe.epochs if replicas.has_epochs else None,
        epochs=fmean(read_trained_epochs(store, key) for key in replicas.keys),
        target_gain=target_gain if math.isfinite(target_gain) else None,
        replica_gain=replica_gain if math.isfinite(replica_gain) else None,
    )
    return findings, controls
