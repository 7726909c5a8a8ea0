"""The `check_training` component."""

from noiseprobe.components.platform import component


@component
def check_training(
    base: str, model_name: str, defense: str = "none", training: str = "{}", settings: str = "{}"
) -> None:
    """Validate the base model and the settings of `finetune` before any GPU is used.

    Args:
        base: The public base model.
        model_name: The name of the registered model in MLflow.
        defense: `none`, `augment`, `ss-e` or `ss-e+augment`.
        training: Fine-tuning settings as YAML, or the s3:// URI of a YAML file.
        settings: Audit settings. The preprocessing settings, `seed` and `base_config` also apply to training.
    """
    from noiseprobe.jobs import check_training_inputs

    check_training_inputs(base, defense, model_name, training, settings)
