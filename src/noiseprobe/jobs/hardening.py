"""The pods of the `harden` pipeline. They keep the split and the candidates in one directory of the store."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from noiseprobe.config.spec import HardenSpec, RunIdentity
from noiseprobe.errors import InputError
from noiseprobe.hardening.candidates import BASELINE, list_candidates
from noiseprobe.hardening.search import COMMAND, audit_finalists, create_child_identity, prepare_search
from noiseprobe.hardening.trials import run_trial
from noiseprobe.jobs.job import create_run_identity
from noiseprobe.jobs.training import get_checkpoint_uri
from noiseprobe.report.hardening import write_hardening_outputs
from noiseprobe.report.hardening_directory import (
    CANDIDATES_DIRECTORY,
    DATA_DIRECTORY,
    FINAL_AUDIT_DIRECTORY,
    MODEL_DIRECTORY,
    PAGE_FILE,
)
from noiseprobe.schemas.file_names import SUMMARY_FILE
from noiseprobe.schemas.hardening import Candidate, SplitCounts
from noiseprobe.schemas.record import Record
from noiseprobe.steps.inputs.registered import load_settings
from noiseprobe.store import Ref, open_store
from noiseprobe.store.downloads import DownloadCache
from noiseprobe.store.layout import SPLIT_SOURCE_FILE, SPLITS_DIRECTORY
from noiseprobe.store.locations import copy_directory, find_file, normalize_location, read_file
from noiseprobe.tracking.runs import Run, open_run
from noiseprobe.tracking.server import TrackingServer
from noiseprobe.tracking.tags import FILES_TAG
from noiseprobe.utils.hashing import hash_values
from noiseprobe.utils.progress import log_message

if TYPE_CHECKING:
    from kfp.dsl import HTML, Markdown

CANDIDATE_FILE = "candidate.json"  # marks a candidate's directory as complete


class SearchJob(Record):
    """A search in a pipeline. `location` has the layout of the command's output directory."""

    spec: HardenSpec
    location: str
    counts: SplitCounts
    is_conditional: bool
    run: RunIdentity
    run_id: str

    @property
    def data_location(self) -> str:
        return f"{self.location}/{DATA_DIRECTORY}"

    def get_candidate_location(self, candidate: Candidate) -> str:
        return f"{self.location}/{CANDIDATES_DIRECTORY}/{candidate.name}"

    def read_candidate(self, candidate: Candidate) -> Candidate:
        return Candidate.model_validate_json(read_file(f"{self.get_candidate_location(candidate)}/{CANDIDATE_FILE}"))

    def list_candidates(self) -> list[Candidate]:
        """Return all candidates, starting with the baseline, which must be finished."""
        others = list_candidates(self.spec, self.read_candidate(BASELINE), is_conditional=self.is_conditional)
        return [BASELINE, *others]


def prepare_search_job(pipeline_run: str, base: str, data: str, model_name: str, budget: int, settings: str) -> str:
    """Validate the inputs, copy the split into the store, start the MLflow run, and return the job's reference."""
    store, identity = open_store(), create_run_identity(pipeline_run, COMMAND)
    parameters = {"base": base, "data": data, "register_as": model_name, "budget": budget}
    if misplaced_names := sorted(load_settings(settings, "settings").keys() & parameters.keys()):
        raise InputError(f"settings: '{misplaced_names[0]}' is a parameter of the pipeline")
    # `purge` finds this directory as it finds a split.
    location = f"{store.backend.location}/{SPLITS_DIRECTORY}/{hash_values(COMMAND, pipeline_run)[:16]}"
    with DownloadCache() as downloads:
        directory = downloads.create_scratch_directory()
        overrides = parameters | {"out": directory, "store": None, "config": None}
        spec = HardenSpec.build(**load_settings(settings, "settings") | overrides)
        base_ref, counts = prepare_search(spec, directory / DATA_DIRECTORY)
        (directory / SPLIT_SOURCE_FILE).write_text(normalize_location(data), encoding="utf-8")
        copy_directory(directory, location)
    run = Run(TrackingServer(), COMMAND, identity)
    run.check_uploads()
    return store.put_record(
        SearchJob(
            spec=spec,
            location=location,
            counts=counts,
            is_conditional=base_ref.is_conditional,
            run=identity,
            run_id=run.id,
        )
    )


def list_candidate_ids(job_ref: str) -> list[str]:
    """Return the indices of the candidates that follow the baseline, as the strings of a Kubeflow loop."""
    return [str(index) for index in range(1, len(_load_job(job_ref).list_candidates()))]


def run_candidate_trial(job_ref: str, index: int) -> None:
    """Train and audit one candidate, and copy its directory to the store. A retry resumes."""
    job = _load_job(job_ref)
    candidate = job.list_candidates()[index] if index else BASELINE
    location = job.get_candidate_location(candidate)
    if find_file(f"{location}/{CANDIDATE_FILE}"):
        return
    identity = create_child_identity(job.run_id, candidate.name)
    checkpoint_uri = get_checkpoint_uri(Run(TrackingServer(), "finetune", identity).id)
    with _upload_directory(location) as directory:
        candidate = run_trial(
            job.spec, job.data_location, candidate, directory, identity, checkpoint_uri=checkpoint_uri
        )
    with _upload_directory(location) as directory:
        (directory / CANDIDATE_FILE).write_text(candidate.model_dump_json(), encoding="utf-8")


def conclude_search_job(job_ref: str, summary: "Markdown", report: "HTML") -> str:
    """Run the final audits, register the model that passes, write the component's artifacts, and return the verdict."""
    job = _load_job(job_ref)
    candidates = [job.read_candidate(candidate) for candidate in job.list_candidates()]
    with DownloadCache() as downloads, open_run(COMMAND, job.run) as run, _upload_directory(job.location) as directory:

        @cache
        def download_candidate(name: str) -> Path:
            return downloads.fetch_dataset(f"{job.location}/{CANDIDATES_DIRECTORY}/{name}")

        hardening, audit_directory = audit_finalists(
            job.spec, job.data_location, job.counts, candidates, lambda item: download_candidate(item.name), run
        )
        for candidate in (item for item in hardening.candidates if item.final):
            destination = directory / CANDIDATES_DIRECTORY / candidate.name / FINAL_AUDIT_DIRECTORY
            copy_directory(download_candidate(candidate.name) / FINAL_AUDIT_DIRECTORY, str(destination))
        if hardening.selected and hardening.outcome:
            model_location = f"{job.get_candidate_location(hardening.outcome)}/{MODEL_DIRECTORY}"
            hardening = hardening.model_copy(update={"model": model_location})
        write_hardening_outputs(directory, hardening, audit_directory, run)
        run.set_tags({FILES_TAG: job.location})
        for artifact, name in ((summary, SUMMARY_FILE), (report, PAGE_FILE)):
            Path(artifact.path).write_bytes((directory / name).read_bytes())
    log_message(f"{hardening.verdict}: the candidates and their audits are in {job.location}")
    return hardening.verdict


def _load_job(job_ref: str) -> SearchJob:
    return open_store().get_record(Ref(job_ref), SearchJob)


@contextmanager
def _upload_directory(location: str) -> Iterator[Path]:
    """Yield a scratch directory, and copy it to `location` if the block succeeds."""
    with DownloadCache() as downloads:
        directory = downloads.create_scratch_directory()
        yield directory
        copy_directory(directory, location)
