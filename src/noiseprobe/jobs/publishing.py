"""Publishing a job: the private files to the store, and the aggregates to MLflow and the Kubeflow UI."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from noiseprobe.config.spec import RunIdentity
from noiseprobe.jobs.job import ESCALATE_STEP, EVALUATE_STEP, REEVALUATE_STEP, RESCORE_STEP, SCORE_STEP, JobHandle
from noiseprobe.jobs.workers import MODEL_ERROR_STEP
from noiseprobe.report.diagnosis import find_strongest_attack
from noiseprobe.report.summaries import AUDIT_ERROR_MESSAGE, render_markdown
from noiseprobe.schemas.file_names import REPORT_FILE, SCORES_FILE
from noiseprobe.stats.auc import compute_roc_curve
from noiseprobe.stats.scores_table import get_score_samples
from noiseprobe.steps.publish import publish
from noiseprobe.steps.records import Plan
from noiseprobe.store.codecs import unpack_table
from noiseprobe.store.downloads import DownloadCache
from noiseprobe.store.layout import get_run_directory
from noiseprobe.store.locations import copy_directory
from noiseprobe.tracking.registry import ModelRegistry
from noiseprobe.tracking.results import get_result_metrics
from noiseprobe.tracking.runs import Run, open_run
from noiseprobe.tracking.tags import FILES_TAG, VERDICT_TAG
from noiseprobe.tracking.verdicts import record_model_error
from noiseprobe.utils.progress import log_message

if TYPE_CHECKING:
    from kfp.dsl import HTML, ClassificationMetrics, Markdown, Metrics

ROC_POINT_COUNT = 200


@dataclass(frozen=True)
class PublishedResult:
    """The aggregates that the Kubeflow UI displays. `fpr` and `tpr` form the strongest attack's ROC curve."""

    verdict: str
    markdown: str
    html: str
    metrics: dict[str, float] = field(default_factory=dict)
    fpr: list[float] = field(default_factory=list)
    tpr: list[float] = field(default_factory=list)

    @property
    def thresholds(self) -> list[float]:
        """The ROC thresholds as holdout quantiles, because the scores are private and the first would be infinite."""
        return [1 - rate for rate in self.fpr]


def publish_job_artifacts(
    job_ref: str, summary: "Markdown", report: "HTML", metrics: "Metrics", roc: "ClassificationMetrics"
) -> str:
    """Publish the job, write the output artifacts of the `publish` component, and return the verdict."""
    published_result = publish_job(job_ref)
    Path(summary.path).write_text(published_result.markdown, encoding="utf-8")
    Path(report.path).write_text(published_result.html, encoding="utf-8")
    for name, value in published_result.metrics.items():
        metrics.log_metric(name, value)
    roc.log_roc_curve(published_result.fpr, published_result.tpr, published_result.thresholds)
    return published_result.verdict


def publish_job(job_ref: str) -> PublishedResult:
    """Write the job's output directory to the store and its aggregates to MLflow. A retry reuses the MLflow run."""
    handle = JobHandle.load(job_ref)
    store, job = handle.store, handle.job
    if handle.find_step_output(MODEL_ERROR_STEP):
        record_audit_error(job.spec.target, job.run, str(store.get_record(job.plan, Plan).audit_key))
        return PublishedResult("error", render_markdown({job.run.title: None}), AUDIT_ERROR_MESSAGE)

    output_location = f"{store.backend.location}/{get_run_directory(job.run.pipeline_run, job.run.title)}"
    with DownloadCache() as downloads, open_run("audit", job.run) as run:
        spec = job.spec.model_copy(update={"out": downloads.create_scratch_directory()})
        try:
            escalated_plan = handle.find_step_output(ESCALATE_STEP)
            step_names = (RESCORE_STEP, REEVALUATE_STEP) if escalated_plan else (SCORE_STEP, EVALUATE_STEP)
            score_ref, evaluation_ref = map(handle.get_step_output, step_names)
            result = publish(
                spec, store, escalated_plan or job.plan, score_ref, evaluation_ref, run, scheduled=job.scheduled
            )
        finally:
            copy_directory(spec.out, output_location)
        run.set_tags({FILES_TAG: output_location})
        if job.scheduled:
            registry = ModelRegistry(run.tracking_server)
            registry.set_tags(registry.get_version(spec.target), {FILES_TAG: output_location})
        html = (spec.out / REPORT_FILE).read_text(encoding="utf-8")
        scores = unpack_table((spec.out / SCORES_FILE).read_bytes())
    log_message(f"{result.verdict}: the scores and the gallery are in {output_location}")

    markdown = render_markdown({job.run.title: result})
    markdown += f"\nThe scores and the gallery, which are private, are in `{output_location}`.\n"
    fpr = tpr = np.empty(0)
    if attack := find_strongest_attack(result):
        fpr, tpr = compute_roc_curve(*get_score_samples(scores, result)[attack], ROC_POINT_COUNT)
        markdown += f"\nThe ROC curve shows the attack `{attack}`.\n"
    return PublishedResult(result.verdict, markdown, html, get_result_metrics(result), fpr.tolist(), tpr.tolist())


def record_audit_error(version_uri: str, run_identity: RunIdentity, audit_key: str) -> None:
    """Record the verdict `error` on a registered version and on its MLflow run.

    The cause is not recorded, because it may name private files. It appears only in the log.
    """
    registry = ModelRegistry()
    run = Run(registry.tracking_server, "audit", run_identity)
    run.set_tags({VERDICT_TAG: "error"})
    run.end("FAILED")
    record_model_error(registry, registry.get_version(version_uri), audit_key)
