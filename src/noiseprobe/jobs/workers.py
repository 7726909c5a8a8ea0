"""The pods that run the steps of a job from `invert` to `evaluate`."""

from collections.abc import Callable

from noiseprobe.errors import InvalidModelError
from noiseprobe.jobs.job import (
    CALIBRATE_STEP,
    EVALUATE_STEP,
    EXTRACT_STEP,
    GENERATE_STEP,
    INVERT_STEP,
    SCORE_STEP,
    Job,
    JobHandle,
    assign_shards,
)
from noiseprobe.models.runtime.model_cache import ModelCache, open_model_cache
from noiseprobe.store import Ref
from noiseprobe.utils.progress import log_message

MODEL_ERROR_STEP = "refused"  # the stored step name under which an invalid model's error is saved

# Each function imports its own step, because a pod runs only one, and the others' libraries take seconds to load.


def run_inversion_worker(job_ref: str, worker_id: str) -> None:
    """Invert the shards that the job assigns to `worker_id`, after calibrating the job if it requires that."""
    from noiseprobe.steps.invert import invert

    def invert_shards(handle: JobHandle, model_cache: ModelCache) -> Ref:
        job = handle.job
        return invert(job.spec, handle.store, model_cache, job.plan, job.worker_shards[int(worker_id)])

    _calibrate_job(job_ref)
    run_step(job_ref, f"{INVERT_STEP} {worker_id}", invert_shards)


def run_generation_worker(job_ref: str, worker_id: str) -> None:
    """Query the models on the shards that the job assigns to `worker_id`. Call after every inversion worker."""
    from noiseprobe.steps.generate import generate

    def generate_shards(handle: JobHandle, model_cache: ModelCache) -> Ref:
        job, inversion_refs = handle.job, handle.list_worker_outputs(INVERT_STEP)
        return generate(
            job.spec, handle.store, model_cache, job.plan, inversion_refs, job.worker_shards[int(worker_id)]
        )

    # A deferred target is calibrated only here. If that selects another view, the shared inversions do not apply.
    _calibrate_job(job_ref)
    handle = JobHandle.load(job_ref)
    if not handle.job.inversion_job and handle.store.get_record(handle.ref, Job).inversion_job:
        run_inversion_worker(job_ref, worker_id)
    run_step(job_ref, f"{GENERATE_STEP} {worker_id}", generate_shards)


def run_extraction_worker(job_ref: str, worker_id: str) -> None:
    """Sample the prompt shards of `worker_id`. Call after every generation worker, which may calibrate the job."""
    from noiseprobe.steps.extract import extract

    def sample_prompts(handle: JobHandle, model_cache: ModelCache) -> Ref:
        job = handle.job
        return extract(
            job.spec, handle.store, model_cache, job.plan, slice(int(worker_id), None, job.extraction_worker_count)
        )

    run_step(job_ref, f"{EXTRACT_STEP} {worker_id}", sample_prompts)


def score_job(job_ref: str) -> str:
    """Score the outputs of all workers, and return `job_ref` for the next task."""
    from noiseprobe.steps.score import score

    def score_outputs(handle: JobHandle, _model_cache: ModelCache) -> Ref:
        return score(handle.job.spec, handle.store, handle.job.plan, handle.list_first_stage_outputs())

    run_step(job_ref, SCORE_STEP, score_outputs)
    return job_ref


def evaluate_job(job_ref: str) -> str:
    """Compute the statistics and the verdict from the job's scores, and return `job_ref` for the next task."""
    from noiseprobe.steps.evaluate import evaluate

    def evaluate_scores(handle: JobHandle, _model_cache: ModelCache) -> Ref:
        return evaluate(handle.job.spec, handle.store, handle.job.plan, handle.get_step_output(SCORE_STEP))

    run_step(job_ref, EVALUATE_STEP, evaluate_scores)
    return job_ref


def _calibrate_job(job_ref: str) -> None:
    """Calibrate the job if its plan requires it. Concurrent workers all continue with the first saved result."""
    from noiseprobe.steps.calibrate import calibrate
    from noiseprobe.steps.records import Plan

    def store_calibrated_job(handle: JobHandle, model_cache: ModelCache) -> Ref:
        store, job = handle.store, handle.job
        plan_ref = calibrate(job.spec, store, model_cache, job.plan)
        plan = store.get_record(plan_ref, Plan)
        has_auxiliary = bool(plan.auxiliary)
        has_same_shards = plan.shards == store.get_record(job.plan, Plan).shards
        worker_count = len(job.worker_shards) - has_auxiliary
        updates = {
            "plan": plan_ref,
            "worker_shards": assign_shards(len(plan.shards), worker_count, has_auxiliary=has_auxiliary),
            "inversion_job": job.inversion_job if has_same_shards else None,
        }
        return store.put_record(job.model_copy(update=updates))

    handle = JobHandle.load(job_ref)
    if handle.store.get_record(handle.job.plan, Plan).needs_calibration:
        run_step(job_ref, CALIBRATE_STEP, store_calibrated_job)


def run_step(job_ref: str, step_name: str, compute_output: Callable[[JobHandle, ModelCache], Ref | None]) -> None:
    """Save the result of `compute_output` as the output of `step_name`, unless it is None.

    In a scheduled job, an InvalidModelError is saved instead of raised, and the later steps of that job are skipped.
    Every other error fails the pod, so that Kubeflow can retry it.
    """
    handle = JobHandle.load(job_ref)
    if handle.find_step_output(MODEL_ERROR_STEP):
        return
    try:
        with open_model_cache() as model_cache:
            if output_ref := compute_output(handle, model_cache):
                handle.save_step_output(step_name, output_ref)
    except InvalidModelError as error:
        if not handle.job.scheduled:
            raise
        log_message(f"{handle.job.spec.target} cannot be audited: {error}")
        handle.save_step_output(MODEL_ERROR_STEP, handle.store.put(str(error).encode()))
