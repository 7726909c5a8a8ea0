"""The `reevaluate` component."""

from noiseprobe.components.platform import component


@component
def reevaluate(job: str) -> str:
    """Compute the final verdict from the attacks of both stages. Run it after every `query_references` task.

    Args:
        job: The job from `evaluate`.

    Returns:
        The same job.
    """
    from noiseprobe.jobs import reevaluate_job

    return reevaluate_job(job)
