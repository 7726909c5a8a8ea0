"""Creating a job from pipeline parameters."""

from pathlib import Path
from typing import Any

from noiseprobe.config.settings import list_overridden_limits
from noiseprobe.config.spec import AuditSpec, RunIdentity
from noiseprobe.jobs.job import AUTO, DEFERRED_TARGET, Job, JobHandle, assign_shards, create_run_identity
from noiseprobe.models.resolver import ModelResolver
from noiseprobe.steps.inputs.registered import apply_team_policy, build_audit_spec, load_settings
from noiseprobe.steps.prepare import add_target, prepare
from noiseprobe.steps.records import Plan
from noiseprobe.store import Ref, open_store
from noiseprobe.store.downloads import DownloadCache
from noiseprobe.tracking.runs import Run
from noiseprobe.tracking.server import TrackingServer

MIN_SHARDS_PER_WORKER = 8  # at the default shard size; with fewer, startup dominates a pod's run time


def prepare_job(pipeline_run: str, max_workers: int, settings: str, **parameters: str) -> str:
    """Validate the inputs of an audit, create its job, and return the job's reference.

    Args:
        pipeline_run: The ID of the Kubeflow run.
        max_workers: The maximum number of pods among which the shards are divided.
        settings: Audit settings as YAML, or the location of a YAML file.
        **parameters: Pipeline parameters, which override `settings` unless they are `AUTO`.
    """
    TrackingServer()  # fail before any GPU is used if MLflow is unavailable
    spec = build_spec_from_parameters(settings, **parameters)
    run_identity = create_run_identity(pipeline_run, f"audit {spec.target}")
    overridden_limits = list_overridden_limits(load_settings(settings, "settings"))
    job_ref = create_job(spec, run_identity, max_workers, overridden_limits=overridden_limits)
    if spec.target != DEFERRED_TARGET:  # for a deferred target, the finetune step does this check
        check_mlflow_uploads(job_ref)
    return job_ref


def add_job_target(job_ref: str, target: str, title: str, parent: str) -> str:
    """Return a new job that audits `target` with the data and inversions of `job_ref`, whose target was deferred.

    The new job logs to the MLflow run of the target's training, which `title` and `parent` identify.
    """
    handle = JobHandle.load(job_ref)
    spec = apply_team_policy(handle.job.spec.model_copy(update={"target": target}), handle.job.overridden_limits)
    with DownloadCache() as downloads:
        plan_ref = add_target(spec, handle.store, ModelResolver(downloads), handle.job.plan)
    run_identity = create_run_identity(str(handle.job.run.pipeline_run), title, parent)
    updates = {"spec": spec, "plan": plan_ref, "run": run_identity, "inversion_job": handle.ref}
    return handle.store.put_record(handle.job.model_copy(update=updates))


def build_spec_from_parameters(settings: str, **parameters: str) -> AuditSpec:
    """Return the spec for `settings`, overridden by each of `parameters` that is not `AUTO`."""
    overrides: dict[str, Any] = {name: value for name, value in parameters.items() if value != AUTO}
    return build_audit_spec(
        **load_settings(settings, "settings") | overrides | {"out": Path("out"), "store": None, "config": None}
    )


def create_job(
    spec: AuditSpec,
    run_identity: RunIdentity,
    max_workers: int,
    *,
    scheduled: bool = False,
    overridden_limits: tuple[str, ...] = (),
) -> Ref:
    """Run the prepare step, assign its shards to at most `max_workers` workers, and store the job."""
    store = open_store()
    with DownloadCache() as downloads:
        plan_ref = prepare(spec, store, ModelResolver(downloads), with_target=spec.target != DEFERRED_TARGET)
    plan = store.get_record(plan_ref, Plan)
    # A worker gets many shards, because every pod must download and load the models, and a retry resumes anyway.
    min_shards = 1 if spec.shard_images else MIN_SHARDS_PER_WORKER
    worker_count, extraction_worker_count = (
        max(1, min(max_workers, len(shards) // min_shards)) for shards in (plan.shards, plan.prompt_shards)
    )
    worker_shards = assign_shards(len(plan.shards), worker_count, has_auxiliary=bool(plan.auxiliary))
    job = Job(
        spec=spec,
        plan=plan_ref,
        run=run_identity,
        worker_shards=worker_shards,
        extraction_worker_count=extraction_worker_count,
        scheduled=scheduled,
        overridden_limits=overridden_limits,
    )
    return store.put_record(job)


def check_mlflow_uploads(job_ref: str) -> None:
    """Raise an error if the job's MLflow run rejects artifact uploads."""
    Run(TrackingServer(), "audit", JobHandle.load(job_ref).job.run).check_uploads()
