"""Creating jobs for the registered versions that have no verdict for the current data and policy."""

import random
from fnmatch import fnmatchcase
from pathlib import Path

from noiseprobe.config.spec import MODEL_SETTINGS
from noiseprobe.errors import InfrastructureError, InputError
from noiseprobe.jobs.job import create_run_identity
from noiseprobe.jobs.preparation import build_spec_from_parameters, check_mlflow_uploads, create_job
from noiseprobe.jobs.publishing import record_audit_error
from noiseprobe.report.summaries import render_markdown_table
from noiseprobe.schemas.file_names import RESULT_FILE
from noiseprobe.schemas.result import Result
from noiseprobe.steps.inputs.registered import (
    RESTRICTED_ATTACKER_SETTINGS,
    TAGS_BY_SETTING,
    compute_audit_key,
    load_settings,
)
from noiseprobe.store import open_store
from noiseprobe.store.locations import find_file
from noiseprobe.tracking.pipeline_results import SCHEDULE_COMMAND, record_expected_audits
from noiseprobe.tracking.registry import ModelRegistry, ModelVersion
from noiseprobe.tracking.tags import FILES_TAG, VERDICT_TAG
from noiseprobe.tracking.verdicts import NO_AUDIT_KEY, is_audit_current, remove_stale_aliases
from noiseprobe.utils.progress import log_message

MAX_AUDITS_PER_RUN = 50  # further versions are deferred to the next scheduled run


def prepare_new_models(
    pipeline_run: str,
    max_workers: int,
    model_pattern: str,
    settings: str,
    summary_path: str,
    *,
    needs_outputs: bool = False,
) -> list[str]:
    """Create a job for each version that needs an audit, and return the jobs' references.

    The prepare step runs here, on a CPU node, so that a model that fails its checks never uses a GPU.

    Args:
        pipeline_run: The ID of the Kubeflow run.
        max_workers: The maximum number of pods among which the shards of one job are divided.
        model_pattern: A glob pattern for the names of registered models.
        settings: Audit settings as YAML, or the location of a YAML file.
        summary_path: The file that receives a Markdown table with the state of each version.
        needs_outputs: Whether a version also needs an audit if `find_current_outputs` finds none.
    """
    # An unavailable store or invalid settings must fail the run, instead of being recorded as an error of each model.
    open_store().find_ref("nothing")
    _validate_shared_settings(settings)
    registry = ModelRegistry()
    versions = list_matching_versions(registry, model_pattern)
    # In a fixed order, a model that crashes its pod in every run could starve the models after it.
    random.shuffle(versions)
    job_refs: list[str] = []
    states = {}
    expected_audits = []
    for version in versions:
        if not any(tag in version.tags for tag in TAGS_BY_SETTING.values()):
            states[version.uri] = "skipped: it has no tags that name its data"
            continue
        run_identity = create_run_identity(pipeline_run, f"audit {version.uri}")
        try:
            spec = build_spec_from_parameters(settings, target=version.uri)
            audit_key = compute_audit_key(spec, version)
            is_current = is_audit_current(version, audit_key, registry.get_team_policy(version.name))
            if is_current and (not needs_outputs or find_current_outputs(version, audit_key)):
                remove_stale_aliases(registry, version, registry.get_version(version.uri).tags)
                states[version.uri] = f"already audited: {version.tags.get(VERDICT_TAG)}"
                continue
            if len(job_refs) == MAX_AUDITS_PER_RUN:
                states[version.uri] = "deferred to the next scheduled run"
            else:
                job_refs.append(create_job(spec, run_identity, max_workers, scheduled=True))
                states[version.uri] = "audited in this run"
        except Exception as error:  # one version's error must not stop the others
            log_message(f"{version.uri} cannot be audited: {type(error).__name__}: {error}")
            if isinstance(error, InputError) and not isinstance(error, InfrastructureError):
                # Each scheduled run retries the version, which needs no GPU, and reports to the same MLflow run.
                error_identity = run_identity.model_copy(update={"key": f"{version.uri} error"})
                record_audit_error(version.uri, error_identity, NO_AUDIT_KEY)
                states[version.uri] = "ERROR: see this step's log"
            else:
                states[version.uri] = "POSTPONED, with its tags unchanged: see this step's log"
        expected_audits.append(run_identity.title)
    record_expected_audits(create_run_identity(pipeline_run, SCHEDULE_COMMAND), expected_audits)
    if job_refs:
        check_mlflow_uploads(job_refs[0])
    table = render_markdown_table(["Version", "State"], sorted(states.items()))
    Path(summary_path).write_text(f"## {len(job_refs)} to audit\n\n{table}", encoding="utf-8")
    return job_refs


def list_matching_versions(registry: ModelRegistry, model_pattern: str) -> list[ModelVersion]:
    return [version for version in registry.list_versions() if fnmatchcase(version.name, model_pattern)]


def find_current_outputs(version: ModelVersion, audit_key: str) -> str | None:
    """Return the output directory of the last pipeline audit of `version`, if it still exists and has `audit_key`."""
    location = version.tags.get(FILES_TAG)
    if not location or version.tags.get(VERDICT_TAG) == "error" or not (data := find_file(f"{location}/{RESULT_FILE}")):
        return None
    record = Result.model_validate_json(data).provenance.get("registry", {})
    return location if (record.get("version_uri"), record.get("audit_key")) == (version.uri, audit_key) else None


def _validate_shared_settings(settings: str) -> None:
    """Raise InputError if `settings` is invalid, or contains a setting that must come from each version's tags."""
    per_version_settings = {*TAGS_BY_SETTING, *MODEL_SETTINGS, *RESTRICTED_ATTACKER_SETTINGS}
    if forbidden_settings := sorted(load_settings(settings, "settings").keys() & per_version_settings):
        raise InputError(
            f"settings: '{forbidden_settings[0]}' cannot be set for a scheduled run, "
            "which audits each version as its own tags describe it"
        )
    build_spec_from_parameters(settings, **dict.fromkeys([*TAGS_BY_SETTING, "target"], "unused"))
