"""The sentences that explain a verdict, which `result.json` stores as `reasons`."""

from collections.abc import Sequence

from noiseprobe.config.settings import Policy
from noiseprobe.schemas.result import Notice, UtilityFindings
from noiseprobe.stats.copies import ExtractedCopies
from noiseprobe.stats.formatting import format_percent
from noiseprobe.stats.limits import UnmeasuredTpr, UnresolvedAuc, UnresolvedLimit, UnresolvedTpr, Violation
from noiseprobe.stats.privacy import ExceededClaim
from noiseprobe.stats.rates import get_min_holdout_size
from noiseprobe.stats.sample_size import ProjectedVerdict, project_verdict
from noiseprobe.stats.utility import UnmetMinimum
from noiseprobe.stats.verdict import (
    Decision,
    LimitedAttack,
    NoHoldout,
    NoMembers,
    PassBlocker,
    PendingAttack,
    UntestedExposure,
)

NO_MEMBERS_MESSAGE = "Without known members, an audit can test the candidates, but the model cannot pass or fail."
UNTESTED_EXPOSURE_MESSAGES = {
    "prompt": "No prompt attack ran.",
    "api": "No api attack ran.",
    "weights": "No weights attack ran, so releasing the weights is untested. "
    "Add `--attack loss-ratio`, or gate on serving alone with `--exposure api`.",
}
NOTHING_LEARNED_MESSAGE = (
    "The model learned nothing measurable: no gain over the base on the holdout is significantly above zero. "
    "Such a model has little to leak, so this pass does not show that it is useful."
)
GAIN_NAMES = {"loss_gain": "loss gain", "kid_gain": "KID gain"}


def format_reasons(decision: Decision, policy: Policy, attack_count: int) -> list[str]:
    """Return the reasons for `decision`, the most important first. `attack_count` is as in `decide_verdict`."""
    if decision.verdict == "pass":
        return [
            f"{', '.join(decision.metrics)}: every one-sided 95% bound is within the limits (AUC {policy.min_auc:.2f}–"
            f"{policy.max_auc:.2f}, TPR at most {format_percent(policy.max_tpr)} at {format_percent(policy.fpr)} FPR), "
            "and every control passed."
        ]
    violation_reasons = [f"{name}: {_format_exceeded_claim(claim)}" for name, claim in decision.exceeded_claims.items()]
    violation_reasons += [
        f"{name}: {_format_violation(violation, policy)}."
        for name, violations in decision.violations.items()
        for violation in violations
    ]
    fault_reasons = [
        f"Control '{control.name}' {'could not run' if control.held is None else 'failed'}. {control.detail}"
        for control in decision.faulty_controls
    ]
    if decision.copies:
        # A shift could explain the violations, but not a copy.
        supported_reasons = [] if decision.confounding_controls else violation_reasons
        return [*map(_format_copies, decision.copies), *supported_reasons, *fault_reasons]
    if decision.verdict == "fail":
        return [*violation_reasons, *fault_reasons, *_format_underpowered_controls(decision)]

    fault_reasons += [
        f"{name}: some scores are missing or not finite, so it has no metrics."
        for name in decision.attacks_without_metrics
    ]
    unresolved_reasons = [
        f"{name}: {'; '.join(_format_unresolved_limit(limit, policy) for limit in limits)}."
        for name, limits in decision.unresolved_limits.items()
    ]
    reasons = [
        *_format_possible_shift(decision),
        *fault_reasons,
        *map(_format_blocker, decision.blockers),
        *(violation_reasons or unresolved_reasons),
        *_format_underpowered_controls(decision),
    ]
    # More images would not repair a faulty audit, so it gets no sample size.
    is_faulty = bool(decision.faulty_controls or decision.attacks_without_metrics)
    if decision.unresolved_limits and not violation_reasons and not is_faulty:
        reasons.append(_format_projection(project_verdict(list(decision.metrics.values()), policy, attack_count)))
    return reasons


def add_utility_reasons(
    decision: Decision, reasons: list[str], utility: UtilityFindings | None, unmet_minimums: Sequence[UnmetMinimum]
) -> list[str]:
    """Return `reasons`, which are those of `decision` on leakage, with the reasons about utility."""
    ordered_minimums = sorted(unmet_minimums, key=lambda minimum: not minimum.is_violated)
    utility_reasons = list(map(_format_unmet_minimum, ordered_minimums))
    if not unmet_minimums:
        is_trivial_pass = decision.verdict == "pass" and utility is not None and utility.has_learned is False
        return [*reasons, NOTHING_LEARNED_MESSAGE] if is_trivial_pass else reasons
    if decision.verdict == "pass":
        return [*utility_reasons, f"The tests of leakage passed. {reasons[0]}"]
    if decision.verdict == "inconclusive" and ordered_minimums[0].is_violated:
        return [*utility_reasons, "The tests of leakage are inconclusive.", *reasons]
    return [*reasons, *utility_reasons]


