"""The `invert` component."""

from noiseprobe.components.platform import component


@component
def invert(job: str, worker: str) -> None:
    """Invert one worker's shards to noise with the base model. Run it on a GPU.

    Args:
        job: The job from `prepare`.
        worker: A worker ID from `list_workers`.
    """
    from noiseprobe.jobs import run_inversion_worker

    run_inversion_worker(job, worker)
