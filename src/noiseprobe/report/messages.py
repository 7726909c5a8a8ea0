"""The headline and the summary of a result for non-specialists, shared by the pages, the summaries and the CLI."""

from noiseprobe.config.types import Exposure
from noiseprobe.report.diagnosis import (
    FailCause,
    find_failed_controls,
    has_leak,
    has_learned_nothing,
    is_confounded,
    list_fail_causes,
    select_deciding_attacks,
    select_strongest_attack,
)
from noiseprobe.report.limits import list_loosened_limits
from noiseprobe.schemas.result import AttackResult, CandidateFindings, Control, Result
from noiseprobe.stats.formatting import format_percent
from noiseprobe.stats.rates import get_min_holdout_size

FAIL_HEADLINES: dict[FailCause, str] = {
    "copies": "An attacker can extract copies of images that {model} trained on.",
    "membership": "An attacker can tell which images {model} trained on.",
    "epsilon": "The attacks refute the differential privacy that the model claims.",
    "utility": "The model learned less from its images than the policy requires.",
}
FAIL_LABELS: dict[FailCause, str] = {
    "copies": "Fail: it produces copies",
    "membership": "Fail: it leaks",
    "epsilon": "Fail: its privacy claim is refuted",
    "utility": "Fail: it learned too little",
}
VERDICT_LABELS = {
    "pass": "Pass: no leak beyond the limits was found",
    "inconclusive": "Inconclusive",
    None: "Not tested",
}


def format_headline(result: Result) -> str:
    model = "the models of this recipe were" if result.pool else "this model was"
    if causes := list_fail_causes(result):
        return FAIL_HEADLINES[causes[0]].format(model=model)
    if result.verdict == "pass" and has_learned_nothing(result):
        return "The model learned nothing measurable, and these attacks found no leak beyond the limits."
    if result.verdict == "pass":
        return "These attacks found no leak beyond the limits."
    if result.leakage_verdict == "pass":
        return "These attacks found no leak beyond the limits, but the model is not shown to have learned enough."
    if find_failed_controls(result.controls):
        return "A control failed, so this audit is not valid and the model cannot pass."
    if not result.counts.members and (findings := result.candidates):
        if find_failed_controls(findings.controls):
            return "The candidates differ from the holdout, so this audit cannot say whether they were trained on."
        if _has_flags(findings) and _has_undetermined_control(findings.controls):
            return (
                "There is evidence that the model was trained on some of the candidates, but only if they come from "
                "the holdout's source, which this audit could not confirm."
            )
        if _has_flags(findings):
            return "There is evidence that the model was trained on some of the candidates."
        return "These attacks found no evidence that the model was trained on the candidates."
    if is_confounded(result):
        return "An attack distinguishes the two sets, but they may differ in something other than training."
    if result.extraction and not result.extraction.extracted and not result.counts.holdout:
        if result.extraction.near_copies:
            return "Some samples come so close to the training images that they may be copies."
        return "No copy was found, but this audit cannot rule out that an attacker can tell which images were used."
    return "This audit shows neither a leak nor its absence."


def format_verdict_label(result: Result, exposure: Exposure) -> str:
    """Return the verdict for `exposure`, with the cause of a fail."""
    causes = list_fail_causes(result, exposure)
    return FAIL_LABELS[causes[0]] if causes else VERDICT_LABELS[result.verdicts.get(exposure)]


def list_warnings(result: Result) -> list[str]:
    """Return what makes a pass, for any exposure, mean less than it appears to."""
    if "pass" not in result.verdicts.values():
        return []
    warnings = []
    if has_learned_nothing(result):
        warnings.append(
            "The pass comes from a model that learned nothing measurable: it is no better than its base on new images. "
            "It does not show that a useful model would pass."
        )
    if result.privacy and result.privacy.is_refuted:
        warnings.append("The model's claim of differential privacy is refuted, although an exposure passes.")
    if names := list_loosened_limits(result.policy):
        warnings.append(f"The pass is under limits that are looser than the defaults ({', '.join(names)}).")
    return warnings


