"""The `start_comparison` component."""

from noiseprobe.components.platform import component


@component
def start_comparison(pipeline_run: str) -> str:
    """Create the parent MLflow run, which gets one child run for each defense.

    Args:
        pipeline_run: The ID of this run: `dsl.PIPELINE_JOB_ID_PLACEHOLDER`.

    Returns:
        The ID of the MLflow run.
    """
    from noiseprobe.jobs import start_comparison_run

    return start_comparison_run(pipeline_run)
