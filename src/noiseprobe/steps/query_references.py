"""The `query-references` step: run the measurements of the second stage and of the positive control."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain

from noiseprobe.attacks.registry import create_attacks, list_attack_measurements
from noiseprobe.attacks.replica import redirect_attacks, redirect_measurement
from noiseprobe.config.spec import AuditSpec
from noiseprobe.config.types import Role
from noiseprobe.controls.positive import POSITIVE_CONTROL_STEP, select_controlled_attacks
from noiseprobe.data.shards import Shard
from noiseprobe.extraction.sampling import get_sample_measurements
from noiseprobe.measurements.executor import MeasurementExecutor
from noiseprobe.measurements.measurement import Measurement
from noiseprobe.measurements.outputs import MeasurementRecord, merge_output_refs
from noiseprobe.models.model_ref import ModelRef
from noiseprobe.models.runtime.model_cache import ModelCache
from noiseprobe.references.fitting import get_fit_measurements
from noiseprobe.references.planning import ReferencePlan
from noiseprobe.references.replicas import ReplicaPlan
from noiseprobe.references.storage import resolve_reference
from noiseprobe.steps.extract import ALL_SHARDS, read_plan_shard
from noiseprobe.steps.records import Plan
from noiseprobe.store import Ref, Store


def query_references(
    spec: AuditSpec,
    store: Store,
    model_cache: ModelCache,
    plan_ref: Ref,
    first_stage_refs: Sequence[Ref],
    shard_indices: Sequence[int] | None = None,
    prompt_shard_slice: slice = ALL_SHARDS,
) -> Ref:
    """Run the measurements that the first stage has not run, and return the reference of the `MeasurementRecord`.

    Args:
        spec: The audit's settings.
        store: Holds the plan, the shards, the reference models and the outputs.
        model_cache: Loads the models.
        plan_ref: The output of `escalate`.
        first_stage_refs: The outputs of `invert` and `generate`.
        shard_indices: The shards to measure, or None for all of them.
        prompt_shard_slice: The prompt shards on which to sample any replicas. The call that includes prompt shard 0
            also measures their fit.
    """
    plan = store.get_record(plan_ref, Plan)
    records = [store.get_record(ref, MeasurementRecord) for ref in first_stage_refs]
    attacks = redirect_attacks(create_attacks(plan.second_stage_names, spec, plan.steering), plan.replica_count)
    measurements = list_attack_measurements(chain(*attacks.values()))
    executor = _create_executor(spec, store, model_cache, plan, plan.models, plan.shard_sizes)
    executor.source_outputs = {item.id: refs for item in measurements if (refs := merge_output_refs(records, item))}
    pending = [measurement for measurement in measurements if measurement.id not in executor.source_outputs]
    work = dict.fromkeys(pending, plan.select_shards(shard_indices))
    if replicas := plan.replicas:
        sampling = get_sample_measurements(spec)["prompt"]
        prompt_shards = plan.prompt_shards[prompt_shard_slice]
        work |= {redirect_measurement(sampling, index): prompt_shards for index in range(plan.replica_count)}
        if plan.prompt_shards[0] in prompt_shards:
            fit_size = len(Shard.unpack(store.get(replicas.fit_shard)))
            executor.shard_sizes = plan.shard_sizes | {replicas.fit_shard: fit_size}
            work |= {item: [replicas.fit_shard] for item in get_fit_measurements(plan.replica_count)}
    _run_by_model(executor, work)
    return executor.save_record("query-references")


def query_positive_control(spec: AuditSpec, store: Store, model_cache: ModelCache, plan_ref: Ref) -> Ref | None:
    """Run the api attacks with the positive control's model as their target. Return None if the plan has none."""
    plan = store.get_record(plan_ref, Plan)
    if not plan.references or not (key := plan.references.control_key) or not (shard := plan.references.control_shard):
        return None
    base = plan.models["base"]
    models: dict[Role, ModelRef] = {
        "base": base,
        "target": resolve_reference(store, model_cache.resolver, base, key, is_lora=True),
    }
    executor = _create_executor(spec, store, model_cache, plan, models, {shard: len(Shard.unpack(store.get(shard)))})
    attacks = select_controlled_attacks(plan.create_attacks(spec))
    _run_by_model(executor, {item: [shard] for item in list_attack_measurements(attacks.values())})
    return executor.save_record(POSITIVE_CONTROL_STEP)


def _create_executor(
    spec: AuditSpec,
    store: Store,
    model_cache: ModelCache,
    plan: Plan,
    models: Mapping[Role, ModelRef],
    shard_sizes: Mapping[Ref, int],
) -> MeasurementExecutor:
    assert plan.references

    def resolve_models(group: ReferencePlan | ReplicaPlan) -> list[ModelRef]:
        is_lora = bool(group.recipe.lora_rank)
        return [
            resolve_reference(store, model_cache.resolver, models["base"], key, is_lora=is_lora) for key in group.keys
        ]

    return MeasurementExecutor(
        spec,
        store,
        model_cache,
        models,
        shard_sizes,
        references=resolve_models(plan.references),
        replicas=resolve_models(plan.replicas) if plan.replicas else (),
        read_shard=partial(read_plan_shard, store, plan),
    )


def _run_by_model(executor: MeasurementExecutor, work: Mapping[Measurement, Sequence[Ref]]) -> None:
    """Run each measurement on its shards, one model at a time. The base is first, as it provides the initial noise."""
    for name in sorted({item.model_name for item in work}, key=lambda name: (name != "base", name)):
        executor.model_cache.evict_models(keep=executor.models["base"])
        for measurement, shards in work.items():
            if measurement.model_name == name:
                executor.run_measurement(measurement, shards)
