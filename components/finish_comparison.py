"""The `finish_comparison` component."""

from kfp.dsl import Markdown, Output
from noiseprobe.components.platform import component


@component
def finish_comparison(pipeline_run: str, summary: Output[Markdown]) -> None:
    """Tabulate the results of the defenses. Run it after the `publish` task of every defense.

    Args:
        pipeline_run: The ID of this run: `dsl.PIPELINE_JOB_ID_PLACEHOLDER`.
        summary: A table with the verdicts and metrics of each defense.
    """
    from noiseprobe.jobs import finish_comparison_run

    finish_comparison_run(pipeline_run, summary.path)
