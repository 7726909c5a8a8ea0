"""The `prepare` component."""

from noiseprobe.components.platform import component


@component
def prepare(
    pipeline_run: str,
    target: str,
    base: str = "auto",
    members: str = "auto",
    holdout: str = "auto",
    settings: str = "{}",
    workers: int = 4,
) -> str:
    """Resolve the models, write the images to shards, and run every check that needs no GPU.

    Args:
        pipeline_run: The ID of this run: `dsl.PIPELINE_JOB_ID_PLACEHOLDER`.
        target: The fine-tuned model, or `later` if `add_target` sets it.
        base: The public base model, or `auto` to read it from the target's tags.
        members: The directory of training images, or `auto` to read it from the tags.
        holdout: The directory of holdout images, or `auto` to read it from the tags or else use replicas.
        settings: Audit settings as YAML, or the s3:// URI of a YAML file.
        workers: The maximum number of pods among which the shards are divided.

    Returns:
        The job: a reference into the store, which the subsequent steps take as input.
    """
    from noiseprobe.jobs import prepare_job

    return prepare_job(pipeline_run, workers, settings, base=base, target=target, members=members, holdout=holdout)
