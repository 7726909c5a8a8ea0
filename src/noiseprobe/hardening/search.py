"""The steps of `harden`, which run in one process or as the pods of a pipeline."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from noiseprobe.config.spec import HardenSpec, RunIdentity
from noiseprobe.config.types import Verdict
from noiseprobe.errors import ErrorCollector, InputError
from noiseprobe.hardening import datasets
from noiseprobe.hardening.candidates import BASELINE, check_defenses, list_candidates
from noiseprobe.hardening.selection import find_closest, list_finalists
from noiseprobe.hardening.trials import (
    build_audit_spec,
    build_training_spec,
    run_final_audit,
    run_trial,
    summarize_audit,
)
from noiseprobe.models.model_ref import ModelRef
from noiseprobe.models.resolver import ModelResolver
from noiseprobe.report.hardening import write_hardening_outputs
from noiseprobe.report.hardening_directory import (
    CANDIDATES_DIRECTORY,
    DATA_DIRECTORY,
    FINAL_AUDIT_DIRECTORY,
    MODEL_DIRECTORY,
    SEARCH_AUDIT_DIRECTORY,
)
from noiseprobe.schemas.hardening import Candidate, Hardening, SplitCounts
from noiseprobe.schemas.result import Result
from noiseprobe.steps.inputs.validation import validate_inputs
from noiseprobe.store import open_store
from noiseprobe.store.downloads import DownloadCache
from noiseprobe.store.locations import are_nested, normalize_location
from noiseprobe.tracking.runs import Run, open_run
from noiseprobe.training.finetune import finetune, resolve_training_inputs
from noiseprobe.utils.progress import log_message
from noiseprobe.versions import get_library_versions

COMMAND = "harden"


def harden(spec: HardenSpec) -> Hardening:
    """Run the whole search, and write its outputs to `spec.out`. A second call reuses all finished work."""
    if os.path.lexists(spec.out / MODEL_DIRECTORY):
        raise InputError(f"{spec.out / MODEL_DIRECTORY}: exists and is not an output of harden; choose another --out")
    data_location = str(spec.out / DATA_DIRECTORY)
    base, counts = prepare_search(spec, spec.out / DATA_DIRECTORY)
    # `purge` reads this record to find the audits of the copies.
    copy_record = {"source": normalize_location(spec.data), "copy": normalize_location(data_location)}
    open_store(spec.store).put(json.dumps(copy_record).encode())

    def get_directory(candidate: Candidate) -> Path:
        return spec.out / CANDIDATES_DIRECTORY / candidate.name

    with open_run(COMMAND, RunIdentity(title=f"harden {spec.out}")) as run:
        run.check_uploads()

        def evaluate_candidate(candidate: Candidate) -> Candidate:
            identity = create_child_identity(run.id, candidate.name)
            return run_trial(spec, data_location, candidate, get_directory(candidate), identity)

        baseline = evaluate_candidate(BASELINE)
        others = list_candidates(spec, baseline, is_conditional=base.is_conditional)
        candidates = [baseline, *map(evaluate_candidate, others)]
        hardening, audit_directory = audit_finalists(spec, data_location, counts, candidates, get_directory, run)
        if hardening.selected and hardening.outcome:
            model_directory = _copy_model(get_directory(hardening.outcome) / MODEL_DIRECTORY, spec.out)
            hardening = hardening.model_copy(update={"model": str(model_directory.resolve())})
        return write_hardening_outputs(spec.out, hardening, audit_directory, run)


def prepare_search(spec: HardenSpec, data_directory: Path) -> tuple[ModelRef, SplitCounts]:
    """Validate the inputs of training and of the audits, and split the dataset into `data_directory`."""
    if are_nested(normalize_location(spec.data), normalize_location(str(spec.out))):
        raise InputError(f"--out ({spec.out}) and --data ({spec.data}) must not contain each other")
    with DownloadCache() as downloads:
        resolver, errors = ModelResolver(downloads), ErrorCollector()
        training_spec = build_training_spec(spec, str(data_directory), BASELINE, spec.out)
        inputs = resolve_training_inputs(
            training_spec.model_copy(update={"data": spec.data, "validation": None}), resolver
        )
        check_defenses(spec, is_conditional=inputs.base.is_conditional)
        audit_spec = build_audit_spec(spec, target=spec.base, members=spec.data)
        validate_inputs(audit_spec, None, resolver, errors, open_store(spec.store))
        errors.raise_if_any()
        return inputs.base, datasets.get_or_create_split(spec, inputs.data_path, data_directory)


def audit_finalists(
    spec: HardenSpec,
    data_location: str,
    counts: SplitCounts,
    candidates: Sequence[Candidate],
    get_directory: Callable[[Candidate], Path],
    run: Run,
) -> tuple[Hardening, Path | None]:
    """Give the final verdicts, and register the most useful candidate that passes if `spec.register_as` is set.

    Args:
        spec: The search's settings.
        data_location: The directory or s3:// URI of the split.
        counts: The sizes of its sets.
        candidates: The results of `run_trial`, starting with the baseline.
        get_directory: Returns the local directory that contains a candidate's model and its search audit.
        run: The search's MLflow run.

    Returns:
        The search's record, and the directory of the audit that its verdict is from, if any candidate learned.
    """
    results: dict[str, Result] = {}
    selected = None
    for candidate in list_finalists(candidates, spec.policy, counts):
        log_message(f"final audit of {candidate.name}")
        identity = create_child_identity(run.id, f"{candidate.name} (final audit)")
        results[candidate.name] = run_final_audit(spec, data_location, get_directory(candidate), identity)
        if results[candidate.name].verdict != "pass":
            break
        selected = candidate
    closest = (
        None if selected else next((item for item in candidates if item.name in results), find_closest(candidates))
    )
    outcome = selected or closest
    verdict: Verdict = "inconclusive"
    audit_directory = None
    if outcome and outcome.name in results:
        verdict, audit_directory = results[outcome.name].verdict, get_directory(outcome) / FINAL_AUDIT_DIRECTORY
    elif outcome and outcome.search:  # It is ruled out, so this is not a pass.
        verdict, audit_directory = outcome.search.verdict, get_directory(outcome) / SEARCH_AUDIT_DIRECTORY

    version_uri = None
    if selected and spec.register_as:  # The model is finished, so this only uploads it.
        overrides = {"register_as": spec.register_as, "holdout": f"{data_location}/{datasets.FINAL_HOLDOUT}"}
        identity = create_child_identity(run.id, f"{selected.name} (final audit)")
        training_spec = build_training_spec(spec, data_location, selected, get_directory(selected), **overrides)
        version_uri = finetune(training_spec.model_copy(update={"run": identity})).version_uri
    hardening = Hardening(
        verdict=verdict,
        exposure=spec.exposure,
        policy=spec.policy,
        counts=counts,
        candidates=[
            item.model_copy(update={"final": summarize_audit(results[item.name])}) if item.name in results else item
            for item in candidates
        ],
        selected=selected.name if selected else None,
        closest=closest.name if closest else None,
        version_uri=version_uri,
        provenance={
            "created": run.start_time,
            "mlflow": run.identifiers,
            "versions": get_library_versions("noiseprobe"),
        },
    )
    return hardening, audit_directory


def create_child_identity(parent_run_id: str, title: str) -> RunIdentity:
    return RunIdentity(title=title, key=f"{parent_run_id} {title}", parent=parent_run_id)


def _copy_model(source: Path, output_directory: Path) -> Path:
    with tempfile.TemporaryDirectory(dir=output_directory, prefix=".model.") as staging_directory:
        copy = Path(shutil.copytree(source, Path(staging_directory, MODEL_DIRECTORY)))
        return copy.rename(output_directory / MODEL_DIRECTORY)
