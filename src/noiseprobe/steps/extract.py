"""The `extract` step: draw the samples of the extraction test, and run the measurements of utility."""

from collections.abc import Mapping, Sequence
from functools import partial

from noiseprobe.config.spec import AuditSpec
from noiseprobe.data.shards import Shard
from noiseprobe.errors import NoiseprobeError
from noiseprobe.extraction.sampling import (
    get_rendering_measurement,
    get_sample_measurements,
    get_subject_measurements,
    read_prompt_shard,
)
from noiseprobe.extraction.utility import get_feature_measurements, get_loss_measurements
from noiseprobe.measurements.executor import MeasurementExecutor
from noiseprobe.measurements.holdout import read_holdout_shard
from noiseprobe.measurements.measurement import Measurement
from noiseprobe.models.runtime.model_cache import ModelCache
from noiseprobe.steps.records import Plan
from noiseprobe.store import Ref, Store
from noiseprobe.utils.progress import log_message

ALL_SHARDS = slice(None)


def extract(
    spec: AuditSpec, store: Store, model_cache: ModelCache, plan_ref: Ref, shard_slice: slice = ALL_SHARDS
) -> Ref:
    """Sample the prompt shards in `shard_slice`, and return the reference of the `MeasurementRecord`.

    The image shards in `shard_slice` pass through the VAE, and utility is measured on the holdout shards in it. The
    call that includes shard 0 also runs the measurements of the subject test.
    """
    plan = store.get_record(plan_ref, Plan)
    shards, holdout_shards = plan.prompt_shards[shard_slice], plan.holdout_shards[shard_slice]
    executor = MeasurementExecutor(
        spec,
        store,
        model_cache,
        plan.models,
        plan.shard_sizes,
        extractor=plan.optional_extractor,
        read_shard=partial(read_plan_shard, store, plan),
    )
    requests, losses = get_sample_measurements(spec), get_loss_measurements(spec)
    for measurement in requests.values():
        executor.run_measurement(measurement, shards)
        if measurement.role in losses:  # while that model is loaded
            executor.run_measurement(losses[measurement.role], holdout_shards, is_required=False)
    if plan.prompt_shards and (rendering := get_rendering_measurement(plan.models)):
        executor.run_measurement(rendering, plan.shards[shard_slice])
    if plan.optional_extractor and plan.has_holdout:
        _extract_features(executor, get_feature_measurements(spec), shards, holdout_shards)
    elif plan.optional_extractor and plan.prompt_shards[0] in shards:
        _extract_features(executor, get_subject_measurements(requests), plan.prompt_shards[:1], [plan.sanity_shard])
    return executor.save_record("extract")


def _extract_features(
    executor: MeasurementExecutor,
    requests: Mapping[str, Measurement],
    prompt_shards: Sequence[Ref],
    image_shards: Sequence[Ref],
) -> None:
    """Run `requests` on the samples or the images. An extractor that cannot be loaded does not stop the audit."""
    try:
        for measurement in requests.values():
            executor.run_measurement(
                measurement, prompt_shards if measurement.start else image_shards, is_required=False
            )
    except NoiseprobeError as error:
        if error is not executor.extractor_error:
            raise
        log_message(f"no features are extracted, because --extractor cannot be loaded: {error}")


def read_plan_shard(store: Store, plan: Plan, ref: Ref) -> Shard:
    """Read a shard of images, of prompts or of holdout rows."""
    if ref in plan.holdout_shards:
        return read_holdout_shard(store, ref)
    return read_prompt_shard(store, ref) if ref in plan.prompt_shards else Shard.unpack(store.get(ref))
