"""The scheduled pipeline, which audits the registered versions that have no current verdict."""

from typing import Any

from kfp import dsl
from noiseprobe.pipelines.stages import Stages

from noiseprobe import components


def build_pipeline(platform: components.Platform) -> Any:
    stages = Stages(platform)

    @dsl.pipeline(name="noiseprobe-audit-new-models")
    def audit_new_models(models: str = "*", settings: str = "{}") -> None:
        """Audit each registered version that has no verdict for the current data and policy. Run it on a schedule.

        Args:
            models: A glob pattern for the names of registered models, such as faces-*.
            settings: Audit settings as YAML, such as {policy: {max_auc: 0.55}}, or a YAML file's s3:// URI.
        """
        stages.audit_versions(models, settings)

    return audit_new_models
