"""Assembly of the result record from the attacks' scores and the controls."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from noiseprobe.config.settings import Policy
from noiseprobe.config.types import EXPOSURES, Exposure, is_allowed
from noiseprobe.schemas.result import (
    INTERVAL_ALPHA,
    NEAREST_SAMPLE,
    AttackResult,
    CandidateFindings,
    Control,
    Counts,
    ExtractionFindings,
    Notice,
    Result,
    UtilityFindings,
)
from noiseprobe.stats.auc import estimate_auc
from noiseprobe.stats.copies import ExtractedCopies, assess_copies, list_near_copy_notices
from noiseprobe.stats.formatting import format_percent
from noiseprobe.stats.limits import AttackMetrics, get_standing
from noiseprobe.stats.privacy import ExceededClaim, PrivacyTest, build_privacy_findings, compute_epsilon_bounds
from noiseprobe.stats.pvalues import FALSE_DISCOVERY_RATE, compute_p_values, compute_q_values
from noiseprobe.stats.rates import estimate_tpr, evaluate_paper_threshold, get_min_holdout_size
from noiseprobe.stats.reasons import NO_MEMBERS_MESSAGE, add_utility_reasons, format_reasons
from noiseprobe.stats.sample import Floats, Labels
from noiseprobe.stats.utility import find_unmet_minimums, get_utility_standing
from noiseprobe.stats.verdict import (
    Decision,
    LimitedAttack,
    NoHoldout,
    NoMembers,
    PassBlocker,
    PendingAttack,
    UntestedExposure,
    apply_minimums,
    decide_verdict,
)

REPORTED_FPRS = (0.001, 0.01, 0.1)


@dataclass(frozen=True)
class AttackScores:
    exposure: Exposure
    scores: Floats
    limitation: str | None = None  # why the attack could not detect a leak in this model, if it could not
    positive_control: Control | None = None
    is_prompt_only: bool = False  # whether it needs less than `exposure`: only prompts

    def is_allowed(self, exposure: Exposure) -> bool:
        return self.is_prompt_only or is_allowed(self.exposure, exposure)


@dataclass(frozen=True)
class Extraction:
    """The outcome of the extraction test. `scores` are those of the attack `nearest-sample`."""

    findings: ExtractionFindings
    scores: Floats


def build_result(
    attacks: Mapping[str, AttackScores],
    labels: Labels,
    controls: Sequence[Control],
    policy: Policy,
    gated_exposure: Exposure,
    provenance: dict[str, Any],
    notices: Sequence[Notice] = (),
    candidates: CandidateFindings | None = None,
    *,
    pending_attacks: Mapping[str, Exposure] | None = None,
    extraction: Extraction | None = None,
    counts: Counts | None = None,
    utility: UtilityFindings | None = None,
    privacy_test: PrivacyTest | None = None,
) -> Result:
    """Compute each attack's metrics, and decide the verdict on each exposure.

    Args:
        attacks: The scores of all images, by attack name.
        labels: The images' labels and units.
        controls: The audit's controls. The `scores-vary` control is added to them.
        policy: The limits on the metrics.
        gated_exposure: The exposure that determines the result's `verdict` and `reasons`.
        provenance: Stored in the result unchanged.
        notices: Caveats, each of which prevents a pass for its `blocked_exposures`.
        candidates: The findings on the candidates, if there are any.
        pending_attacks: The exposure of each second-stage attack that has not run. If this is not None, an api pass
            also needs an attack whose positive control passed.
        extraction: The extraction test, if it ran.
        counts: The numbers of images, if `labels` has several rows for each, as it does for replicas.
        utility: The findings that the policy's minimums apply to. Without them, a minimum prevents a pass.
        privacy_test: The target's claim of differential privacy, if it has one.
    """
    counts = counts or count_images(labels)
    attack_count = max(1, len(attacks) + len(pending_attacks or {}))
    controls = [*controls, *([_check_scores_vary(attacks, labels)] if attacks else [])]
    all_attacks = dict(attacks)
    if extraction:
        notices = [*list_near_copy_notices(extraction.findings, counts.members, counts.holdout), *notices]
    if extraction and labels.holdout.any():
        all_attacks[NEAREST_SAMPLE] = AttackScores("prompt", extraction.scores)
    metrics_by_attack = {name: _compute_metrics(attack.scores, labels, policy) for name, attack in all_attacks.items()}
    epsilon_bounds, exceeded_claims = {}, {}
    if privacy_test:
        scores = {name: attack.scores for name, attack in all_attacks.items() if metrics_by_attack[name]}
        test_count = attack_count + (NEAREST_SAMPLE in all_attacks)
        epsilon_bounds, claim = compute_epsilon_bounds(privacy_test, scores, labels, test_count), privacy_test.claim
        exceeded_claims = {
            name: ExceededClaim(bound, claim) for name, bound in epsilon_bounds.items() if bound > claim.epsilon
        }

    def assess_extraction(exposure: Exposure) -> tuple[list[ExtractedCopies], list[Control]]:
        return assess_copies(extraction.findings, exposure, counts.members, counts.holdout) if extraction else ([], [])

    def find_blockers(exposure: Exposure) -> list[PassBlocker]:
        return _find_blockers(all_attacks, notices, exposure, has_holdout=bool(labels.holdout.any()))

    def decide_exposure(exposure: Exposure) -> Decision:
        if not labels.member.any():
            return decide_verdict({}, controls, policy, attack_count, [NoMembers()])
        metrics = {name: metrics_by_attack[name] for name, attack in all_attacks.items() if attack.is_allowed(exposure)}
        # A stronger exposure has stronger attacks, so this one can fail it but is not needed for its pass.
        is_outside = get_standing(metrics.get(NEAREST_SAMPLE), policy, attack_count) == "outside"
        if exposure != "prompt" and not is_outside and NEAREST_SAMPLE not in exceeded_claims:
            metrics.pop(NEAREST_SAMPLE, None)
        copies, copy_controls = assess_extraction(exposure)
        decide = partial(
            decide_verdict,
            metrics,
            [*controls, *copy_controls],
            policy,
            attack_count,
            copies=copies,
            exceeded_claims={name: claim for name, claim in exceeded_claims.items() if name in metrics},
        )
        decision = decide(find_blockers(exposure))
        if decision.verdict != "pass" or pending_attacks is None:
            return decision
        return decide(_find_missing_evidence(attacks, pending_attacks, exposure))

    decisions = {exposure: decide_exposure(exposure) for exposure in EXPOSURES}
    if extraction and decisions["prompt"].verdict == "inconclusive":  # a pass against a stronger attacker covers it
        decisions["prompt"] = next((item for item in decisions.values() if item.verdict == "pass"), decisions["prompt"])
    reasons = format_reasons(decisions[gated_exposure], policy, attack_count)
    unmet_minimums = find_unmet_minimums(utility, policy)
    verdicts = {exposure: apply_minimums(decision.verdict, unmet_minimums) for exposure, decision in decisions.items()}
    is_refuted = any(decision.refutes_claim for decision in decisions.values())
    tested_exposures = {attack.exposure for attack in attacks.values()}
    if extraction:
        tested_exposures |= {"prompt", *(exposure for exposure, decision in decisions.items() if decision.copies)}
    attack_results = {
        name: _build_attack_result(attack, labels, metrics_by_attack[name], policy, attack_count)
        for name, attack in all_attacks.items()
    }
    nearest_sample = attack_results.pop(NEAREST_SAMPLE, None)
    return Result(
        verdict=verdicts[gated_exposure],
        exposure=gated_exposure,
        verdicts={
            exposure: verdict if exposure in tested_exposures else None for exposure, verdict in verdicts.items()
        },
        leakage_verdict=decisions[gated_exposure].verdict if unmet_minimums else None,
        reasons=add_utility_reasons(decisions[gated_exposure], reasons, utility, unmet_minimums),
        counts=counts,
        policy=policy,
        attacks=attack_results,
        controls=[*controls, *assess_extraction("weights")[1]],
        candidates=candidates,
        extraction=extraction.findings.model_copy(update={"nearest_sample": nearest_sample}) if extraction else None,
        utility=utility.model_copy(update={"standing": get_utility_standing(utility, policy)}) if utility else None,
        privacy=build_privacy_findings(privacy_test, epsilon_bounds, is_refuted=is_refuted) if privacy_test else None,
        blocked_exposures=[
            exposure
            for exposure in EXPOSURES
            if find_blockers(exposure)
            or any(is_allowed(needed, exposure) for needed in (pending_attacks or {}).values())
        ],
        notices=[notice.text for notice in notices if notice.text not in reasons],
        provenance=provenance,
    )


def count_images(labels: Labels) -> Counts:
    members, holdout = labels.unscored_groups
    return Counts(
        members=len(members),
        holdout=len(holdout),
        candidates=int(labels.candidate.sum()),
        member_units=len(members.unit_sizes),
        holdout_units=len(holdout.unit_sizes),
    )


def _compute_metrics(scores: Floats, labels: Labels, policy: Policy) -> AttackMetrics | None:
    """Return None if any member or holdout score is missing, because the missing images could be those that leak."""
    if not labels.member.any() or not np.isfinite(scores[~labels.candidate]).all():
        return None
    members, holdout = labels.split_scores(scores)
    auc = estimate_auc(members, holdout)
    if labels.models is not None:  # If the models differ in their leak, the variance between them is the larger one.
        model_auc = estimate_auc(*replace(labels, units=labels.models).split_scores(scores))
        if model_auc.variance > auc.variance:
            auc = replace(auc, variance=model_auc.variance, degrees_of_freedom=model_auc.degrees_of_freedom)
    return AttackMetrics(auc, estimate_tpr(members, holdout, policy.fpr))


def _find_blockers(
    attacks: Mapping[str, AttackScores], notices: Sequence[Notice], exposure: Exposure, *, has_holdout: bool
) -> list[PassBlocker]:
    """Return what prevents a pass, which needs an attack of `exposure` that could have detected a leak."""
    exposure_attacks = {name: attack for name, attack in attacks.items() if attack.exposure == exposure}
    limited_attacks = [
        LimitedAttack(name, attack.limitation) for name, attack in exposure_attacks.items() if attack.limitation
    ]
    blockers: list[PassBlocker] = []
    if not has_holdout:
        blockers.append(NoHoldout())
    elif not exposure_attacks:
        blockers.append(UntestedExposure(exposure))
    elif len(limited_attacks) == len(exposure_attacks):
        blockers += limited_attacks
    return [*blockers, *(notice for notice in notices if exposure in notice.blocked_exposures)]


def _find_missing_evidence(
    attacks: Mapping[str, AttackScores], pending_attacks: Mapping[str, Exposure], exposure: Exposure
) -> Sequence[PassBlocker]:
    """Return what a pass still needs from the second stage, given that nothing else prevents it."""
    if pending_names := [name for name, needed in pending_attacks.items() if is_allowed(needed, exposure)]:
        return [PendingAttack(name) for name in pending_names]
    limitations = {name: _get_api_limitation(attack) for name, attack in attacks.items() if attack.exposure == "api"}
    limited_attacks = [LimitedAttack(name, limitation) for name, limitation in limitations.items() if limitation]
    return limited_attacks if exposure == "api" and len(limited_attacks) == len(limitations) else []


def _get_api_limitation(attack: AttackScores) -> str | None:
    """Return why an api pass cannot rest on `attack`, or None if it can."""
    passed = attack.positive_control.held if attack.positive_control else None
    if attack.limitation or passed:
        return attack.limitation
    return f"its positive control {'did not run' if passed is None else 'failed'}"


def _check_scores_vary(attacks: Mapping[str, AttackScores], labels: Labels) -> Control:
    constant_attacks = [name for name, attack in attacks.items() if np.ptp(attack.scores[~labels.candidate]) == 0]
    detail = (
        f"The scores of {', '.join(constant_attacks)} are constant, which gives an AUC of 0.5 whatever the model leaks."
        if constant_attacks
        else "No attack gave every image the same score."
    )
    return Control(name="scores-vary", kind="sanity", held=not constant_attacks, detail=detail)


def _build_attack_result(
    attack: AttackScores, labels: Labels, metrics: AttackMetrics | None, policy: Policy, attack_count: int
) -> AttackResult:
    members, holdout = labels.split_scores(attack.scores)
    fprs = sorted({*REPORTED_FPRS, policy.fpr})
    tpr_by_fpr = {f"{fpr:g}": estimate_tpr(members, holdout, fpr) if metrics else None for fpr in fprs}
    if metrics:
        unsupported = {
            f"tpr_at_fpr.{fpr:g}": f"An FPR of {format_percent(fpr)} needs at least "
            f"{get_min_holdout_size(fpr)} holdout images."
            for fpr in fprs
            if tpr_by_fpr[f"{fpr:g}"] is None
        }
    else:
        metric_names = ["auc", "paper_threshold", *(f"tpr_at_fpr.{fpr}" for fpr in tpr_by_fpr)]
        reason = "Some scores are missing or not finite." if len(members) else NO_MEMBERS_MESSAGE
        unsupported = dict.fromkeys(metric_names, reason)
    flagged_count = None
    if labels.candidate.any() and np.isfinite(attack.scores[~labels.candidate]).all():
        q_values = compute_q_values(compute_p_values(attack.scores, holdout.scores), labels.candidate)
        flagged_count = int((q_values <= FALSE_DISCOVERY_RATE).sum())
    return AttackResult(
        exposure=attack.exposure,
        standing=get_standing(metrics, policy, attack_count),
        auc=metrics.auc.value if metrics else None,
        auc_interval=metrics.auc.compute_bounds(INTERVAL_ALPHA) if metrics else None,
        tpr_at_fpr={fpr: tpr.value if tpr else None for fpr, tpr in tpr_by_fpr.items()},
        tpr_interval={fpr: tpr.compute_bounds(INTERVAL_ALPHA) if tpr else None for fpr, tpr in tpr_by_fpr.items()},
        paper_threshold=evaluate_paper_threshold(members.scores, holdout.scores) if metrics else None,
        candidates_flagged=flagged_count,
        unsupported=unsupported,
        positive_control=attack.positive_control,
    )