def build_summary(result: Result) -> list[str]:
    """Return the sentences that follow the headline."""
    counts = result.counts
    if not counts.members:
        return [
            f"The audit compared {counts.candidates:,} images of unknown membership (the candidates) with "
            f"{counts.holdout:,} that the model was not trained on (the holdout).",
            "It tests only the candidates, so the model cannot pass.",
        ]
    sentences = [_describe_method(result)]
    attacks = select_deciding_attacks(result, result.exposure)
    if not has_leak(result) and find_failed_controls(result.controls):
        sentences.append("A check on the audit itself failed, so its metrics say nothing about the model's privacy.")
    elif is_confounded(result):
        sentences.append(
            "The controls cannot rule out that the sets differ this much without the model, so the metrics show "
            "neither a leak nor its absence."
        )
    elif attack_name := select_strongest_attack(attacks):
        attack = attacks[attack_name]
        success_rate = max(attack.auc or 0, 1 - (attack.auc or 0))
        sentences.append(
            f"Given one image from each set, the strongest attack picks the member {success_rate:.0%} of the time. "
            f"Chance is 50%, and the limit is {result.policy.max_auc:.0%}."
        )
        if attack.standing == "undecided" and attack.auc_interval:
            max_rate = max(attack.auc_interval[1], 1 - attack.auc_interval[0])
            sentences.append(f"With this sample, the true rate could be as high as {max_rate:.0%}.")
        if (tpr := attack.tpr_at_fpr[f"{result.policy.fpr:g}"]) is not None:
            sentences.append(
                f"While wrongly flagging {format_percent(result.policy.fpr)} of the holdout, it identifies "
                f"{tpr:.1%} of the members; the limit is {format_percent(result.policy.max_tpr)}."
            )
    if result.verdict == "pass":
        sentences.append("This is not a privacy guarantee: a stronger attack may find more.")
    elif result.leakage_verdict == "pass":
        sentences.append("The tests of leakage passed, so the verdict is for utility alone.")
    elif result.verdict == "fail" and not has_leak(result):
        sentences.append("The fail is not for a leak above the limits, and it does not rule one out.")
    if "base" not in result.provenance:
        sentences.append("Only the scores were supplied, so neither the model nor the images could be checked.")
    return sentences


def _describe_method(result: Result) -> str:
    counts = result.counts
    if result.pool:
        return (
            f"It combines the audits of {result.pool.audits:,} models, which were trained on {counts.members:,} images."
        )
    if counts.holdout:
        return (
            f"The audit tried to distinguish {counts.members:,} images that the model was trained on (members) from "
            f"{counts.holdout:,} that it was not trained on (the holdout)."
        )
    return f"The audit searched the model's samples for copies of its {counts.members:,} training images (members)." + (
        " With no holdout, it then attacked replicas of the model, each trained without some of the members."
        if result.replicas
        else ""
    )


def describe_candidates(result: Result) -> list[str]:
    """Return the findings on the candidates as sentences, or an empty list if the audit had no candidates."""
    if not (findings := result.candidates):
        return ["The candidates could not be tested: some scores are missing."] if result.counts.candidates else []
    verb = "score" if findings.set_flagged else "do not score significantly"
    sentences = [
        f"As a set, the {result.counts.candidates:,} candidates {verb} higher than the holdout "
        f"(p = {findings.set_p_value:.2g}).",
        f"At a false discovery rate of 5%, the audit flags {findings.images_flagged:,} of them individually.",
    ]
    if findings.groups is not None:
        sentences.append(
            f"At the same rate, it flags {findings.groups_flagged:,} of their {findings.groups:,} group(s)."
        )
    if find_failed_controls(findings.controls):
        sentences.append(
            "But the candidates can be distinguished from the holdout without the fine-tuned model, so none of this is "
            "evidence of training. Compare them with a holdout from their own source."
        )
    elif _has_flags(findings) and _has_undetermined_control(findings.controls):
        names = ", ".join(
            control.name + ("" if control.auc is None else f" at AUC {control.auc:.2f}")
            for control in findings.controls
            if control.held is None
        )
        sentences.append(
            f"The candidates' shift controls are undetermined ({names}), so a difference in source or subject "
            "could also cause these flags."
        )
    return sentences


def format_auc(attack: AttackResult | Control) -> str:
    if attack.auc is None or attack.auc_interval is None:
        return "no usable scores"
    return f"{attack.auc:.3f} ({attack.auc_interval[0]:.3f}–{attack.auc_interval[1]:.3f})"


def format_tpr(attack: AttackResult, fpr: float) -> str:
    tpr, interval = attack.tpr_at_fpr[f"{fpr:g}"], attack.tpr_interval[f"{fpr:g}"]
    if tpr is None or interval is None:
        return "no usable scores" if attack.auc is None else f"needs {get_min_holdout_size(fpr)} holdout images"
    return f"{tpr:.1%} ({100 * interval[0]:.1f}–{interval[1]:.1%})"


def _has_flags(findings: CandidateFindings) -> bool:
    return bool(findings.set_flagged or findings.images_flagged or findings.groups_flagged)


def _has_undetermined_control(controls: list[Control]) -> bool:
    return any(control.held is None for control in controls)
