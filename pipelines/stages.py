"""The subgraphs that the pipelines share."""

from typing import Any

from kfp import dsl
from kfp.dsl import pipeline_context

from noiseprobe import components
from noiseprobe.jobs.job import AUTO, DEFERRED_TARGET, EXTRACT_STEP

RUN_ID = dsl.PIPELINE_JOB_ID_PLACEHOLDER
INVERT_LOOP_ID, GENERATE_LOOP_ID, VERSION_LOOP_ID, TRAINING_LOOP_ID, QUERY_LOOP_ID, EXTRACT_LOOP_ID = range(1, 7)
CANDIDATE_LOOP_ID = 7


def create_loop(loop_id: int, items: Any, parallelism: int) -> dsl.ParallelFor:
    """Return a `ParallelFor` named `for-loop-<loop_id>`.

    By default each sub-pipeline names its loop `for-loop-1`, and the compiler renames the duplicates in an order that
    differs between processes. Unique IDs make the compiled file deterministic, which `pipeline upload` relies on.
    """
    for _ in range(loop_id - 1):
        pipeline_context.Pipeline.get_default_pipeline().get_next_group_id()
    return dsl.ParallelFor(items, parallelism=parallelism)


def build_worker_pipeline(platform: components.Platform, component: Any, loop_id: int) -> Any:
    """Return a sub-pipeline that runs `component` on a GPU once for each worker.

    The loop must be the only task of its pipeline: otherwise kfp.local confuses the loop item with task outputs.
    """

    @dsl.pipeline(name=f"{component.name}-shards")
    def run_workers(job: str, workers: list[str]) -> None:
        with create_loop(loop_id, workers, platform.parallelism) as worker:
            platform.on_gpu(component(job=job, worker=worker))

    return run_workers


class Stages:
    """Adds groups of tasks, configured for `platform`, to the pipeline that is being defined."""

    def __init__(self, platform: components.Platform) -> None:
        self.platform = platform
        self._invert_shards = build_worker_pipeline(platform, components.invert, INVERT_LOOP_ID)
        self._generate_shards = build_worker_pipeline(platform, components.generate, GENERATE_LOOP_ID)
        self._extract_shards = build_worker_pipeline(platform, components.extract, EXTRACT_LOOP_ID)
        self._train_references = build_worker_pipeline(platform, components.train_references, TRAINING_LOOP_ID)
        self._query_references = build_worker_pipeline(platform, components.query_references, QUERY_LOOP_ID)
        self._audit_versions = self._build_version_pipeline()

    def invert(self, job: Any) -> tuple[Any, dsl.PipelineTask]:
        """Add the inversion of `job`, and return the job's worker IDs and the inversion task, for `conclude`."""
        workers = self.platform.on_cpu(components.list_workers(job=job)).output
        return workers, self._invert_shards(job=job, workers=workers).set_caching_options(False)

    def conclude(self, job: Any, workers: Any, inverted: dsl.PipelineTask) -> dsl.PipelineTask:
        """Add the generate, extract, score and evaluate tasks, the second stage, and the publish task.

        Args:
            job: The output of `prepare` or `add_target`.
            workers: The worker IDs from `invert`.
            inverted: The inversion task from `invert`.

        Returns:
            The publish task. Its output "Output" is the verdict.
        """
        generate_task = self._generate_shards(job=job, workers=workers).set_caching_options(False).after(inverted)
        extraction_workers = self.platform.on_cpu(components.list_workers(job=job, step=EXTRACT_STEP)).output
        extract_task = self._extract_shards(job=job, workers=extraction_workers).set_caching_options(False)
        score_task = self.platform.on_cpu(components.score(job=job)).after(extract_task.after(generate_task))
        evaluate_task = self.platform.on_cpu(components.evaluate(job=score_task.output))
        return self.platform.on_cpu(components.publish(job=self._escalate(evaluate_task.output)))

    def audit_versions(self, models: Any, settings: Any, *, needs_outputs: bool = False) -> dsl.PipelineTask:
        """Add the `find_new_models` task and the audits of its jobs, and return the task of those audits."""
        find_task = components.find_new_models(
            pipeline_run=RUN_ID,
            models=models,
            settings=settings,
            workers=self.platform.parallelism,
            needs_outputs=needs_outputs,
        )
        return self._audit_versions(jobs=self.platform.on_cpu(find_task).outputs["Output"]).set_caching_options(False)

    def _escalate(self, job: Any) -> Any:
        """Add the second stage of the evaluated `job`, and return the job to publish. Its loops may be empty."""
        workers = self.platform.on_cpu(components.escalate(job=job)).outputs
        train_task = self._train_references(job=job, workers=workers["training_workers"]).set_caching_options(False)
        query_task = self._query_references(job=job, workers=workers["query_workers"]).set_caching_options(False)
        return self.platform.on_cpu(components.reevaluate(job=job)).after(query_task.after(train_task)).output

    def split_and_prepare(
        self, base: Any, data: Any, holdout_fraction: Any, settings: Any, after: dsl.PipelineTask
    ) -> tuple[dict[str, Any], dsl.PipelineTask]:
        """Split `data` and prepare a job with a deferred target. Return the two datasets and the prepare task."""
        split_task = components.split(data=data, holdout_fraction=holdout_fraction, settings=settings)
        self.platform.on_cpu(split_task).after(after)
        datasets = {name: split_task.outputs[name] for name in ("members", "holdout")}
        prepare_task = components.prepare(
            pipeline_run=RUN_ID,
            base=base,
            target=DEFERRED_TARGET,
            settings=settings,
            workers=self.platform.parallelism,
            **datasets,
        )
        return datasets, self.platform.on_cpu(prepare_task)

    def finetune_target(self, prepare_task: dsl.PipelineTask, title: Any, parent: Any = AUTO, **inputs: Any) -> Any:
        """Fine-tune a model with `inputs` for the `finetune` component, and return the job that audits it.

        Training starts after `prepare_task` has checked the data, and runs concurrently with the inversion.
        """
        gpu_count = self.platform.gpu.finetune_count if self.platform.gpu.enabled else 1
        finetune_task = components.finetune(
            pipeline_run=RUN_ID, title=title, parent=parent, processes=gpu_count, **inputs
        )
        self.platform.on_gpu(finetune_task, gpu_count).after(prepare_task)
        add_target_task = components.add_target(
            job=prepare_task.output, target=finetune_task.output, title=title, parent=parent
        )
        return self.platform.on_cpu(add_target_task).output

    def _build_version_pipeline(self) -> Any:
        """Return a sub-pipeline that audits each of a list of prepared jobs."""

        @dsl.pipeline(name="audit-version")
        def audit_version(prepared_job: str) -> None:
            self.conclude(prepared_job, *self.invert(prepared_job))

        @dsl.pipeline(name="audit-versions")
        def audit_versions(jobs: list[str]) -> None:
            # The audits run sequentially, so that the GPU limit applies and each reuses the base's cached outputs.
            with create_loop(VERSION_LOOP_ID, jobs, parallelism=1) as job:
                audit_version(prepared_job=job).set_caching_options(False)

        return audit_versions
