"""The `train_references` component."""

from noiseprobe.components.platform import component


@component
def train_references(job: str, worker: str) -> None:
    """Train a group of reference models or replicas, or the positive control's model. Run it on a GPU; a retry resumes.

    Args:
        job: The job from `evaluate`.
        worker: An item of `training_workers` from `escalate`.
    """
    from noiseprobe.jobs import run_reference_training_worker

    run_reference_training_worker(job, worker)
