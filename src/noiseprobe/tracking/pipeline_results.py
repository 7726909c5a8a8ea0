"""Lookup of a Kubeflow pipeline run's audits in MLflow."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from noiseprobe.config.spec import RunIdentity
from noiseprobe.errors import InputError
from noiseprobe.schemas.file_names import RESULT_FILE
from noiseprobe.schemas.result import Result
from noiseprobe.tracking.runs import Run
from noiseprobe.tracking.server import TrackingServer
from noiseprobe.tracking.tags import COMMAND_TAG, PIPELINE_RUN_TAG, VERDICT_TAG

SCHEDULE_COMMAND = "audit-new-models"
RECIPE_RUN_TITLE = "recipe"  # of the pooled result in a run of audit-recipe
SCHEDULE_EXPERIMENT_SUFFIX = "-schedule"
EXPECTED_AUDITS_FILE = "expected_audits.json"
EXPERIMENTS_PER_QUERY = 500  # each id is an SQL parameter, and databases limit their number


def read_pipeline_results(pipeline_run_id: str) -> dict[str, Result | None]:
    """Return each audit's result by its MLflow run name. It is None for an audit that is unfinished or in error."""
    tracking_server = TrackingServer()
    results: dict[str, Result | None] = {}
    for run in _search_pipeline_runs(tracking_server, pipeline_run_id):
        has_verdict = run.data.tags.get(VERDICT_TAG, "error") != "error"
        if has_verdict or run.data.tags.get(COMMAND_TAG) in ("audit", "finetune"):
            name = run.info.run_name
            name = f"{name} ({run.info.run_id})" if name in results else name
            results[name] = (
                Result.model_validate_json(_read_artifact(tracking_server, run, RESULT_FILE)) if has_verdict else None
            )
    return dict(sorted(results.items()))


def record_expected_audits(identity: RunIdentity, audit_names: Sequence[str]) -> None:
    """Record the audits of a scheduled run, to distinguish a run without audits from one with missing results."""
    run = Run(TrackingServer(SCHEDULE_EXPERIMENT_SUFFIX), SCHEDULE_COMMAND, identity)
    run.log_texts({EXPECTED_AUDITS_FILE: json.dumps(sorted(audit_names))})
    run.end("FINISHED")


def read_expected_audits(pipeline_run_id: str) -> list[str] | None:
    """Return the names that `record_expected_audits` stored, or None if it did not complete."""
    tracking_server = TrackingServer()
    for run in _search_pipeline_runs(tracking_server, pipeline_run_id):
        if run.data.tags.get(COMMAND_TAG) == SCHEDULE_COMMAND and run.info.status == "FINISHED":
            return list(json.loads(_read_artifact(tracking_server, run, EXPECTED_AUDITS_FILE)))
    return None


def _search_pipeline_runs(tracking_server: TrackingServer, pipeline_run_id: str) -> Iterator[Any]:
    if not pipeline_run_id.replace("-", "").isalnum():
        raise InputError(f"{pipeline_run_id!r} is not the id of a pipeline run")
    # Search all experiments, because the pods may log to a different one than this process.
    experiments = tracking_server.search_all(tracking_server.client.search_experiments)
    experiment_ids = sorted({experiment.experiment_id for experiment in experiments})
    for offset in range(0, len(experiment_ids), EXPERIMENTS_PER_QUERY):
        id_batch = experiment_ids[offset : offset + EXPERIMENTS_PER_QUERY]
        yield from tracking_server.search_all(
            tracking_server.client.search_runs, id_batch, f"tags.`{PIPELINE_RUN_TAG}` = '{pipeline_run_id}'"
        )


def _read_artifact(tracking_server: TrackingServer, run: Any, name: str) -> bytes:
    with tracking_server.translate_errors(), tempfile.TemporaryDirectory() as directory:
        return Path(tracking_server.client.download_artifacts(run.info.run_id, name, directory)).read_bytes()
