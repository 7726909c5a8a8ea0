"""The pipeline that gives one verdict on many registered models that share a training recipe."""

from typing import Any

from kfp import dsl
from noiseprobe.pipelines.stages import RUN_ID, Stages

from noiseprobe import components


def build_pipeline(platform: components.Platform) -> Any:
    stages = Stages(platform)

    @dsl.pipeline(name="noiseprobe-audit-recipe")
    def audit_recipe(models: str, settings: str = "{}") -> None:
        """Audit the versions that lack a current audit, and pool all into one verdict. The run fails unless it passes.

        Args:
            models: A glob pattern for the registered models that were trained with the recipe, such as customer-*.
            settings: Audit settings as YAML, such as {exposure: prompt}, or a YAML file's s3:// URI.
        """
        audit_task = stages.audit_versions(models, settings, needs_outputs=True)
        pool_task = components.pool(pipeline_run=RUN_ID, models=models, settings=settings)
        platform.on_cpu(components.gate(verdict=platform.on_cpu(pool_task).after(audit_task).outputs["Output"]))

    return audit_recipe
