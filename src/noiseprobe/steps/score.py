"""The `score` step: compute each attack's scores from the model outputs, one shard at a time, and check the outputs."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

import numpy as np

from noiseprobe.attacks.base import Attack, AuxiliaryOutputs
from noiseprobe.attacks.registry import list_attack_measurements
from noiseprobe.attacks.replica import redirect_attacks
from noiseprobe.config.spec import AuditSpec
from noiseprobe.config.types import Role
from noiseprobe.controls.outputs import (
    check_attacks_fitted,
    check_completeness,
    check_outputs_finite,
    check_outputs_not_blank,
    find_blank_images,
)
from noiseprobe.controls.positive import POSITIVE_CONTROL_STEP, check_positive_control, select_controlled_attacks
from noiseprobe.controls.sanity import check_model_sanity, check_steering, get_sanity_measurements
from noiseprobe.measurements.measurement import Measurement, MeasurementOutputs
from noiseprobe.measurements.outputs import MeasurementRecord, ShardOutputs, merge_output_refs, read_shard_outputs
from noiseprobe.measurements.queries import include_sources, select_inversions
from noiseprobe.schemas.result import Control
from noiseprobe.steps.matching import match_samples
from noiseprobe.steps.records import Plan, ScoreRecord
from noiseprobe.steps.replica_fit import compare_replica_fit
from noiseprobe.steps.utility import measure_utility
from noiseprobe.store import Ref, Store
from noiseprobe.store.codecs import Array, pack_arrays, unpack_arrays, unpack_table


def score(spec: AuditSpec, store: Store, plan_ref: Ref, measurement_refs: Sequence[Ref]) -> Ref:
    """Score the outputs of the measuring steps, and return the reference of the `ScoreRecord`.

    An image whose outputs are missing or not finite gets the score NaN, and a control fails.
    """
    plan = store.get_record(plan_ref, Plan)
    records = [store.get_record(ref, MeasurementRecord) for ref in measurement_refs]
    control_records = [record for record in records if record.step == POSITIVE_CONTROL_STEP]
    records = [record for record in records if record.step != POSITIVE_CONTROL_STEP]
    attacks = plan.create_attacks(spec)
    attack_variants = redirect_attacks(attacks, plan.replica_count)
    measurements = [
        item for item in list_attack_measurements(chain(*attack_variants.values())) if item.dataset == "audit"
    ]
    measurements = [item for item in measurements if item not in select_inversions(measurements)]
    manifest = unpack_table(store.get(plan.manifest))
    # Files with equal pixels and captions are one image, which is scored once.
    digests, image_indices = np.unique(np.asarray(manifest["digest"], dtype=str), return_inverse=True)
    scores = {
        key: np.full((plan.replica_count or 1, len(digests)), np.nan)
        for name in attacks
        for key in (name, f"{name} control")
    }
    scored_count = 0
    non_finite_counts: Counter[Measurement] = Counter()
    blank_masks: defaultdict[Role, Array] = defaultdict(lambda: np.zeros(len(digests), dtype=bool))
    steering_correlations: defaultdict[str, list[float]] = defaultdict(list)
    fitted_attacks = [name for name, attack in attacks.items() if _try_fit_attack(attack, store, plan, records)]

    for shard_outputs in read_shard_outputs(store, records, measurements, plan.shards):
        shard = shard_outputs.shard
        scored_count += len(shard)
        rows = np.searchsorted(digests, shard.digests)
        has_content = ~find_blank_images(shard.pixels)
        for measurement, values in shard_outputs.values.items():
            is_finite = shard_outputs.finite[measurement]
            non_finite_counts[measurement] += int((~is_finite).sum())
            if measurement.query.generated_image_count:
                is_blank = find_blank_images(values.reshape(-1, *shard.pixels.shape[1:])).reshape(len(shard), -1)
                blank_masks[measurement.role][rows] |= is_finite & is_blank.any(axis=1) & has_content
        for name in fitted_attacks:
            for index, attack in enumerate(attack_variants[name]):
                outputs = shard_outputs.select_outputs(attack.get_measurements())
                if (correlations := attack.compute_steering_correlation(outputs)) is not None:
                    steering_correlations[name] += correlations.tolist()
                shard_scores = _score_shard(attack, shard_outputs, outputs)
                scores[name][index, rows], scores[f"{name} control"][index, rows] = shard_scores

    sanity_outputs = _read_sanity_outputs(spec, store, plan, records)
    file_blank_masks = {role: mask[image_indices] for role, mask in blank_masks.items()}
    controls = [
        check_completeness(scored_count, len(digests), has_sanity_outputs=sanity_outputs is not None),
        check_outputs_finite(non_finite_counts, len(digests)),
        check_outputs_not_blank(file_blank_masks, np.asarray(manifest["group"]), is_remote=spec.is_remote),
        *([] if sanity_outputs is None else check_model_sanity(sanity_outputs)),
        *(check_steering(name, float(np.median(values))) for name, values in steering_correlations.items()),
    ]
    if plan.auxiliary:
        controls.append(check_attacks_fitted([name for name in attacks if name not in fitted_attacks]))
    arrays = store.put(pack_arrays({key: values[:, image_indices].ravel() for key, values in scores.items()}))
    positive_controls = _check_positive_controls(spec, store, plan, control_records, attacks)
    replicas, replica_controls = compare_replica_fit(store, plan, records, spec.seed)
    return store.put_record(
        ScoreRecord(
            arrays=arrays,
            matches=match_samples(spec, store, plan, records) if plan.prompt_shards else None,
            replicas=replicas,
            utility=measure_utility(spec, store, plan, records),
            controls=[*controls, *replica_controls],
            positive_controls=positive_controls,
            measurement_records=records,
        )
    )


def _check_positive_controls(
    spec: AuditSpec, store: Store, plan: Plan, records: Sequence[MeasurementRecord], attacks: Mapping[str, Attack]
) -> dict[str, Control]:
    """Return the positive control of each api attack that has its outputs in `records`."""
    if not plan.references or not plan.references.control_shard:
        return {}
    controls = {}
    for name, attack in select_controlled_attacks(attacks).items():
        requests = attack.get_measurements()
        for shard_outputs in read_shard_outputs(store, records, requests.values(), [plan.references.control_shard]):
            scores, _ = _score_shard(attack, shard_outputs, shard_outputs.select_outputs(requests))
            controls[name] = check_positive_control(name, scores, spec.policy)
    return controls


@np.errstate(all="ignore")
def _score_shard(attack: Attack, shard_outputs: ShardOutputs, outputs: MeasurementOutputs) -> tuple[Array, Array]:
    """Return the attack's scores and its base-only control scores. Each is NaN where an input is not finite."""
    inputs = [item for item in include_sources(attack.get_measurements().values()) if item in shard_outputs.values]
    control_inputs = [item for item in inputs if all(source.role != "target" for source in include_sources([item]))]
    return (
        np.where(shard_outputs.get_finite_mask(inputs), attack.compute_scores(outputs), np.nan),
        np.where(shard_outputs.get_finite_mask(control_inputs), attack.compute_control_scores(outputs), np.nan),
    )


