"""The pipeline that searches for the most useful fine-tune that passes."""

from typing import Any

from kfp import dsl
from noiseprobe.pipelines.stages import CANDIDATE_LOOP_ID, RUN_ID, build_worker_pipeline

from noiseprobe import components
from noiseprobe.config.defaults import BUDGET


def build_pipeline(platform: components.Platform) -> Any:
    train_candidates = build_worker_pipeline(platform, components.train_candidate, CANDIDATE_LOOP_ID)

    @dsl.pipeline(name="noiseprobe-harden")
    def harden(
        data: str,
        base: str = "CompVis/stable-diffusion-v1-4",
        model_name: str = "noiseprobe-hardened",
        budget: int = BUDGET,
        settings: str = "{}",
    ) -> None:
        """Search defenses, and register the most useful model that passes. The run fails if none does.

        Args:
            data: The s3:// directory of all the images, with their captions. A pass needs at least about 750.
            base: The public base model: a Hub ID, s3://... or models:/...
            model_name: The name under which the model that passes is registered in MLflow.
            budget: The most candidates to train, including the undefended one.
            settings: Training and audit settings as YAML, such as {lora_rank: 8, group_by: person}, or an s3:// URI.
        """
        prepare_task = components.prepare_search(
            pipeline_run=RUN_ID, base=base, data=data, model_name=model_name, budget=budget, settings=settings
        )
        job = platform.on_cpu(prepare_task).output
        baseline_task = platform.on_gpu(components.train_candidate(job=job)).set_display_name("train undefended")
        workers = platform.on_cpu(components.list_candidates(job=job)).after(baseline_task).output
        candidates_task = train_candidates(job=job, workers=workers).set_caching_options(False)
        conclude_task = platform.on_gpu(components.conclude_search(job=job)).after(candidates_task)
        platform.on_cpu(components.gate(verdict=conclude_task.outputs["Output"]))

    return harden
