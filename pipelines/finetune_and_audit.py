"""The pipeline that splits a dataset, fine-tunes a model and audits it."""

from typing import Any

from kfp import dsl
from noiseprobe.pipelines.stages import Stages

from noiseprobe import components


def build_pipeline(platform: components.Platform) -> Any:
    stages = Stages(platform)

    @dsl.pipeline(name="noiseprobe-finetune-and-audit")
    def finetune_and_audit(
        base: str = "google/ddpm-cifar10-32",
        data: str = "demo",
        model_name: str = "noiseprobe-demo",
        defense: str = "none",
        holdout_fraction: float = 0.5,
        training: str = "{}",
        settings: str = "{}",
    ) -> None:
        """Split images, fine-tune a model on the members, register it and audit it. The run fails unless it passes.

        Args:
            base: The public base model: a Hub ID, s3://... or models:/...
            data: The s3:// directory of all the images, or `demo` for 100 sample faces.
            model_name: The name under which the fine-tuned model is registered in MLflow.
            defense: none, distill, dp-sgd, augment, ss-e or ss-e+augment. ss-e requires a text-conditional model.
            holdout_fraction: The fraction of the images to exclude from training. A pass needs about 300 in each set.
            training: Fine-tuning settings as YAML, such as {epochs: 20, lora_rank: 8}, or a YAML file's s3:// URI.
            settings: Audit settings as YAML, such as {resolution: 512, group_by: person}, or a YAML file's s3:// URI.
        """
        training_inputs = {
            "base": base,
            "model_name": model_name,
            "defense": defense,
            "training": training,
            "settings": settings,
        }
        check_task = platform.on_cpu(components.check_training(**training_inputs))
        datasets, prepare_task = stages.split_and_prepare(base, data, holdout_fraction, settings, after=check_task)
        job = stages.finetune_target(prepare_task, title=model_name, **training_inputs, **datasets)
        publish_task = stages.conclude(job, *stages.invert(prepare_task.output))
        platform.on_cpu(components.gate(verdict=publish_task.outputs["Output"]))

    return finetune_and_audit
