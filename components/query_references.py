"""The `query_references` component."""

from noiseprobe.components.platform import component


@component
def query_references(job: str, worker: str) -> None:
    """Query the second stage's models on one worker's shards. Run it on a GPU, after every `train_references` task.

    Args:
        job: The job from `evaluate`.
        worker: An item of `query_workers` from `escalate`.
    """
    from noiseprobe.jobs import run_reference_query_worker

    run_reference_query_worker(job, worker)