def _format_unmet_minimum(unmet: UnmetMinimum) -> str:
    def format_gain(value: float) -> str:
        return f"{value:.2%}" if unmet.gain == "loss_gain" else f"{value:.3g}"

    subject = f"Utility, not a leak: the {GAIN_NAMES[unmet.gain]} over the base"
    minimum = f"the minimum of {format_gain(unmet.minimum)} (min_{unmet.gain})"
    if isinstance(unmet.evidence, str):
        return f"{subject} is not measured, so it cannot be shown to reach {minimum}. {unmet.evidence}"
    value, lower, upper = map(format_gain, (unmet.evidence.value, *unmet.evidence.decision_bounds))
    if unmet.is_violated:
        return f"{subject} is {value}, and at most {upper} at 95% confidence, which is below {minimum}."
    return f"{subject} is {value}, but could be as low as {lower}, which is below {minimum}."


def _format_exceeded_claim(exceeded: ExceededClaim) -> str:
    claim = exceeded.claim
    return (
        f"its scores imply an epsilon of at least {exceeded.lower_bound:.2f} for each {claim.unit}, above the "
        f"{claim.epsilon:.3g} that the training record claims at a delta of {claim.delta:.3g}."
    )


def _format_copies(copies: ExtractedCopies) -> str:
    method = "from the prompts alone" if copies.sampler == "prompt" else "with guidance away from the base"
    return (
        f"extraction: {copies.sample_count:,} samples {method} contain copies of {copies.count:,} of the "
        f"{copies.member_count:,} members."
    )


def _format_violation(violation: Violation, policy: Policy) -> str:
    match violation.limit:
        case "max_auc":
            return f"its AUC of {violation.value:.2f} is significantly above the limit of {policy.max_auc:.2f}"
        case "min_auc":
            return (
                f"its AUC of {violation.value:.2f} is significantly below the limit of {policy.min_auc:.2f} "
                "(an AUC below 0.5 also reveals membership)"
            )
        case "max_tpr":
            return (
                f"it identifies {violation.value:.1%} of members at a false-positive rate of "
                f"{format_percent(policy.fpr)}, significantly above the limit of {format_percent(policy.max_tpr)}"
            )


def _format_unresolved_limit(limit: UnresolvedLimit, policy: Policy) -> str:
    match limit:
        case UnresolvedAuc():
            return (
                f"its AUC of {limit.value:.2f} has one-sided bounds of {limit.lower_bound:.3f} and "
                f"{limit.upper_bound:.3f}, not both within {policy.min_auc:.2f}–{policy.max_auc:.2f}"
            )
        case UnresolvedTpr():
            return (
                f"its TPR of {limit.value:.1%} at {format_percent(policy.fpr)} FPR could be as high as "
                f"{limit.upper_bound:.1%}, above the limit of {format_percent(policy.max_tpr)}"
            )
        case UnmeasuredTpr():
            return (
                f"its TPR at {format_percent(policy.fpr)} FPR needs {get_min_holdout_size(policy.fpr)} holdout images"
            )


def _format_blocker(blocker: PassBlocker) -> str:
    match blocker:
        case NoMembers():
            return NO_MEMBERS_MESSAGE
        case NoHoldout():
            return "A pass needs a holdout or replicas, on which to test membership inference."
        case UntestedExposure():
            return UNTESTED_EXPOSURE_MESSAGES[blocker.exposure]
        case LimitedAttack():
            return f"{blocker.name} cannot support a pass here: {blocker.limitation}."
        case PendingAttack():
            return f"A pass needs the attack {blocker.name}, which has not run."
        case Notice():
            return blocker.text


def _format_possible_shift(decision: Decision) -> list[str]:
    """Return one reason if only undetermined controls prevent a fail. A failed control has its own reason."""
    controls = decision.confounding_controls
    if not controls or any(control.held is False for control in controls):
        return []
    names = ", ".join(f"'{control.name}'" for control in controls)
    return [f"A shift between the sets could explain the separation as well as a leak: {names} cannot rule it out."]


def _format_underpowered_controls(decision: Decision) -> list[str]:
    """Return one reason that names all underpowered controls, if there are any."""
    if not decision.underpowered_controls:
        return []
    names = ", ".join(f"'{control.name}' (AUC {control.auc:.2f})" for control in decision.underpowered_controls)
    consequence = (
        "Any shift is smaller than the attack's separation, so it does not explain the leak."
        if decision.verdict == "fail"
        else "A pass needs more independent images in each set."
    )
    return [f"Undetermined controls: {names}. The sample is too small to decide them. {consequence}"]


def _format_projection(projection: ProjectedVerdict | None) -> str:
    if projection is None:
        return "The metrics are so close to a limit that no practical number of images would give a pass or a fail."
    return (
        f"If these metrics stayed the same, about {projection.required_size:,} independent images in each set would "
        f"give a {projection.verdict}. The smaller effective sample size of the two sets is now "
        f"{projection.current_size:,.0f}; it is below the number of groups if they differ in size."
    )
