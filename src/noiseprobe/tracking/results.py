"""Logging of a result as MLflow parameters, metrics and tags, under names that are the same in every run."""

from collections.abc import Mapping

from noiseprobe.schemas.result import Estimate, Result
from noiseprobe.tracking.runs import Run
from noiseprobe.tracking.tags import EXPOSURE_TAG, VERDICT_TAG, format_verdict_tag

UNLOGGED_PROVENANCE_KEYS = ("created", "mlflow", "registry", "work")


def get_result_metrics(result: Result) -> dict[str, float]:
    metrics: dict[str, float | None] = {
        "controls/failed": sum(control.held is False for control in result.controls),
        "controls/undetermined": sum(control.held is None for control in result.controls),
    }
    if extraction := result.extraction:
        for prefix, count in (
            ("extraction", extraction),
            *((f"extraction/{name}", count) for name, count in extraction.samplers.items()),
        ):
            metrics |= {
                f"{prefix}/{name}": getattr(count, name)
                for name in ("extracted", "holdout_matches", "near_copies", "samples")
            }
            metrics[f"{prefix}/fraction_upper"] = count.interval[1]
    for prefix in ("replicas", "subject", "pool", "utility", "privacy"):
        for name, value in dict(getattr(result, prefix) or {}).items():
            key = f"{prefix}/{name}"
            if isinstance(value, Estimate):
                metrics |= {key: value.value, f"{key}_lower": value.interval[0], f"{key}_upper": value.interval[1]}
            elif isinstance(value, int | float):
                metrics[key] = float(value)
    for name, attack in result.all_attacks.items():
        lower, upper = attack.auc_interval or (None, None)
        metrics |= {f"{name}/auc": attack.auc, f"{name}/auc_lower": lower, f"{name}/auc_upper": upper}
        metrics |= {f"{name}/tpr_at_fpr_{fpr}": tpr for fpr, tpr in attack.tpr_at_fpr.items()}
        if attack.positive_control:
            metrics[f"{name}/positive_control_auc"] = attack.positive_control.auc
        if attack.paper_threshold:
            metrics[f"{name}/accuracy_at_fpr_0.15"] = attack.paper_threshold.accuracy
    if result.candidates:
        candidate_metrics = result.candidates.model_dump(include={"images_flagged", "groups_flagged", "set_p_value"})
        metrics |= {f"candidates/{name}": value for name, value in candidate_metrics.items()}
    optimal_steps = result.provenance.get("calibration", {}).get("optimal_steps", {})
    metrics |= {f"optimal_step/{group}": step for group, step in optimal_steps.items()}
    metrics |= {f"controls/{control.name}/auc": control.auc for control in result.controls}
    return {name: value for name, value in metrics.items() if value is not None}


def get_verdict_tags(result: Result) -> dict[str, str]:
    tags = {format_verdict_tag(exposure): verdict or "untested" for exposure, verdict in result.verdicts.items()}
    return {**tags, EXPOSURE_TAG: result.exposure, VERDICT_TAG: result.verdict}


def log_result(run: Run, result: Result, artifacts: Mapping[str, str]) -> None:
    provenance = {name: value for name, value in result.provenance.items() if name not in UNLOGGED_PROVENANCE_KEYS}
    run.log_params(provenance | result.model_dump(include={"policy", "counts"}))
    run.log_metrics(get_result_metrics(result))
    run.log_texts(artifacts)
    run.set_tags(get_verdict_tags(result))
