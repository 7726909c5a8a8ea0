"""The `add_target` component."""

from noiseprobe.components.platform import component


@component
def add_target(job: str, target: str, title: str, parent: str = "auto") -> str:
    """Set the target of a job that was prepared before the model was trained.

    Args:
        job: A job from `prepare` with the target `later`. Several targets can share it and its inversions.
        target: The fine-tuned model.
        title: The name of the MLflow run that the training and its audit share.
        parent: The ID of a parent MLflow run, or `auto` for none.

    Returns:
        A new job, for `generate` and the subsequent steps.
    """
    from noiseprobe.jobs import add_job_target

    return add_job_target(job, target, title, parent)
