"""The `finetune` component."""

from noiseprobe.components.platform import component


@component
def finetune(
    pipeline_run: str,
    base: str,
    members: str,
    holdout: str,
    model_name: str,
    title: str,
    defense: str = "none",
    training: str = "{}",
    settings: str = "{}",
    parent: str = "auto",
    processes: int = 1,
) -> str:
    """Fine-tune a model and register it in MLflow, with tags that name its data. Run it on GPUs; a retry resumes.

    Args:
        pipeline_run: The ID of this run: `dsl.PIPELINE_JOB_ID_PLACEHOLDER`.
        base: The public base model.
        members: The directory of training images.
        holdout: The directory of holdout images. It is recorded in a tag and never read.
        model_name: The name of the registered model in MLflow.
        title: The name of the MLflow run that the training and its audit share.
        defense: `none`, `distill`, `dp-sgd`, `augment`, `ss-e` or `ss-e+augment`.
        training: Fine-tuning settings as YAML, or the s3:// URI of a YAML file.
        settings: Audit settings. The preprocessing settings, `seed` and `base_config` also apply to training.
        parent: The ID of a parent MLflow run, or `auto` for none.
        processes: The number of training processes, which must equal the task's GPU count.

    Returns:
        The registered version, as `models:/NAME/NUMBER`.
    """
    from noiseprobe.jobs import finetune_model

    return finetune_model(
        pipeline_run,
        title,
        parent,
        model_name,
        training,
        settings,
        base=base,
        data=members,
        holdout=holdout,
        defense=defense,
        processes=processes,
    )
