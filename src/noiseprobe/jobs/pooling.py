"""The pod that pools the audits of registered versions into a verdict on their recipe."""

from pathlib import Path
from typing import TYPE_CHECKING

from noiseprobe.config.settings import get_strictest_policy
from noiseprobe.config.spec import PoolSpec
from noiseprobe.config.types import EXPOSURES
from noiseprobe.errors import InfrastructureError, InputError
from noiseprobe.jobs.job import create_run_identity
from noiseprobe.jobs.preparation import build_spec_from_parameters
from noiseprobe.jobs.scheduled import find_current_outputs, list_matching_versions
from noiseprobe.schemas.file_names import REPORT_FILE, SUMMARY_FILE
from noiseprobe.schemas.result import Notice
from noiseprobe.steps.inputs.registered import compute_audit_key
from noiseprobe.store.downloads import DownloadCache
from noiseprobe.tracking.pipeline_results import RECIPE_RUN_TITLE
from noiseprobe.tracking.registry import ModelRegistry
from noiseprobe.tracking.results import get_result_metrics
from noiseprobe.tracking.tags import format_verdict_tag
from noiseprobe.utils.progress import log_message
from noiseprobe.workflows.pool import pool

if TYPE_CHECKING:
    from kfp.dsl import HTML, Markdown, Metrics


def pool_registered_models(
    pipeline_run: str, model_pattern: str, settings: str, summary: "Markdown", report: "HTML", metrics: "Metrics"
) -> str:
    """Pool the current audits of the versions whose names match `model_pattern`, and return the verdict.

    A version without a current audit prevents a pass. The policy has the strictest limits of any version.
    """
    versions = list_matching_versions(ModelRegistry(), model_pattern)
    specs_by_location = {}
    for version in versions:
        try:
            spec = build_spec_from_parameters(settings, target=version.uri)
            location = find_current_outputs(version, compute_audit_key(spec, version))
        except InputError as error:
            if isinstance(error, InfrastructureError):
                raise
            location = None
        if location:
            specs_by_location[location] = spec
        else:
            log_message(f"{version.uri} has no current audit")
    if len(specs_by_location) < 2:
        raise InputError(
            f"models: {len(specs_by_location)} of the {len(versions)} versions have an audit, but a pool needs two"
        )
    notices = [
        Notice(
            text=f"The recorded {exposure} verdict of {count:,} version(s) is a fail.", blocked_exposures=(exposure,)
        )
        for exposure in EXPOSURES
        if (count := sum(version.tags.get(format_verdict_tag(exposure)) == "fail" for version in versions))
    ]
    if missing_count := len(versions) - len(specs_by_location):
        text = f"{missing_count:,} of the {len(versions):,} versions have no current audit; see the pool step's log."
        notices.append(Notice(text=text, blocked_exposures=EXPOSURES))
    specs = list(specs_by_location.values())
    policy = get_strictest_policy([spec.policy for spec in specs])
    with DownloadCache() as downloads:
        directory = downloads.create_scratch_directory()
        pool_spec = PoolSpec(out=directory, audits=tuple(specs_by_location), exposure=specs[0].exposure, policy=policy)
        result = pool(pool_spec, create_run_identity(pipeline_run, RECIPE_RUN_TITLE), notices)
        for artifact, name in ((summary, SUMMARY_FILE), (report, REPORT_FILE)):
            Path(artifact.path).write_bytes((directory / name).read_bytes())
    for name, value in get_result_metrics(result).items():
        metrics.log_metric(name, value)
    return result.verdict
