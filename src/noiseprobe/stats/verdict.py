"""The verdict on one exposure, decided from its attacks' metrics and the controls."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from scipy import special

from noiseprobe.config.settings import Policy
from noiseprobe.config.types import Exposure, Verdict
from noiseprobe.schemas.result import Control, Notice
from noiseprobe.stats.copies import ExtractedCopies
from noiseprobe.stats.limits import (
    ALPHA,
    AttackMetrics,
    UnresolvedLimit,
    Violation,
    find_unresolved_limits,
    find_violations,
)
from noiseprobe.stats.privacy import ExceededClaim
from noiseprobe.stats.utility import UnmetMinimum


@dataclass(frozen=True)
class NoMembers:
    """The audit has only candidates and a holdout."""


@dataclass(frozen=True)
class NoHoldout:
    """The audit has neither a holdout nor replicas."""


@dataclass(frozen=True)
class UntestedExposure:
    """No attack of `exposure` ran."""

    exposure: Exposure


@dataclass(frozen=True)
class LimitedAttack:
    """An attack that could not have detected a leak in this model."""

    name: str
    limitation: str


@dataclass(frozen=True)
class PendingAttack:
    """An attack of the second stage that has not run."""

    name: str


# Each prevents a pass, but not a fail.
PassBlocker = NoMembers | NoHoldout | UntestedExposure | LimitedAttack | PendingAttack | Notice


@dataclass(frozen=True)
class Decision:
    """A verdict and the findings that it was decided on. Mappings are by attack name."""

    verdict: Verdict
    metrics: Mapping[str, AttackMetrics]
    attacks_without_metrics: Sequence[str]
    violations: Mapping[str, Sequence[Violation]]
    unresolved_limits: Mapping[str, Sequence[UnresolvedLimit]]
    faulty_controls: Sequence[Control]  # failed or could not run, so more images would not help
    underpowered_controls: Sequence[Control]  # have an AUC, but too few images to pass or fail
    confounding_controls: Sequence[Control]  # leave a shift possible that would explain the violations
    blockers: Sequence[PassBlocker]
    copies: Sequence[ExtractedCopies] = ()
    exceeded_claims: Mapping[str, ExceededClaim] = field(default_factory=dict)

    @property
    def refutes_claim(self) -> bool:
        return bool(self.exceeded_claims) and not self.confounding_controls


def decide_verdict(
    metrics_by_attack: Mapping[str, AttackMetrics | None],
    controls: Sequence[Control],
    policy: Policy,
    attack_count: int,
    blockers: Sequence[PassBlocker],
    copies: Sequence[ExtractedCopies] = (),
    exceeded_claims: Mapping[str, ExceededClaim] | None = None,
) -> Decision:
    """Decide the verdict on the leakage of one exposure.

    Args:
        metrics_by_attack: The metrics of the attacks that the exposure allows; None for one without usable scores.
        controls: The audit's controls. A pass needs all of them to have passed.
        policy: The limits on the metrics.
        attack_count: The number of attacks of all exposures and both stages, whether or not they ran. An `api` fail
            is then always a `weights` fail too, and the error rate of a fail holds for the whole sequence.
        blockers: Other conditions that prevent a pass.
        copies: The copies that the exposure allows an attacker to extract. They fail the model, whatever the shift.
        exceeded_claims: The bounds on epsilon that are above the claim, by attack. They count as violations do.
    """
    usable_metrics = {name: metrics for name, metrics in metrics_by_attack.items() if metrics}
    attacks_without_metrics = [name for name in metrics_by_attack if name not in usable_metrics]
    violations, unresolved_limits = {}, {}
    for name, metrics in usable_metrics.items():
        if attack_violations := find_violations(metrics, policy, attack_count):
            violations[name] = attack_violations
        if attack_unresolved_limits := find_unresolved_limits(metrics, policy):
            unresolved_limits[name] = attack_unresolved_limits

    verdict: Verdict
    confounding_controls = []
    exceeded_claims = exceeded_claims or {}
    if violations or exceeded_claims:
        separation = max(_compute_separation(usable_metrics[name], policy) for name in (*violations, *exceeded_claims))
        confounding_controls = _find_confounding_controls(controls, separation)
        verdict = "inconclusive" if confounding_controls and not copies else "fail"
    elif copies:
        verdict = "fail"
    elif attacks_without_metrics or unresolved_limits or blockers or not all(control.held for control in controls):
        verdict = "inconclusive"
    else:
        verdict = "pass"
    return Decision(
        verdict=verdict,
        metrics=usable_metrics,
        attacks_without_metrics=attacks_without_metrics,
        violations=violations,
        unresolved_limits=unresolved_limits,
        faulty_controls=[control for control in controls if not control.held and not _is_underpowered(control)],
        underpowered_controls=[control for control in controls if _is_underpowered(control)],
        confounding_controls=confounding_controls,
        blockers=blockers,
        copies=copies,
        exceeded_claims=exceeded_claims,
    )


def apply_minimums(verdict: Verdict, unmet_minimums: Sequence[UnmetMinimum]) -> Verdict:
    """Return the verdict on leakage and utility together."""
    if any(minimum.is_violated for minimum in unmet_minimums):
        return "fail"
    return "inconclusive" if unmet_minimums and verdict == "pass" else verdict


def _is_underpowered(control: Control) -> bool:
    return control.held is None and control.auc is not None


def _compute_separation(metrics: AttackMetrics, policy: Policy) -> float:
    """Return the AUC, from 0.5 to 1, that a shift between the sets would need in order to produce `metrics`.

    The TPR's lower bound is converted to the AUC of two Gaussians of equal variance, so that a few memorized members,
    which barely change the AUC, are not attributed to a small shift.
    """
    separation = max(metrics.auc.value, 1 - metrics.auc.value)
    if metrics.tpr is None:
        return separation
    distance = special.ndtri(metrics.tpr.compute_bounds(ALPHA)[0]) - special.ndtri(policy.fpr)
    return max(separation, float(special.ndtr(distance / 2**0.5)))


def _find_confounding_controls(controls: Sequence[Control], separation: float) -> list[Control]:
    """Return the shift controls that failed, or are undetermined and leave a shift of AUC `separation` possible."""
    return [
        control
        for control in controls
        if control.kind == "shift"
        and (control.held is False or (control.held is None and (control.max_shift_auc or 1) >= separation))
    ]
