"""The `pool` component."""

from kfp.dsl import HTML, Markdown, Metrics, Output
from noiseprobe.components.platform import component


@component
def pool(
    pipeline_run: str,
    models: str,
    summary: Output[Markdown],
    report: Output[HTML],
    metrics: Output[Metrics],
    settings: str = "{}",
) -> str:
    """Combine the audits of registered versions into a verdict on their recipe. Run it after those audits.

    Args:
        pipeline_run: The ID of this run: `dsl.PIPELINE_JOB_ID_PLACEHOLDER`.
        models: A glob pattern for the names of registered models, such as `customer-*`.
        summary: A short summary of the verdict.
        report: The full report. Like the other artifacts, it contains only aggregates.
        metrics: The AUCs, true-positive rates and numbers of copies.
        settings: The settings of the audits, as YAML or the s3:// URI of a YAML file.

    Returns:
        `pass`, `fail` or `inconclusive`.
    """
    from noiseprobe.jobs import pool_registered_models

    return pool_registered_models(pipeline_run, models, settings, summary, report, metrics)
