"""The state and helpers that studies share: running audits and measurements, and logging rows to MLflow."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from noiseprobe.config.spec import AuditSpec, RunIdentity, StudySpec
from noiseprobe.errors import InputError, NoiseprobeError
from noiseprobe.measurements.executor import MeasurementExecutor
from noiseprobe.measurements.measurement import MeasurementOutputs, MeasurementRequests
from noiseprobe.measurements.outputs import MeasurementRecord, read_shard_outputs
from noiseprobe.measurements.queries import include_sources
from noiseprobe.models.runtime.model_cache import ModelCache
from noiseprobe.report.output_directory import lock_output_directory
from noiseprobe.schemas.file_names import STUDY_AUDITS_DIRECTORY
from noiseprobe.schemas.result import Result
from noiseprobe.schemas.study_result import Cell, Metric, Row
from noiseprobe.stats.sample import Labels
from noiseprobe.stats.scores_table import get_labels
from noiseprobe.steps.inputs.registered import build_audit_spec, get_tagged_settings
from noiseprobe.steps.prepare import prepare
from noiseprobe.steps.records import Plan
from noiseprobe.store import open_store
from noiseprobe.store.codecs import Array, unpack_table
from noiseprobe.store.locations import is_model_version
from noiseprobe.studies.cells import build_audit_cells, build_utility_cells
from noiseprobe.tracking.registry import ModelRegistry
from noiseprobe.tracking.runs import Run, open_run
from noiseprobe.utils.progress import log_message
from noiseprobe.workflows.audit import run_audit


@dataclass(frozen=True)
class CollectedOutputs:
    """Named arrays, each with one row for each row of `manifest`."""

    manifest: pa.Table
    values: dict[str, Array]

    @property
    def labels(self) -> Labels:
        return get_labels(self.manifest)


@dataclass
class StudyContext:
    """The state of a running study.

    Attributes:
        spec: The study's settings.
        model_cache: The models that its audits and measurements share.
        run: The study's MLflow run, which has one child run for each row.
        rows: The rows that have been added to its table.
        logged_cells: The cells whose values the next row's audit has already logged, under its own metric names.
    """

    spec: StudySpec
    model_cache: ModelCache
    run: Run
    rows: list[Row] = field(default_factory=list)
    logged_cells: dict[str, Cell] = field(default_factory=dict)

    @property
    def row_directory(self) -> Path:
        """The numbered output directory of the next row's audit."""
        return self.spec.out / STUDY_AUDITS_DIRECTORY / str(len(self.rows) + 1)

    def build_audit_spec(self, **overrides: Any) -> AuditSpec:
        """Merge the target's registry tags, the study's audit settings and `overrides`, in increasing priority."""
        target = str(self.spec.audit_settings.get("target"))
        tagged_settings = get_tagged_settings(ModelRegistry().get_version(target)) if is_model_version(target) else {}
        spec = build_audit_spec(**tagged_settings | self.spec.audit_settings | overrides, out=self.row_directory)
        if not spec.holdout:
            raise InputError("--holdout is required")
        return spec

    def run_audit(self, row_name: str, spec: AuditSpec) -> Result:
        """Run an audit in the output directory and the MLflow run of the next row."""
        log_message(f"row {len(self.rows) + 1}: {row_name}")
        row_spec = spec.model_copy(update={"out": self.row_directory})
        try:
            with lock_output_directory(self.row_directory):
                result = run_audit(row_spec, self._get_row_identity(row_name), self.model_cache)
        finally:
            self.model_cache.evict_models()
        self.logged_cells = build_audit_cells(result) | build_utility_cells(result)
        return result

    def prepare_plan(self, spec: AuditSpec) -> Plan:
        """Resolve the models and shard the images of `spec`, ignoring its attacks and auxiliary data."""
        store = open_store(spec.store)
        minimal_spec = spec.model_copy(update={"attacks": ("probe",), "aux": None})
        plan = store.get_record(prepare(minimal_spec, store, self.model_cache.resolver), Plan)
        if not plan.member_count:
            raise InputError("--members is required")
        return plan

    def collect_outputs(
        self,
        spec: AuditSpec,
        plan: Plan,
        requests: MeasurementRequests,
        reduce_outputs: Callable[[MeasurementOutputs], Mapping[str, Array]] | None = None,
    ) -> CollectedOutputs:
        """Run measurements on every image, and concatenate their outputs in the order of the manifest.

        Args:
            spec: The audit settings.
            plan: The result of `prepare_plan` for `spec`.
            requests: The measurements by name.
            reduce_outputs: A function from one shard's outputs to the arrays to keep. By default, the outputs of
                `requests` are kept.

        Raises:
            NoiseprobeError: If any output is NaN or infinite.
        """
        store, measurements = open_store(spec.store), include_sources(requests.values())
        extractor = None
        if any(measurement.role == "extractor" for measurement in measurements):
            extractor = self.model_cache.resolver.resolve_extractor(spec.extractor, spec.extractor_size)
        # Some studies read the denoiser's intermediate values, which a compiled denoiser does not expose.
        executor = MeasurementExecutor(
            spec.model_copy(update={"compile": False}),
            store,
            self.model_cache,
            plan.models,
            plan.shard_sizes,
            extractor=extractor,
        )
        for measurement in measurements:
            executor.run_measurement(measurement, plan.shards)
        self.model_cache.evict_models()

        record = store.get_record(executor.save_record("study"), MeasurementRecord)
        shard_values, digests = [], []
        for shard_outputs in read_shard_outputs(store, [record], measurements, plan.shards):
            if not shard_outputs.get_finite_mask(measurements).all():
                raise NoiseprobeError(
                    f"{spec.target}: some model outputs are NaN or infinite; run `noiseprobe audit` on it for details"
                )
            outputs = shard_outputs.select_outputs(requests)
            shard_values.append(
                reduce_outputs(outputs) if reduce_outputs else {name: outputs[name] for name in requests}
            )
            digests += shard_outputs.shard.digests
        manifest = unpack_table(store.get(plan.manifest))
        index_by_digest = {digest: index for index, digest in enumerate(digests)}
        indices = [index_by_digest[digest] for digest in manifest["digest"].to_pylist()]
        return CollectedOutputs(
            manifest,
            {name: np.concatenate([values[name] for values in shard_values])[indices] for name in shard_values[0]},
        )

    def add_row(self, name: str, cells: Mapping[str, Cell], params: Mapping[str, Any] | None = None) -> None:
        """Append a row to the table, and log `params` and the numeric `cells` that its audit has not logged."""
        new_cells = {column: cell for column, cell in cells.items() if cell != self.logged_cells.get(column)}
        self.logged_cells = {}
        with open_run("study", self._get_row_identity(name)) as run:
            run.log_params({"study": {"kind": self.spec.kind, "row": name, **(params or {})}})
            run.log_metrics(_convert_to_mlflow_metrics(new_cells))
        self.rows.append(Row(name=name, cells=dict(cells), run_id=run.id))

    def _get_row_identity(self, row_name: str) -> RunIdentity:
        return RunIdentity(title=row_name, key=f"{self.run.id} {len(self.rows)}", parent=self.run.id)


def _convert_to_mlflow_metrics(cells: Mapping[str, Cell]) -> dict[str, float]:
    metrics = {}
    for column, cell in cells.items():
        if isinstance(cell, Metric):
            name = "study/" + re.sub(r"[^\w-]+", "_", column.lower())
            metrics[name] = cell.value
            metrics |= dict(zip((f"{name}_lower", f"{name}_upper"), cell.interval or (), strict=False))
    return metrics
