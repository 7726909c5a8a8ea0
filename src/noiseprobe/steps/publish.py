"""The `publish` step: write the output files and log the result to MLflow, for any verdict."""

from noiseprobe.config.spec import AuditSpec
from noiseprobe.report.output_directory import write_output
from noiseprobe.report.outputs import render_plots, write_outputs
from noiseprobe.schemas.file_names import COPIES_FILE, GALLERY_FILE
from noiseprobe.schemas.result import Result
from noiseprobe.steps.gallery import build_gallery
from noiseprobe.steps.records import EvaluationRecord, Plan, ScoreRecord
from noiseprobe.store import Ref, Store
from noiseprobe.store.codecs import pack_table, unpack_table
from noiseprobe.tracking.registry import ModelRegistry
from noiseprobe.tracking.runs import Run
from noiseprobe.tracking.verdicts import AuditRecord, record_audit
from noiseprobe.versions import get_library_versions


def publish(
    spec: AuditSpec,
    store: Store,
    plan_ref: Ref,
    score_ref: Ref,
    evaluation_ref: Ref,
    run: Run,
    *,
    scheduled: bool = False,
) -> Result:
    """Write the outputs to `spec.out`, log them to `run`, and record the verdict on a registered target."""
    plan, evaluation = store.get_record(plan_ref, Plan), store.get_record(evaluation_ref, EvaluationRecord)
    result, scores = store.get_record(evaluation.result, Result), unpack_table(store.get(evaluation.scores))
    copies = unpack_table(store.get(evaluation.copies)) if evaluation.copies else None
    if copies:
        write_output(spec.out / COPIES_FILE, pack_table(copies))
    gallery = build_gallery(spec, store, plan, store.get_record(score_ref, ScoreRecord), result, scores, copies)
    write_output(spec.out / GALLERY_FILE, gallery.encode())
    plot_inputs = evaluation.scores, result.policy.model_dump(), get_library_versions("matplotlib")
    plots = store.get_or_compute(plot_inputs, dict[str, str], lambda: render_plots(result, scores))
    if not plan.audit_key or not plan.audit_scope:
        return write_outputs(spec.out, result, scores, plots, run)
    record = AuditRecord(version_uri=plan.models["target"].source, audit_key=plan.audit_key, scope=plan.audit_scope)
    provenance = result.provenance | {"registry": record.model_dump(mode="json")}
    result = write_outputs(spec.out, result.model_copy(update={"provenance": provenance}), scores, plots, run)
    record_audit(ModelRegistry(run.tracking_server), record, result, run.id, scheduled=scheduled)
    return result
