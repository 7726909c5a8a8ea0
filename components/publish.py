"""The `publish` component."""

from kfp.dsl import HTML, ClassificationMetrics, Markdown, Metrics, Output
from noiseprobe.components.platform import component


@component
def publish(
    job: str,
    summary: Output[Markdown],
    report: Output[HTML],
    metrics: Output[Metrics],
    roc: Output[ClassificationMetrics],
) -> str:
    """Write the report and the MLflow run. It succeeds for any verdict, because a failed task loses its artifacts.

    Args:
        job: The job from `reevaluate`.
        summary: A short summary of the verdict.
        report: The full report. Like the other artifacts, it contains only aggregates.
        metrics: The AUCs and true-positive rates.
        roc: The ROC curve of the strongest attack.

    Returns:
        `pass`, `fail` or `inconclusive`. A scheduled audit can also return `error`.
    """
    from noiseprobe.jobs import publish_job_artifacts

    return publish_job_artifacts(job, summary, report, metrics, roc)
