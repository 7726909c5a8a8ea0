"""The `find_new_models` component."""

from kfp.dsl import Markdown, Output
from noiseprobe.components.platform import component


@component
def find_new_models(
    pipeline_run: str,
    summary: Output[Markdown],
    models: str = "*",
    settings: str = "{}",
    workers: int = 4,
    needs_outputs: bool = False,
) -> list[str]:
    """Prepare an audit of each registered version that has no verdict for the current data and policy.

    Args:
        pipeline_run: The ID of this run: `dsl.PIPELINE_JOB_ID_PLACEHOLDER`.
        summary: A table with the state of each version.
        models: A glob pattern for the names of registered models, such as `faces-*`.
        settings: Audit settings as YAML, or the s3:// URI of a YAML file.
        workers: The maximum number of pods among which the shards of one audit are divided.
        needs_outputs: Whether to audit a version again if the store lacks the outputs of its audit, which `pool` reads.

    Returns:
        The jobs. The list is empty if no version needs an audit.
    """
    from noiseprobe.jobs import prepare_new_models

    return prepare_new_models(pipeline_run, workers, models, settings, summary.path, needs_outputs=needs_outputs)
