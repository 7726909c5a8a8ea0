"""The `score` component."""

from noiseprobe.components.platform import component


@component
def score(job: str) -> str:
    """Score every image, search for copies and check the model outputs. Run it after every `extract` task.

    Args:
        job: The job from `prepare` or `add_target`.

    Returns:
        The same job.
    """
    from noiseprobe.jobs import score_job

    return score_job(job)
