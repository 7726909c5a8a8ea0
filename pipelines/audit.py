"""The pipeline that audits one model."""

from typing import Any

from kfp import dsl
from noiseprobe.pipelines.stages import RUN_ID, Stages

from noiseprobe import components


def build_pipeline(platform: components.Platform) -> Any:
    stages = Stages(platform)

    @dsl.pipeline(name="noiseprobe-audit")
    def audit(
        target: str, base: str = "auto", members: str = "auto", holdout: str = "auto", settings: str = "{}"
    ) -> None:
        """Test whether an attacker can infer which images a model was trained on. The run fails unless it passes.

        Args:
            target: The fine-tuned model: models:/NAME@ALIAS, models:/NAME/NUMBER, runs:/ID/model, s3://... or a Hub ID.
                Further adapters follow ` + `.
            base: The public model that it was fine-tuned from, or `auto` to read it from a registered version's tags.
            members: The s3:// directory of its training images, or `auto` to read it from the tags.
            holdout: The s3:// directory of images that it was not trained on, or `auto` for the tags or replicas.
            settings: Audit settings as YAML, such as {exposure: api, group_by: person}, or a YAML file's s3:// URI.
        """
        locations = {"target": target, "base": base, "members": members, "holdout": holdout}
        prepare_task = platform.on_cpu(
            components.prepare(pipeline_run=RUN_ID, settings=settings, workers=platform.parallelism, **locations)
        )
        publish_task = stages.conclude(prepare_task.output, *stages.invert(prepare_task.output))
        platform.on_cpu(components.gate(verdict=publish_task.outputs["Output"]))

    return audit
