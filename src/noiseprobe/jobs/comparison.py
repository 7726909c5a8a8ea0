"""The parent MLflow run of the compare-defenses pipeline, and its summary table."""

from pathlib import Path
from statistics import fmean

from noiseprobe.config.types import EXPOSURES
from noiseprobe.errors import NoiseprobeError
from noiseprobe.jobs.job import create_run_identity
from noiseprobe.report.markdown import render_markdown_table
from noiseprobe.report.messages import format_auc
from noiseprobe.report.utility import format_loss_gain
from noiseprobe.schemas.file_names import SUMMARY_FILE
from noiseprobe.schemas.result import Result
from noiseprobe.tracking.pipeline_results import read_pipeline_results
from noiseprobe.tracking.runs import Run, open_run
from noiseprobe.tracking.server import TrackingServer

RUN_TITLE = "compare-defenses"


def start_comparison_run(pipeline_run: str) -> str:
    """Create the parent MLflow run for the pipeline run with the ID `pipeline_run`, and return its ID."""
    return Run(TrackingServer(), RUN_TITLE, create_run_identity(pipeline_run, RUN_TITLE)).id


def finish_comparison_run(pipeline_run: str, summary_path: str) -> None:
    """Write a Markdown table of the defenses to the parent MLflow run and to `summary_path`, and end that run.

    Raises:
        NoiseprobeError: An audit of `pipeline_run` has no result in MLflow.
    """
    audits = read_pipeline_results(pipeline_run)
    results = {defense: result for defense, result in audits.items() if result}
    if not results or len(results) < len(audits):
        missing_audits = ", ".join(defense for defense in audits if defense not in results) or "any audit"
        raise NoiseprobeError(f"cannot compare the defenses: MLflow has no result for {missing_audits}")
    attacks = list(dict.fromkeys(attack for result in results.values() for attack in result.attacks))
    with open_run(RUN_TITLE, create_run_identity(pipeline_run, RUN_TITLE)) as run:
        rows = []
        for defense, result in results.items():
            verdicts = [verdict or "untested" for verdict in map(result.verdicts.get, EXPOSURES)]
            aucs = [format_auc(result.attacks[attack]) if attack in result.attacks else "not run" for attack in attacks]
            rows.append(
                [defense, *verdicts, *aucs, format_loss_gain(result.utility), _format_dropped_fraction(run, result)]
            )
        header = [
            "Defense",
            *(f"{exposure} verdict" for exposure in EXPOSURES),
            *(f"{attack} AUC" for attack in attacks),
            "Loss gain",
            "Samples dropped",
        ]
        summary = "## Defenses\n\n" + render_markdown_table(header, rows)
        run.log_texts({SUMMARY_FILE: summary})
    Path(summary_path).write_text(summary, encoding="utf-8")


def _format_dropped_fraction(parent_run: Run, result: Result) -> str:
    """Return the mean fraction of samples that SS-e dropped while the model of `result` was trained."""
    with parent_run.tracking_server.translate_errors():
        history = parent_run.client.get_metric_history(result.provenance["mlflow"]["run_id"], "train/dropped_share")
    return f"{fmean(metric.value for metric in history):.0%}" if history else "none"
