"""Cached execution of measurements on shards."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import TYPE_CHECKING, get_args

import numpy as np
import torch

from noiseprobe.config.spec import AuditSpec
from noiseprobe.config.types import ROLES, Role
from noiseprobe.data.shards import Shard
from noiseprobe.errors import InfrastructureError, InputError, NoiseprobeError
from noiseprobe.measurements.extractor_cache import find_cached_extractor
from noiseprobe.measurements.keys import compute_cache_key
from noiseprobe.measurements.measurement import Batch, Measurement, Query
from noiseprobe.measurements.outputs import MeasurementRecord
from noiseprobe.measurements.queries import get_source_measurement
from noiseprobe.models.endpoint import Endpoint
from noiseprobe.models.families.base import LocalModel
from noiseprobe.models.model_pair import ModelPair
from noiseprobe.models.model_ref import ExtractorRef, ModelRef
from noiseprobe.models.runtime.compilation import DenoiserCompiler
from noiseprobe.models.runtime.device import DeviceConfig, map_batches
from noiseprobe.models.runtime.model_cache import ModelCache
from noiseprobe.store import Ref, Store
from noiseprobe.store.codecs import Array, pack_arrays, unpack_arrays
from noiseprobe.utils.hashing import hash_values
from noiseprobe.utils.prefetch import map_with_prefetch
from noiseprobe.utils.progress import ProgressCallback, log_message, track_progress
from noiseprobe.utils.thread_pool import DaemonThreadPool

if TYPE_CHECKING:
    from noiseprobe.models.extractor import FeatureExtractor

    QueriedModel = LocalModel | ModelPair | Endpoint | FeatureExtractor

MAX_CONCURRENT_LOOKUPS = 4  # Each lookup reads its output to verify the checksum.


class MeasurementExecutor:
    """Runs measurements on shards, and skips each shard whose output is already in the store."""

    def __init__(
        self,
        spec: AuditSpec,
        store: Store,
        model_cache: ModelCache,
        models: Mapping[Role, ModelRef],
        shard_sizes: Mapping[Ref, int],
        *,
        references: Sequence[ModelRef] = (),
        replicas: Sequence[ModelRef] = (),
        extractor: ExtractorRef | None = None,
        source_outputs: Mapping[str, dict[Ref, Ref]] | None = None,
        read_shard: Callable[[Ref], Shard] | None = None,
    ) -> None:
        """Initialize the executor.

        Args:
            spec: Provides the device, precision, seed and batch size.
            store: Holds the shards and the cached outputs.
            model_cache: Loads the models.
            models: The diffusion model of each role.
            shard_sizes: The number of images in each shard.
            references: The models of the role `reference`.
            replicas: The models of the role `replica`.
            extractor: The image encoder of the role `extractor`.
            source_outputs: Outputs of an earlier step that measurements start from, by measurement id and shard.
            read_shard: Reads shards that are not in the store.
        """
        self.spec, self.store, self.model_cache = spec, store, model_cache
        self.models, self.shard_sizes, self.extractor = models, shard_sizes, extractor
        self.numbered_models: dict[Role, Sequence[ModelRef]] = {"reference": references, "replica": replicas}
        self.source_outputs, self.read_shard = dict(source_outputs or {}), read_shard
        self.outputs: dict[str, dict[Ref, Ref]] = {}
        self.extractor_error: NoiseprobeError | None = None  # why the extractor could not be loaded
        self.computed_count = self.reused_count = 0
        self.device_configs = {
            role: DeviceConfig.select(spec.device, spec.precision, is_flow_matching=model.family_info.is_flow_matching)
            for role, model in models.items()
        }
        self.device_configs = dict.fromkeys(get_args(Role), self.device_configs["base"]) | self.device_configs
        self._compiler = DenoiserCompiler(store)

    def run_measurement(self, measurement: Measurement, shards: Sequence[Ref], *, is_required: bool = True) -> None:
        """Find or compute the output of `measurement` for each shard, and record the references in `outputs`.

        The source of `measurement`, if it has one, must already be in `outputs` or `source_outputs`.
        `is_required` is False for a measurement that no attack or control depends on.
        """
        if not shards:
            return
        source = get_source_measurement(measurement)
        source_refs = (self.source_outputs | self.outputs)[source.id] if source else {}
        keys = {shard: self._compute_key(measurement, shard, source_refs.get(shard)) for shard in shards}
        with DaemonThreadPool(MAX_CONCURRENT_LOOKUPS) as pool:
            cached_refs = pool.map(self.store.find_ref, keys.values())
        output_refs = {shard: ref for shard, ref in zip(keys, cached_refs, strict=True) if ref}
        missing_shards = [shard for shard in shards if shard not in output_refs]
        self.reused_count += len(output_refs)
        self.computed_count += len(missing_shards)
        title = _format_title(measurement)
        if missing_shards:
            model = self.get_model(measurement)

            def read_batch(shard: Ref) -> Batch:
                source_values = unpack_arrays(self.store.get(source_refs[shard]))["values"] if source else None
                images = self.read_shard(shard) if self.read_shard else Shard.unpack(self.store.get(shard))
                return Batch(
                    images[: measurement.image_limit],
                    None if source_values is None else torch.tensor(source_values),
                    self._get_seed(measurement),
                )

            def run_query(batch: Batch) -> dict[str, Array]:
                arrays = self._compute_outputs(model, measurement.query, batch, advance_progress)
                if not arrays["finite"].all():
                    consequence = "this audit cannot pass" if is_required else "the metrics that need them are omitted"
                    log_message(f"{title}: some outputs are NaN or infinite, so {consequence}")
                return arrays

            def save_output(shard: Ref, arrays: dict[str, Array]) -> Ref:
                return self.store.put_if_absent(keys[shard], pack_arrays(arrays))

            with (
                track_progress(title, sum(self.shard_sizes[shard] for shard in missing_shards)) as advance_progress,
                self._compiler.use_compiled_denoiser(model)
                if self._is_compiled(measurement) and isinstance(model, LocalModel)
                else nullcontext(),
            ):
                output_refs |= map_with_prefetch(missing_shards, read_batch, run_query, save_output)
        elif not measurement.image_limit:
            log_message(f"{title}: found in the store")
        self.outputs[measurement.id] = output_refs

    def save_record(self, step_name: str) -> Ref:
        """Store a `MeasurementRecord` of all measurements run so far, and return its reference."""
        return self.store.put_record(
            MeasurementRecord(
                step=step_name,
                outputs=self.outputs,
                computed=self.computed_count,
                reused=self.reused_count,
                device=self.device_configs["base"].name,
                precision=self.device_configs["base"].precision,
            )
        )

    def get_model(self, measurement: Measurement) -> "QueriedModel":
        """Return the model that runs `measurement`, and load it if necessary."""
        if measurement.role == "extractor":
            try:
                return self._feature_extractor
            except (InputError, InfrastructureError) as error:
                self.extractor_error = error
                raise
        if measurement.role == "guided":
            return ModelPair(
                *(self.model_cache.get_or_load(self.models[role], self.device_configs[role]) for role in ROLES)
            )
        model_ref = self._get_model_ref(measurement)
        if model_ref.is_remote:
            return Endpoint(model_ref, self.spec.endpoint_concurrency, sends_noise=self.spec.exposure != "prompt")
        return self.model_cache.get_or_load(model_ref, self.device_configs[measurement.role])

    def _get_model_ref(self, measurement: Measurement) -> ModelRef:
        role = measurement.role
        return (
            self.numbered_models[role][measurement.model_index] if role in self.numbered_models else self.models[role]
        )

    def _get_model_digest(self, measurement: Measurement) -> str:
        if measurement.role == "guided":
            return hash_values([self.models[role].digest for role in ROLES])
        if self.extractor and measurement.role == "extractor":
            return self.extractor.digest
        return self._get_model_ref(measurement).digest

    @cached_property
    def _feature_extractor(self) -> "FeatureExtractor":
        from noiseprobe.models.extractor import FeatureExtractor

        assert self.extractor
        source = str(find_cached_extractor(self.extractor.source) or self.extractor.source)
        resolver = self.model_cache.resolver
        if resolver.resolve_extractor(source, self.spec.extractor_size).digest != self.extractor.digest:
            raise NoiseprobeError(f"{source}: its files changed during this run; run the command again")
        return FeatureExtractor(
            resolver.fetch_files(source, ()).path, self.spec.extractor_size, self.device_configs["extractor"]
        )

    def _compute_key(self, measurement: Measurement, shard: Ref, source_output: Ref | None) -> str:
        return compute_cache_key(
            measurement,
            model_digest=self._get_model_digest(measurement),
            shard=shard,
            source_output=source_output,
            seed=self._get_seed(measurement),
            device_config=self.device_configs[measurement.role],
            is_compiled=self._is_compiled(measurement),
        )

    def _is_compiled(self, measurement: Measurement) -> bool:
        return self.spec.compile and not measurement.image_limit

    def _get_seed(self, measurement: Measurement) -> int | None:
        return self.spec.seed if measurement.has_random_start else None

    @torch.inference_mode()
    def _compute_outputs(
        self,
        model: "QueriedModel",
        query: Query,
        shard_batch: Batch,
        advance_progress: ProgressCallback,
    ) -> dict[str, Array]:
        """Run `query` on a whole shard in batches, and return its `values` and the `finite` mask of their rows."""
        call_count = max(1, query.count_denoiser_calls(uses_cfg=False))

        def run_batch(rows: slice) -> tuple[Array, Array]:
            initial_values = None if shard_batch.initial_values is None else shard_batch.initial_values[rows]
            batch = Batch(shard_batch.images[rows], initial_values, shard_batch.seed)
            increments = [len(batch.images) / call_count] * call_count
            with model.register_call_hook(lambda: advance_progress(increments.pop() if increments else 0)):
                values = query(model, batch)
            advance_progress(sum(increments))
            # The mask is computed first, because the conversion to 8 bits turns NaN into black.
            finite_mask = values.isfinite().reshape(len(values), -1).all(dim=1)
            if query.generated_image_count:
                values = (values.nan_to_num() * 255).round().to(torch.uint8)
            return values.cpu().numpy(), finite_mask.cpu().numpy()

        batch_size = self.spec.batch_size or model.estimate_batch_size(shard_batch.images.size)
        values, finite_masks = zip(*map_batches(run_batch, len(shard_batch.images), batch_size), strict=True)
        return {"values": np.concatenate(values), "finite": np.concatenate(finite_masks)}


def _format_title(measurement: Measurement) -> str:
    """Return a progress title such as `generating (target, random start)`."""
    qualifiers = [measurement.model_name]
    if measurement.has_random_start and measurement.query.generated_image_count:
        qualifiers.append("random start")
    if measurement.dataset == "aux":
        qualifiers.append("auxiliary")
    return f"{measurement.query.title} ({', '.join(qualifiers)})"