def _read_sanity_outputs(
    spec: AuditSpec, store: Store, plan: Plan, records: Sequence[MeasurementRecord]
) -> dict[str, Array] | None:
    """Return the outputs of the sanity controls' measurements, or None if one is missing."""
    outputs = {}
    for name, measurement in get_sanity_measurements(spec, plan.attack_names).items():
        if not (ref := merge_output_refs(records, measurement).get(plan.sanity_shard)):
            return None
        outputs[name] = unpack_arrays(store.get(ref))["values"]
    return outputs


def _try_fit_attack(attack: Attack, store: Store, plan: Plan, records: Sequence[MeasurementRecord]) -> bool:
    """Fit `attack` if it needs fitting. Return False if an auxiliary output is missing or not finite."""
    if not (requests := attack.get_auxiliary_measurements()):
        return True
    auxiliary = plan.auxiliary
    assert auxiliary
    measurements = include_sources(requests.values())
    finite_count = sum(
        shard_outputs.get_finite_mask(measurements).sum()
        for shard_outputs in read_shard_outputs(store, records, measurements, auxiliary.shards)
    )
    if finite_count < sum(auxiliary.shard_sizes.values()):
        return False

    def iter_outputs() -> Iterator[MeasurementOutputs]:
        for shard_outputs in read_shard_outputs(store, records, requests.values(), auxiliary.shards):
            yield shard_outputs.select_outputs(requests)

    labels = [np.full(auxiliary.shard_sizes[ref], ref in auxiliary.members) for ref in auxiliary.shards]
    attack.fit(AuxiliaryOutputs(iter_outputs, np.concatenate(labels)))
    return True
