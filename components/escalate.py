"""The `escalate` component."""

from typing import NamedTuple

from noiseprobe.components.platform import component


@component
def escalate(job: str) -> NamedTuple("Workers", [("training_workers", list[str]), ("query_workers", list[str])]):  # type: ignore[valid-type]
    """Decide whether the audit needs its second stage. After a clear fail, both lists of workers are empty.

    Args:
        job: The job from `evaluate`.

    Returns:
        training_workers: The items of a `dsl.ParallelFor` over `train_references`.
        query_workers: The items of a `dsl.ParallelFor` over `query_references`.
    """
    from noiseprobe.jobs import escalate_job

    return escalate_job(job)
