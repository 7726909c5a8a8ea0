"""The table cells and plot panels that several studies share."""

from collections.abc import Sequence

from noiseprobe.config.types import EXPOSURES
from noiseprobe.schemas.result import Result
from noiseprobe.schemas.study_result import Cell, Metric, Panel
from noiseprobe.stats.auc import estimate_auc
from noiseprobe.stats.sample import Floats, Labels

VERDICT_COLUMN, PASSED_EXPOSURE_COLUMN = "verdict", "passes for"
LEARNED_COLUMN = "learned"
UTILITY_FIELDS_BY_COLUMN = {"loss gain": "loss_gain", "holdout loss": "loss", "KID": "kid"}


def build_audit_cells(result: Result) -> dict[str, Cell]:
    """Return an audit's verdicts, each attack's AUC and TPR, and any failed controls, by column title."""
    passed_exposures = [exposure for exposure in EXPOSURES if result.verdicts.get(exposure) == "pass"]
    cells: dict[str, Cell] = {
        VERDICT_COLUMN: result.verdict,
        PASSED_EXPOSURE_COLUMN: passed_exposures[-1] if passed_exposures else "no exposure",
    }
    if result.utility and result.utility.has_learned is not None:
        cells[LEARNED_COLUMN] = "yes" if result.utility.has_learned else "no"
    fpr = f"{result.policy.fpr:g}"
    for name, attack in result.attacks.items():
        tpr = attack.tpr_at_fpr[fpr]
        cells[f"{name} AUC"] = None if attack.auc is None else Metric(value=attack.auc, interval=attack.auc_interval)
        cells[f"{name} TPR"] = None if tpr is None else Metric(value=tpr, interval=attack.tpr_interval[fpr])
    if failed_controls := [control.name for control in result.controls if control.held is False]:
        cells["failed controls"] = ", ".join(failed_controls)
    return cells


def build_utility_cells(result: Result) -> dict[str, Cell]:
    """Return the utility metrics that an audit measured, by column title."""
    return {
        column: Metric(value=estimate.value, interval=estimate.interval)
        for column, name in UTILITY_FIELDS_BY_COLUMN.items()
        if (estimate := getattr(result.utility, name, None))
    }


def build_audit_panels(results: Sequence[Result]) -> list[Panel]:
    """Return the AUC panel and the TPR panel for the columns of `build_audit_cells`, each with its policy limit."""
    policy, attacks = results[0].policy, dict.fromkeys(name for result in results for name in result.attacks)
    return [
        Panel(title="AUC", columns=[f"{name} AUC" for name in attacks], line=policy.max_auc),
        Panel(
            title=f"TPR at an FPR of {policy.fpr:g}",
            columns=[f"{name} TPR" for name in attacks],
            line=policy.max_tpr,
        ),
    ]


def build_auc_cell(scores: Floats, labels: Labels) -> Metric:
    """Return the AUC of `scores`, with a two-sided 95% interval."""
    auc = estimate_auc(*labels.split_scores(scores))
    return Metric(value=auc.value, interval=auc.compute_bounds(0.025))
