"""The `train-references` step: train each model of the second stage that is not in the store."""

from collections.abc import Sequence

from noiseprobe.config.spec import AuditSpec
from noiseprobe.data.shards import Shard
from noiseprobe.measurements.executor import MeasurementExecutor
from noiseprobe.models.runtime.model_cache import ModelCache
from noiseprobe.references.fitting import TargetFit, get_fit_measurements
from noiseprobe.references.planning import TrainingGroup, list_training_groups
from noiseprobe.steps.records import Plan
from noiseprobe.store import Ref, Store
from noiseprobe.store.codecs import unpack_arrays, unpack_table
from noiseprobe.utils.progress import log_message


def train_references(
    spec: AuditSpec, store: Store, model_cache: ModelCache, plan_ref: Ref, group_indices: Sequence[int] | None = None
) -> None:
    """Train the groups at `group_indices`, or all groups, of the plan from `escalate`."""
    plan = store.get_record(plan_ref, Plan)
    groups = find_untrained_groups(spec, store, plan)
    if not groups:
        log_message("reference models: found in the store")
    for index, group in groups.items():
        if group_indices is None or index in group_indices:
            from noiseprobe.references.training import train_group  # imports accelerate and PEFT, which takes seconds

            target_fit = _measure_target_fit(spec, store, model_cache, plan) if group.replicas else None
            model_cache.evict_models()
            train_group(spec, store, model_cache.resolver, plan.models["base"], plan.shards, group, target_fit)


def find_untrained_groups(spec: AuditSpec, store: Store, plan: Plan) -> dict[int, TrainingGroup]:
    """Return each training group that has a model which is not in the store, by its index."""
    assert plan.references
    groups = list_training_groups(plan.references, store, unpack_table(store.get(plan.manifest)), spec.seed)
    return {index: group for index, group in enumerate(groups) if not all(map(store.find_ref, group.keys))}


def _measure_target_fit(spec: AuditSpec, store: Store, model_cache: ModelCache, plan: Plan) -> TargetFit:
    assert plan.replicas
    shard_ref = plan.replicas.fit_shard
    shard, outputs = Shard.unpack(store.get(shard_ref)), []
    executor = MeasurementExecutor(spec, store, model_cache, plan.models, {shard_ref: len(shard)})
    for measurement in get_fit_measurements(replica_count=0):
        executor.run_measurement(measurement, [shard_ref])
        outputs.append(unpack_arrays(store.get(executor.outputs[measurement.id][shard_ref]))["values"])
    return TargetFit(plan.models["target"], shard, *outputs)
