"""The pipeline that fine-tunes and audits one model for each defense."""

from typing import Any

from kfp import dsl
from noiseprobe.pipelines.stages import RUN_ID, Stages

from noiseprobe import components
from noiseprobe.config.defenses import COMPARED_DEFENSES


def build_pipeline(platform: components.Platform) -> Any:
    stages = Stages(platform)

    @dsl.pipeline(name="noiseprobe-compare-defenses")
    def compare_defenses(
        data: str,
        base: str = "CompVis/stable-diffusion-v1-4",
        model_name: str = "noiseprobe-defenses",
        holdout_fraction: float = 0.5,
        training: str = "{}",
        settings: str = "{}",
    ) -> None:
        """Fine-tune on one split with no defense, augment, ss-e and ss-e+augment, and compare the four audits.

        Args:
            data: The s3:// directory of all the images, with their captions.
            base: The public text-to-image model: a Hub ID, s3://... or models:/...
            model_name: The name under which the four models are registered in MLflow.
            holdout_fraction: The fraction of the images to exclude from training. A pass needs about 300 in each set.
            training: Fine-tuning settings as YAML, such as {epochs: 20, lora_rank: 8}, or a YAML file's s3:// URI.
            settings: Audit settings as YAML, such as {resolution: 512, group_by: person}, or a YAML file's s3:// URI.
        """
        training_inputs = {"base": base, "model_name": model_name, "training": training, "settings": settings}
        check_task = platform.on_cpu(components.check_training(defense="ss-e+augment", **training_inputs))
        datasets, prepare_task = stages.split_and_prepare(base, data, holdout_fraction, settings, after=check_task)
        parent_run = platform.on_cpu(components.start_comparison(pipeline_run=RUN_ID)).after(prepare_task).output
        workers, invert_task = stages.invert(prepare_task.output)
        publish_tasks = []
        for defense in COMPARED_DEFENSES:
            job = stages.finetune_target(
                prepare_task, title=defense, parent=parent_run, defense=defense, **training_inputs, **datasets
            )
            publish_tasks.append(stages.conclude(job, workers, invert_task).set_display_name(f"publish {defense}"))
        platform.on_cpu(components.finish_comparison(pipeline_run=RUN_ID)).after(*publish_tasks)

    return compare_defenses
