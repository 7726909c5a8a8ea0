"""The `generate` step: run each distinct measurement of the attacks and the controls once."""

from collections.abc import Sequence

from noiseprobe.attacks.registry import list_attack_measurements
from noiseprobe.config.spec import AuditSpec
from noiseprobe.controls.sanity import get_sanity_measurements
from noiseprobe.errors import NoiseprobeError
from noiseprobe.measurements.executor import MeasurementExecutor
from noiseprobe.measurements.measurement import Measurement
from noiseprobe.measurements.outputs import MeasurementRecord, merge_output_refs
from noiseprobe.measurements.queries import select_inversions
from noiseprobe.models.runtime.model_cache import ModelCache
from noiseprobe.steps.inputs.shadow import get_or_train_shadow_model
from noiseprobe.steps.records import Plan
from noiseprobe.store import Ref, Store


def generate(
    spec: AuditSpec,
    store: Store,
    model_cache: ModelCache,
    plan_ref: Ref,
    inversion_refs: Sequence[Ref],
    shard_indices: Sequence[int] | None = None,
) -> Ref:
    """Run the measurements that follow inversion, and return the reference of the `MeasurementRecord`.

    Args:
        spec: The audit's settings.
        store: Holds the plan, the shards and the outputs.
        model_cache: Loads the models.
        plan_ref: The output of `calibrate`.
        inversion_refs: Outputs of `invert`, which together cover the selected shards.
        shard_indices: The shards to measure. None selects all images, and an empty list only the auxiliary images.
            The call that includes shard 0 also runs the measurements of the sanity controls.
    """
    plan = store.get_record(plan_ref, Plan)
    attacks = plan.create_attacks(spec)
    measurements = list_attack_measurements(attacks.values())
    shards_by_dataset = {
        "audit": plan.select_shards(shard_indices),
        "aux": plan.auxiliary.shards if plan.auxiliary and not shard_indices else [],
    }
    inversions = select_inversions(measurements)
    records = [store.get_record(ref, MeasurementRecord) for ref in inversion_refs]
    inversion_outputs = {inversion.id: merge_output_refs(records, inversion) for inversion in inversions}
    if not all(outputs.keys() >= set(shards_by_dataset["audit"]) for outputs in inversion_outputs.values()):
        raise NoiseprobeError("some shards have no inversion; run the invert step on them first")
    models = dict(plan.models)
    if shards_by_dataset["aux"] and any(measurement.role == "shadow" for measurement in measurements):
        models["shadow"] = get_or_train_shadow_model(spec, store, model_cache.resolver, plan)
    executor = MeasurementExecutor(
        spec, store, model_cache, models, plan.shard_sizes, extractor=plan.extractor, source_outputs=inversion_outputs
    )

    has_first_shard = plan.shards[0] in shards_by_dataset["audit"]
    sanity_measurements = list(get_sanity_measurements(spec, plan.attack_names).values()) if has_first_shard else []
    pending = [measurement for measurement in (*sanity_measurements, *measurements) if measurement not in inversions]
    # Grouped by model, because two large models may not fit in memory together.
    for measurement in sorted(pending, key=lambda item: (_count_pending_sources(item, inversions), item.role)):
        is_sanity = measurement in sanity_measurements
        executor.run_measurement(
            measurement, [plan.sanity_shard] if is_sanity else shards_by_dataset[measurement.dataset]
        )
    return executor.save_record("generate")


def _count_pending_sources(measurement: Measurement, completed: Sequence[Measurement]) -> int:
    """Return the length of the chain of measurements that must run before `measurement`."""
    source = measurement.start
    return (
        1 + _count_pending_sources(source, completed)
        if isinstance(source, Measurement) and source not in completed
        else 0
    )
