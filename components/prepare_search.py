"""The `prepare_search` component."""

from noiseprobe.components.platform import component


@component
def prepare_search(pipeline_run: str, base: str, data: str, model_name: str, budget: int, settings: str = "{}") -> str:
    """Validate the inputs of `harden`, and split its images into those of the search and those of the final audit.

    Args:
        pipeline_run: The ID of this run: `dsl.PIPELINE_JOB_ID_PLACEHOLDER`.
        base: The public base model.
        data: The directory of all the images.
        model_name: The name under which the model that passes is registered in MLflow.
        budget: The most candidates to train.
        settings: Further settings of `harden` as YAML, or the s3:// URI of a YAML file.

    Returns:
        The reference of the search's job.
    """
    from noiseprobe.jobs import prepare_search_job

    return prepare_search_job(pipeline_run, base, data, model_name, int(budget), settings)
