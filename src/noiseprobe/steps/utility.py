"""The part of the `score` step that compares the target with its base on the holdout."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noiseprobe.config.spec import AuditSpec
from noiseprobe.extraction.sampling import PromptShard
from noiseprobe.extraction.utility import (
    assign_sample_units,
    find_reason_against_utility,
    get_feature_measurements,
    get_loss_measurements,
)
from noiseprobe.measurements.holdout import MAX_UTILITY_IMAGES, ShardSelection
from noiseprobe.measurements.measurement import Measurement
from noiseprobe.measurements.outputs import MeasurementRecord, merge_output_refs
from noiseprobe.metrics.kid import jackknife_kid
from noiseprobe.schemas.result import Estimate, UtilityFindings
from noiseprobe.stats.jackknife import MIN_UNIT_COUNT, Jackknife, jackknife_mean, jackknife_relative_reduction
from noiseprobe.stats.sample import Floats, Ints
from noiseprobe.stats.utility import KID_FIELDS, LOSS_FIELDS, build_unmeasured_utility, build_utility_findings
from noiseprobe.steps.records import Plan
from noiseprobe.store import Ref, Store
from noiseprobe.store.codecs import pack_arrays, unpack_arrays, unpack_table
from noiseprobe.utils.hashing import hash_values

MISSING_OUTPUTS_MESSAGE = "Some model outputs are missing or not finite."

Comparison = tuple[Jackknife, Jackknife, Jackknife]  # the target's metric, the base's, and the gain


def measure_utility(spec: AuditSpec, store: Store, plan: Plan, records: Sequence[MeasurementRecord]) -> UtilityFindings:
    """Return the findings, and store their jackknife replicates for `read_jackknife`."""
    if reason := find_reason_against_utility(spec):
        return build_unmeasured_utility(reason)
    images = unpack_table(store.get(plan.manifest)).filter(pc.field("group") != "candidate")
    units_by_digest = dict(zip(images["digest"].to_pylist(), images["joined_unit"].to_pylist(), strict=True))
    digests = [digest for ref in plan.holdout_shards for digest in store.get_record(ref, ShardSelection).digests]
    units = np.array([units_by_digest[digest] for digest in digests], dtype=np.int64)
    if len(np.unique(units)) < MIN_UNIT_COUNT:
        return build_unmeasured_utility(f"It needs at least {MIN_UNIT_COUNT} independent holdout images.")
    estimates: dict[str, Estimate | str] = {}
    for names, comparison in (
        (LOSS_FIELDS, _compare_losses(spec, store, plan, records, units)),
        (KID_FIELDS, _compare_samples(spec, store, plan, records, units, images)),
    ):
        if isinstance(comparison, str):
            estimates |= dict.fromkeys(names, comparison)
        else:
            estimates |= {name: item.build_estimate() for name, item in zip(names, comparison, strict=True)}
            _store_jackknife(store, comparison[0])
    return build_utility_findings(estimates, plan.optional_extractor.digest if plan.optional_extractor else None)


def read_jackknife(store: Store, estimate: Estimate) -> Jackknife | None:
    """Return the replicates of an audit's `loss` or `kid`, which pair it with another audit of the same images."""
    if not (ref := store.find_ref(_compute_jackknife_key(estimate))):
        return None
    arrays = unpack_arrays(store.get(ref))
    return Jackknife(estimate.value, arrays["replicates"], arrays["degrees of freedom"].item())


def _store_jackknife(store: Store, jackknife: Jackknife) -> None:
    arrays = {"replicates": jackknife.replicates, "degrees of freedom": np.array([jackknife.degrees_of_freedom])}
    store.put_if_absent(_compute_jackknife_key(jackknife.build_estimate()), pack_arrays(arrays))


def _compute_jackknife_key(estimate: Estimate) -> str:
    """The replicates describe single units, so the result holds no reference to them, and its values are the key."""
    return hash_values("jackknife", estimate.value, estimate.interval)


def _compare_losses(
    spec: AuditSpec, store: Store, plan: Plan, records: Sequence[MeasurementRecord], units: Ints
) -> Comparison | str:
    if not (measurements := get_loss_measurements(spec)):
        return "An endpoint returns only images, so it has no loss."
    target_losses, base_losses = (
        _read_outputs(store, plan, records, measurements[role], plan.holdout_shards) for role in ("target", "base")
    )
    if target_losses is None or base_losses is None:
        return MISSING_OUTPUTS_MESSAGE
    loss, base_loss = (jackknife_mean(losses.mean(axis=1), units) for losses in (target_losses, base_losses))
    if base_loss.replicates.min() <= 0:
        return "The base's loss is 0."
    return loss, base_loss, jackknife_relative_reduction(loss, base_loss)


def _compare_samples(
    spec: AuditSpec, store: Store, plan: Plan, records: Sequence[MeasurementRecord], units: Ints, images: pa.Table
) -> Comparison | str:
    if not plan.prompt_shards:
        return "It uses the samples of the extraction test, which needs members and an extraction_samples above 0."
    measurements = get_feature_measurements(spec)
    if not merge_output_refs(records, measurements["holdout"]):
        return "The image encoder (--extractor) is unavailable."
    prompt_shards = [store.get_record(ref, PromptShard) for ref in plan.prompt_shards]
    captions = [caption for shard in prompt_shards for caption in shard.captions]
    rows = np.argsort([digest for shard in prompt_shards for digest in shard.digests])[:MAX_UTILITY_IMAGES]
    sample_units = assign_sample_units(
        [captions[row] for row in rows], images["caption"].to_pylist(), np.asarray(images["joined_unit"])
    )
    if len(np.unique(sample_units)) < MIN_UNIT_COUNT:
        return f"It needs at least {MIN_UNIT_COUNT} independent samples; raise extraction_samples."
    holdout_features = _read_outputs(store, plan, records, measurements["holdout"], plan.holdout_shards)
    kids = []
    for measurement in (measurements["target"], measurements["base"]):
        assert isinstance(measurement.start, Measurement)
        features = _read_outputs(store, plan, records, measurement, plan.prompt_shards)
        # A sample that is not finite is stored as black, and so has finite features.
        sample_refs = merge_output_refs(records, measurement.start).values()
        are_samples_finite = all(unpack_arrays(store.get(ref))["finite"].all() for ref in sample_refs)
        if features is None or holdout_features is None or not are_samples_finite:
            return MISSING_OUTPUTS_MESSAGE
        kids.append(jackknife_kid(features[rows], sample_units, holdout_features, units))
    kid, base_kid = kids
    return kid, base_kid, base_kid - kid


def _read_outputs(
    store: Store, plan: Plan, records: Sequence[MeasurementRecord], measurement: Measurement, shards: Sequence[Ref]
) -> Floats | None:
    """Return the outputs on all `shards`, or None if any is missing or not finite."""
    refs = merge_output_refs(records, measurement)
    if not refs.keys() >= set(shards):
        return None
    values = np.concatenate([unpack_arrays(store.get(refs[shard]))["values"] for shard in shards], dtype=np.float64)
    is_complete = len(values) == sum(plan.shard_sizes[shard] for shard in shards)
    return values if is_complete and np.isfinite(values).all() else None
