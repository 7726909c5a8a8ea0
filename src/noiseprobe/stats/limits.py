"""The comparison of one attack's metrics with the policy's limits."""

from dataclasses import dataclass
from typing import Literal

from noiseprobe.config.settings import Policy
from noiseprobe.schemas.result import Standing
from noiseprobe.stats.auc import AucEstimate
from noiseprobe.stats.rates import TprEstimate

ALPHA = 0.05
LIMIT_COUNT = 3  # min_auc, max_auc and max_tpr


@dataclass(frozen=True)
class AttackMetrics:
    auc: AucEstimate
    tpr: TprEstimate | None  # at the policy's FPR; None if the holdout is too small for it


@dataclass(frozen=True)
class Violation:
    """A metric whose estimate `value` is significantly beyond the policy's `limit`."""

    limit: Literal["min_auc", "max_auc", "max_tpr"]
    value: float


@dataclass(frozen=True)
class UnresolvedAuc:
    """An AUC whose one-sided bounds are not both within the limits."""

    value: float
    lower_bound: float
    upper_bound: float


@dataclass(frozen=True)
class UnresolvedTpr:
    """A TPR whose upper bound exceeds the limit."""

    value: float
    upper_bound: float


@dataclass(frozen=True)
class UnmeasuredTpr:
    """A TPR that has no estimate, because the holdout is too small for the policy's FPR."""


UnresolvedLimit = UnresolvedAuc | UnresolvedTpr | UnmeasuredTpr


def find_violations(metrics: AttackMetrics, policy: Policy, attack_count: int) -> list[Violation]:
    """Return the violated limits, with a Bonferroni correction over every limit of `attack_count` attacks."""
    alpha = ALPHA / (LIMIT_COUNT * attack_count)
    auc, tpr = metrics.auc, metrics.tpr
    lower, upper = auc.compute_bounds(alpha)
    violations = []
    if lower > policy.max_auc:
        violations.append(Violation("max_auc", auc.value))
    if upper < policy.min_auc:
        violations.append(Violation("min_auc", auc.value))
    if tpr and tpr.compute_bounds(alpha)[0] > policy.max_tpr and tpr.compute_fisher_p() < alpha:
        violations.append(Violation("max_tpr", tpr.value))
    return violations


def find_unresolved_limits(metrics: AttackMetrics, policy: Policy) -> list[UnresolvedLimit]:
    """Return the metrics whose one-sided 95% bounds are not within the limits."""
    auc, tpr = metrics.auc, metrics.tpr
    lower, upper = auc.compute_bounds(ALPHA)
    unresolved_limits: list[UnresolvedLimit] = []
    if lower < policy.min_auc or upper > policy.max_auc:
        unresolved_limits.append(UnresolvedAuc(auc.value, lower, upper))
    if tpr is None:
        unresolved_limits.append(UnmeasuredTpr())
    elif (tpr_upper := tpr.compute_bounds(ALPHA)[1]) > policy.max_tpr:
        unresolved_limits.append(UnresolvedTpr(tpr.value, tpr_upper))
    return unresolved_limits


def get_standing(metrics: AttackMetrics | None, policy: Policy, attack_count: int) -> Standing:
    if metrics is None:
        return "undecided"
    if find_violations(metrics, policy, attack_count):
        return "outside"
    return "undecided" if find_unresolved_limits(metrics, policy) else "inside"
