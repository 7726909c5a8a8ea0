"""The training and the audits of one candidate."""

from pathlib import Path
from typing import Any

from noiseprobe.config.spec import AuditSpec, FinetuneSpec, HardenSpec, ModelSpec, RunIdentity
from noiseprobe.config.types import Exposure, is_allowed
from noiseprobe.errors import DivergenceError
from noiseprobe.hardening import datasets
from noiseprobe.models.formats.model_files import TRAINING_RECORD_FILE, read_json
from noiseprobe.report.hardening_directory import FINAL_AUDIT_DIRECTORY, MODEL_DIRECTORY, SEARCH_AUDIT_DIRECTORY
from noiseprobe.report.output_directory import lock_output_directory
from noiseprobe.schemas.hardening import AuditSummary, Candidate
from noiseprobe.schemas.result import Estimate, Result
from noiseprobe.training.finetune import finetune
from noiseprobe.utils.progress import log_message
from noiseprobe.workflows.audit import run_audit

TRAINING_SETTINGS = {*ModelSpec.model_fields, "lora_rank", "epochs", "learning_rate", "gradient_checkpointing"}
# The search runs only the strongest attack of the gated exposure. For prompts, that is part of the extraction test.
SEARCH_SETTINGS: dict[Exposure, dict[str, Any]] = {
    "weights": {"attacks": ("reference-loss",)},
    "api": {"attacks": ("reference-probe",)},
    "prompt": {"attacks": ("loss-ratio",), "reference_models": 0},
}


def build_training_spec(
    spec: HardenSpec, data_location: str, candidate: Candidate, directory: Path, **overrides: Any
) -> FinetuneSpec:
    """Return the fine-tune of `candidate`, whose directory is `directory`. The search's holdout also stops it early."""
    return FinetuneSpec.build(
        **spec.model_dump(include=TRAINING_SETTINGS) | candidate.settings | overrides,
        data=f"{data_location}/{datasets.MEMBERS}",
        validation=f"{data_location}/{datasets.SEARCH_HOLDOUT}",
        ema=True,
        out=directory / MODEL_DIRECTORY,
    )


def run_trial(
    spec: HardenSpec, data_location: str, candidate: Candidate, directory: Path, run: RunIdentity, **overrides: Any
) -> Candidate:
    """Train `candidate` into `directory`, audit it on the search split, and return it with the results.

    Args:
        spec: The search's settings.
        data_location: The directory or s3:// URI of the split.
        candidate: The candidate's name and settings.
        directory: Receives the model and the audit. A finished model is reused, and an unfinished one is resumed.
        run: The MLflow run that the training and the audit share.
        **overrides: Further fields of `FinetuneSpec`.
    """
    log_message(f"candidate {candidate.name}")
    try:
        model = finetune(build_training_spec(spec, data_location, candidate, directory, run=run, **overrides))
    except DivergenceError as error:
        log_message(f"candidate {candidate.name} is skipped: {error}")
        return candidate
    result = _audit_model(
        spec,
        run,
        target=model.directory,
        members=f"{data_location}/{datasets.SEARCH_MEMBERS}",
        holdout=f"{data_location}/{datasets.SEARCH_HOLDOUT}",
        out=directory / SEARCH_AUDIT_DIRECTORY,
        **SEARCH_SETTINGS[spec.exposure],
    )
    best_step = read_json(model.directory / TRAINING_RECORD_FILE)["best_step"]
    return candidate.model_copy(update={"best_step": best_step, "search": summarize_audit(result)})


def run_final_audit(spec: HardenSpec, data_location: str, directory: Path, run: RunIdentity) -> Result:
    """Audit the model in the candidate's `directory` on the final split, with every attack that `spec` selects."""
    return _audit_model(
        spec,
        run,
        target=directory / MODEL_DIRECTORY,
        members=f"{data_location}/{datasets.FINAL_MEMBERS}",
        holdout=f"{data_location}/{datasets.FINAL_HOLDOUT}",
        out=directory / FINAL_AUDIT_DIRECTORY,
    )


def summarize_audit(result: Result) -> AuditSummary:
    aucs = {
        name: Estimate(value=attack.auc, interval=attack.auc_interval)
        for name, attack in result.all_attacks.items()
        if attack.auc is not None and attack.auc_interval and is_allowed(attack.exposure, result.exposure)
    }
    attack = max(aucs, key=lambda name: aucs[name].value, default=None)
    # A shift between the sets says nothing about the model, or about other sets.
    has_failed_control = any(control.held is False and control.kind == "sanity" for control in result.controls)
    utility = result.utility
    return AuditSummary(
        verdict=result.verdict,
        reasons=result.reasons,
        is_blocked=has_failed_control or result.exposure in result.blocked_exposures,
        attack=attack,
        auc=aucs[attack] if attack else None,
        loss_gain=utility.loss_gain if utility else None,
        kid_gain=utility.kid_gain if utility else None,
        has_learned=bool(utility and utility.has_learned),
        run_id=result.provenance["mlflow"]["run_id"],
    )


def build_audit_spec(spec: HardenSpec, **overrides: Any) -> AuditSpec:
    """`batch_size` applies only to training."""
    settings = spec.model_dump(include=set(AuditSpec.model_fields) - {"batch_size"}, exclude_defaults=True)
    return AuditSpec.build(**settings | overrides)


def _audit_model(spec: HardenSpec, run: RunIdentity, **overrides: Any) -> Result:
    audit_spec = build_audit_spec(spec, **overrides)
    with lock_output_directory(audit_spec.out):
        return run_audit(audit_spec, run)
