"""The `generate` component."""

from noiseprobe.components.platform import component


@component
def generate(job: str, worker: str) -> None:
    """Query the target and the base model on one worker's shards. Run it on a GPU, after every `invert` task.

    Args:
        job: The job from `prepare` or `add_target`.
        worker: A worker ID from `list_workers`.
    """
    from noiseprobe.jobs import run_generation_worker

    run_generation_worker(job, worker)
