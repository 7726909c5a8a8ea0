"""The `extract` component."""

from noiseprobe.components.platform import component


@component
def extract(job: str, worker: str) -> None:
    """Draw one worker's samples for the search for copies. Run it on a GPU, after every `generate` task.

    Args:
        job: The job from `prepare` or `add_target`.
        worker: A worker ID from `list_workers` with the step `extract`.
    """
    from noiseprobe.jobs import run_extraction_worker

    run_extraction_worker(job, worker)
