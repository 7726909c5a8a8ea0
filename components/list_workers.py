"""The `list_workers` component."""

from noiseprobe.components.platform import component


@component
def list_workers(job: str, step: str = "generate") -> list[str]:
    """List the workers among which a job's shards are divided.

    Args:
        job: The job from `prepare` or `add_target`.
        step: `extract`, or `generate` for the workers that `invert` and `generate` share.

    Returns:
        At least one worker ID, as the items of a `dsl.ParallelFor` over `invert`, `generate` or `extract`.
    """
    from noiseprobe.jobs import list_worker_ids

    return list_worker_ids(job, step)
