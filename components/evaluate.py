"""The `evaluate` component."""

from noiseprobe.components.platform import component


@component
def evaluate(job: str) -> str:
    """Compute the statistics, the distribution shift controls and the verdict of the first stage.

    Args:
        job: The job from `score`.

    Returns:
        The same job.
    """
    from noiseprobe.jobs import evaluate_job

    return evaluate_job(job)
