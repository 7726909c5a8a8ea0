"""The pods of a job's second stage."""

from noiseprobe.jobs.job import ESCALATE_STEP, EVALUATE_STEP, REEVALUATE_STEP, RESCORE_STEP, JobHandle
from noiseprobe.jobs.workers import run_step
from noiseprobe.models.runtime.model_cache import ModelCache
from noiseprobe.store import Ref

# Step names are part of the store keys of step outputs.
TRAINING_STEP, QUERY_STEP = "train-references", "query-references"
CONTROL_WORKER = "positive-control"  # the ID of the query worker that runs the positive control

# Each function imports its own step, as in `workers`.


def escalate_job(job_ref: str) -> tuple[list[str], list[str]]:
    """Decide whether the job needs a second stage. Return the IDs of its training workers and of its query workers.

    Both lists are empty if the first stage is final. A model that is already in the store gets no worker.
    """
    from noiseprobe.steps.escalate import escalate
    from noiseprobe.steps.records import Plan
    from noiseprobe.steps.train_references import find_untrained_groups

    def plan_second_stage(handle: JobHandle, _model_cache: ModelCache) -> Ref | None:
        return escalate(handle.job.spec, handle.store, handle.job.plan, handle.get_step_output(EVALUATE_STEP))

    run_step(job_ref, ESCALATE_STEP, plan_second_stage)
    handle = JobHandle.load(job_ref)
    if not (plan_ref := handle.find_step_output(ESCALATE_STEP)):
        return [], []
    plan = handle.store.get_record(plan_ref, Plan)
    query_workers = [str(index) for index, shards in enumerate(handle.job.worker_shards) if shards or plan.replicas]
    if plan.references and plan.references.control_key:
        query_workers.append(CONTROL_WORKER)
    return [str(index) for index in find_untrained_groups(handle.job.spec, handle.store, plan)], query_workers


def run_reference_training_worker(job_ref: str, worker_id: str) -> None:
    """Train the group of models that `worker_id` names. A retry resumes from a checkpoint in the store."""
    from noiseprobe.steps.train_references import train_references

    def train_group(handle: JobHandle, model_cache: ModelCache) -> None:
        plan_ref = handle.get_step_output(ESCALATE_STEP)
        train_references(handle.job.spec, handle.store, model_cache, plan_ref, [int(worker_id)])

    run_step(job_ref, f"{TRAINING_STEP} {worker_id}", train_group)


def run_reference_query_worker(job_ref: str, worker_id: str) -> None:
    """Query the second stage's models on the shards of `worker_id`. Call after every training worker."""
    from noiseprobe.steps.query_references import query_positive_control, query_references

    def query_shards(handle: JobHandle, model_cache: ModelCache) -> Ref | None:
        job, plan_ref = handle.job, handle.get_step_output(ESCALATE_STEP)
        if worker_id == CONTROL_WORKER:
            return query_positive_control(job.spec, handle.store, model_cache, plan_ref)
        shard_indices = job.worker_shards[int(worker_id)]
        return query_references(
            job.spec,
            handle.store,
            model_cache,
            plan_ref,
            handle.list_first_stage_outputs(),
            shard_indices,
            slice(int(worker_id), None, len(job.worker_shards)),
        )

    run_step(job_ref, f"{QUERY_STEP} {worker_id}", query_shards)


def reevaluate_job(job_ref: str) -> str:
    """Score and evaluate the outputs of both stages, if the job has a second one. Return `job_ref`."""
    if not (plan_ref := JobHandle.load(job_ref).find_step_output(ESCALATE_STEP)):
        return job_ref
    from noiseprobe.steps.evaluate import evaluate
    from noiseprobe.steps.score import score

    def score_outputs(handle: JobHandle, _model_cache: ModelCache) -> Ref:
        output_refs = handle.list_first_stage_outputs() + handle.list_worker_outputs(QUERY_STEP)
        if control_ref := handle.find_step_output(f"{QUERY_STEP} {CONTROL_WORKER}"):
            output_refs.append(control_ref)
        return score(handle.job.spec, handle.store, plan_ref, output_refs)

    def evaluate_scores(handle: JobHandle, _model_cache: ModelCache) -> Ref:
        return evaluate(handle.job.spec, handle.store, plan_ref, handle.get_step_output(RESCORE_STEP))

    run_step(job_ref, RESCORE_STEP, score_outputs)
    run_step(job_ref, REEVALUATE_STEP, evaluate_scores)
    return job_ref
