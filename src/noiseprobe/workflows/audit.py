"""A complete audit in one process, which loads each model once."""

from contextlib import nullcontext

from noiseprobe.config.spec import AuditSpec, RunIdentity
from noiseprobe.models.runtime.model_cache import ModelCache, open_model_cache
from noiseprobe.report.output_directory import clear_outputs
from noiseprobe.schemas.result import Result
from noiseprobe.steps.calibrate import calibrate
from noiseprobe.steps.escalate import escalate
from noiseprobe.steps.evaluate import evaluate
from noiseprobe.steps.extract import extract
from noiseprobe.steps.generate import generate
from noiseprobe.steps.invert import invert
from noiseprobe.steps.prepare import prepare
from noiseprobe.steps.publish import publish
from noiseprobe.steps.query_references import query_positive_control, query_references
from noiseprobe.steps.records import Plan
from noiseprobe.steps.score import score
from noiseprobe.steps.train_references import train_references
from noiseprobe.store import open_store
from noiseprobe.tracking.runs import open_run


def run_audit(spec: AuditSpec, study_run: RunIdentity | None = None, shared_cache: ModelCache | None = None) -> Result:
    """Run every step, and write the outputs to `spec.out`.

    Args:
        spec: The audit's settings.
        study_run: The MLflow run of a study's row. Such an audit records no verdict on a registered version, because
            a study varies the settings.
        shared_cache: The study's model cache.
    """
    clear_outputs(spec.out)
    store = open_store(spec.store)
    with nullcontext(shared_cache) if shared_cache else open_model_cache() as model_cache:
        plan_ref = prepare(spec, store, model_cache.resolver)
        if study_run:
            plan_ref = store.put_record(store.get_record(plan_ref, Plan).model_copy(update={"audit_key": None}))
        with open_run("audit", study_run or RunIdentity(title=f"audit {spec.target}")) as run:
            run.check_uploads()
            plan_ref = calibrate(spec, store, model_cache, plan_ref)
            inversion_ref = invert(spec, store, model_cache, plan_ref)
            generation_ref = generate(spec, store, model_cache, plan_ref, [inversion_ref])
            measurement_refs = [inversion_ref, generation_ref, extract(spec, store, model_cache, plan_ref)]
            score_ref = score(spec, store, plan_ref, measurement_refs)
            evaluation_ref = evaluate(spec, store, plan_ref, score_ref)
            if escalated_ref := escalate(spec, store, plan_ref, evaluation_ref):
                plan_ref = escalated_ref
                train_references(spec, store, model_cache, plan_ref)
                measurement_refs.append(query_references(spec, store, model_cache, plan_ref, measurement_refs))
                if control_ref := query_positive_control(spec, store, model_cache, plan_ref):
                    measurement_refs.append(control_ref)
                score_ref = score(spec, store, plan_ref, measurement_refs)
                evaluation_ref = evaluate(spec, store, plan_ref, score_ref)
            return publish(spec, store, plan_ref, score_ref, evaluation_ref, run)
