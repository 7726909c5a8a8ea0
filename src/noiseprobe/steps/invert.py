"""The `invert` step: invert the images to noise with the base. Audits of other targets reuse its outputs."""

from collections.abc import Sequence

from noiseprobe.attacks.registry import list_attack_measurements
from noiseprobe.config.spec import AuditSpec
from noiseprobe.measurements.executor import MeasurementExecutor
from noiseprobe.measurements.queries import select_inversions
from noiseprobe.models.runtime.model_cache import ModelCache
from noiseprobe.steps.records import Plan
from noiseprobe.store import Ref, Store


def invert(
    spec: AuditSpec, store: Store, model_cache: ModelCache, plan_ref: Ref, shard_indices: Sequence[int] | None = None
) -> Ref:
    """Invert the shards at `shard_indices`, or all shards, and return the reference of the `MeasurementRecord`."""
    plan = store.get_record(plan_ref, Plan)
    executor = MeasurementExecutor(spec, store, model_cache, plan.models, plan.shard_sizes)
    for measurement in select_inversions(list_attack_measurements(plan.create_attacks(spec).values())):
        executor.run_measurement(measurement, plan.select_shards(shard_indices))
    return executor.save_record("invert")
