"""The results of a pipeline run for `pipeline submit --wait`, read from MLflow without access to the store."""

import os
from pathlib import Path

from noiseprobe.config.defenses import COMPARED_DEFENSES
from noiseprobe.errors import InputError
from noiseprobe.report.output_directory import clear_outputs, write_output
from noiseprobe.report.summaries import render_junit, render_markdown
from noiseprobe.schemas.file_names import JUNIT_FILE, SUMMARY_FILE
from noiseprobe.schemas.result import Result
from noiseprobe.tracking.pipeline_results import RECIPE_RUN_TITLE, read_expected_audits, read_pipeline_results
from noiseprobe.tracking.server import TrackingServer

VERDICTS_WORST_FIRST = ("fail", "error", "inconclusive", "pass")
GATED_PIPELINES = ("audit", "finetune-and-audit", "audit-recipe", "harden")  # their runs fail without a pass


def prepare_result_collection(output_directory: Path | None) -> None:
    """Clear earlier outputs from `output_directory`, and check that MLflow is reachable. Call before submitting."""
    if output_directory:
        clear_outputs(output_directory)
    if not os.environ.get("MLFLOW_TRACKING_URI"):
        raise InputError("--wait reads the verdict from the cluster's MLflow server; set MLFLOW_TRACKING_URI")
    TrackingServer()


def collect_run_results(
    pipeline_name: str, run_id: str, state: str, output_directory: Path | None
) -> tuple[dict[str, Result | None], str]:
    """Return the result of each audit by its title, or None if it has none, and the worst verdict.

    A run that failed anywhere but at its gate adds an error, even if its completed audits passed.

    Args:
        pipeline_name: A pipeline's name, such as "audit".
        run_id: The ID of the Kubeflow run.
        state: The run's terminal state in Kubeflow.
        output_directory: If set, it receives the JUnit and Markdown summaries.
    """
    results = read_pipeline_results(run_id)
    if pipeline_name == "audit-recipe":  # the pooled verdict accounts for the single audits
        results = {title: result for title, result in results.items() if title == RECIPE_RUN_TITLE}
    expected_audits = _list_expected_audits(pipeline_name, run_id)
    results = dict.fromkeys(expected_audits or ()) | results
    has_failed_gate = pipeline_name in GATED_PIPELINES and any(
        result and result.verdict != "pass" for result in results.values()
    )
    is_idle = expected_audits == []
    if (state != "SUCCEEDED" and not has_failed_gate) or not (results or is_idle):
        results[f"pipeline run {run_id}"] = None
    if output_directory:
        write_output(output_directory / JUNIT_FILE, render_junit(results).encode())
        write_output(output_directory / SUMMARY_FILE, render_markdown(results).encode())
    verdicts = [result.verdict if result else "error" for result in results.values()]
    return results, min(verdicts, key=VERDICTS_WORST_FIRST.index, default="pass")


def _list_expected_audits(pipeline_name: str, run_id: str) -> list[str] | None:
    """Return the MLflow run names that must have a result, or None if they are not known in advance."""
    if pipeline_name == "compare-defenses":
        return list(COMPARED_DEFENSES)
    return read_expected_audits(run_id) if pipeline_name == "audit-new-models" else None
