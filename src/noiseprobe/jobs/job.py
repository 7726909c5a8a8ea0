"""The record of a job, and the outputs that its steps have saved in the store."""

from dataclasses import dataclass, replace

from pydantic import Field

from noiseprobe.config.spec import AuditSpec, RunIdentity
from noiseprobe.errors import NoiseprobeError
from noiseprobe.schemas.record import Record
from noiseprobe.store import Ref, Store, open_store
from noiseprobe.utils.hashing import hash_values

AUTO = "auto"  # the value of an unset parameter, because some Kubeflow versions treat an empty default as missing
DEFERRED_TARGET = "later"  # the value of `target` while the model is still being trained

# Step names are part of the store keys of step outputs.
CALIBRATE_STEP = "calibrate"
INVERT_STEP = "invert"
GENERATE_STEP = "generate"
EXTRACT_STEP = "extract"
SCORE_STEP = "score"
EVALUATE_STEP = "evaluate"
ESCALATE_STEP = "escalate"  # its output is the plan of the second stage, if that runs
REEVALUATE_STEP = "reevaluate"
RESCORE_STEP = "rescore"


class Job(Record):
    """The inputs of one audit in a pipeline. `purge` reads the stored fields `spec`, `run` and `shares`.

    Attributes:
        spec: The audit's settings.
        plan: The reference of its `Plan`.
        run: The MLflow run that receives the result.
        worker_shards: The shard indices of each worker. A worker without any processes the auxiliary images.
        extraction_worker_count: The number of workers of the extract step, which take the shards in turn.
        inversion_job: Another job, whose inversions this job reuses.
        scheduled: Whether the job belongs to a scheduled run, whose other jobs an invalid model must not stop.
        overridden_limits: The names of the limits that override the team policy of a deferred target.
    """

    spec: AuditSpec
    plan: Ref
    run: RunIdentity
    worker_shards: list[list[int]] = Field(validation_alias="shares", serialization_alias="shares")
    extraction_worker_count: int = 1
    inversion_job: Ref | None = None
    scheduled: bool = False
    overridden_limits: tuple[str, ...] = ()

    def count_workers(self, step_name: str) -> int:
        return self.extraction_worker_count if step_name == EXTRACT_STEP else len(self.worker_shards)


@dataclass(frozen=True)
class JobHandle:
    """A loaded job, with access to the outputs of its steps.

    Outputs are looked up in the store by step name, because Kubeflow's backends collect a loop's outputs differently.
    """

    ref: Ref
    job: Job
    store: Store

    @staticmethod
    def load(job_ref: str) -> "JobHandle":
        """Load a job from the default store. After calibration, `job` is the calibrated record; `ref` never changes."""
        store = open_store()
        handle = JobHandle(Ref(job_ref), store.get_record(Ref(job_ref), Job), store)
        calibrated_ref = handle.find_step_output(CALIBRATE_STEP)
        return replace(handle, job=store.get_record(calibrated_ref, Job)) if calibrated_ref else handle

    def save_step_output(self, step_name: str, output_ref: Ref) -> None:
        """Record `output_ref` as the output of `step_name`, unless the step already has one."""
        self.store.put_if_absent(hash_values(self.ref, step_name), output_ref.encode())

    def find_step_output(self, step_name: str) -> Ref | None:
        pointer_ref = self.store.find_ref(hash_values(self.ref, step_name))
        return Ref(self.store.get(pointer_ref).decode()) if pointer_ref else None

    def get_step_output(self, step_name: str) -> Ref:
        if output_ref := self.find_step_output(step_name):
            return output_ref
        raise NoiseprobeError(f"the {step_name} step has not run for this job")

    def list_worker_outputs(self, step_name: str) -> list[Ref]:
        """Return the outputs that the workers of `step_name` saved. The `complete` control detects a missing one."""
        inversion_job = self.job.inversion_job
        source = JobHandle.load(inversion_job) if step_name == INVERT_STEP and inversion_job else self
        output_refs = (
            source.find_step_output(f"{step_name} {index}") for index in range(self.job.count_workers(step_name))
        )
        return [output_ref for output_ref in output_refs if output_ref]

    def list_first_stage_outputs(self) -> list[Ref]:
        return [ref for name in (INVERT_STEP, GENERATE_STEP, EXTRACT_STEP) for ref in self.list_worker_outputs(name)]


def create_run_identity(pipeline_run: str, title: str, parent: str = AUTO) -> RunIdentity:
    """Return the identity of the MLflow run named `title`, which is the same in all pods of `pipeline_run`."""
    # An unresolved placeholder would give every pipeline run the same MLflow run.
    if "{{" in pipeline_run:
        raise NoiseprobeError("pipeline_run: this Kubeflow backend does not resolve the run ID placeholder; upgrade it")
    return RunIdentity(
        title=title, key=f"{pipeline_run} {title}", parent=None if parent == AUTO else parent, pipeline_run=pipeline_run
    )


def assign_shards(shard_count: int, worker_count: int, *, has_auxiliary: bool) -> list[list[int]]:
    """Distribute shard indices round-robin. With `has_auxiliary`, add a worker for the auxiliary images."""
    worker_shards = [list(range(index, shard_count, worker_count)) for index in range(worker_count)]
    return [*worker_shards, []] if has_auxiliary else worker_shards


def list_worker_ids(job_ref: str, step_name: str = GENERATE_STEP) -> list[str]:
    """Return the index of each worker of a step, as the strings that a Kubeflow loop iterates over."""
    return [str(index) for index in range(JobHandle.load(job_ref).job.count_workers(step_name))]
