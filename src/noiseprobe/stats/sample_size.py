"""Estimates of how many independent images in each set a verdict needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from noiseprobe.config.settings import Policy
from noiseprobe.stats.auc import AucEstimate
from noiseprobe.stats.limits import AttackMetrics, find_unresolved_limits, get_standing
from noiseprobe.stats.rates import TprEstimate, get_min_holdout_size
from noiseprobe.stats.sample import Labels

TYPICAL_PASS_SIZE = 300  # images in each set, under the default policy
SIZE_GRID = [factor * 10**power for power in range(1, 5) for factor in (2, 3, 5, 7, 10, 15)]


@dataclass(frozen=True)
class ProjectedVerdict:
    """The verdict that an audit would reach with `required_size` images in each set, if its metrics stayed the same."""

    verdict: Literal["pass", "fail"]
    required_size: int
    current_size: float  # the effective size of the smaller set


def project_verdict(
    attack_metrics: Sequence[AttackMetrics], policy: Policy, attack_count: int
) -> ProjectedVerdict | None:
    """Return the verdict at the smallest size in SIZE_GRID that is conclusive, or None if no size is."""
    current_size = min(attack_metrics[0].auc.member_size, attack_metrics[0].auc.holdout_size)
    for size in (size for size in SIZE_GRID if size > current_size):
        standings = {
            get_standing(_extrapolate_metrics(metrics, size, policy), policy, attack_count)
            for metrics in attack_metrics
        }
        if "outside" in standings:
            return ProjectedVerdict("fail", size, current_size)
        if standings == {"inside"} and size >= TYPICAL_PASS_SIZE:
            return ProjectedVerdict("pass", size, current_size)
    return None


def estimate_pass_size(policy: Policy) -> int | None:
    """Return the approximate set size at which a model without a leak passes more often than not, if there is one."""
    if policy.drop_minimums() == Policy():
        return TYPICAL_PASS_SIZE
    return next(
        (size for size in SIZE_GRID if not find_unresolved_limits(_build_null_metrics(size, policy), policy)), None
    )


def get_sample_size_warning(labels: Labels, policy: Policy) -> str | None:
    """Return a warning to show before the audit starts, if the sets' effective sizes are too small for a pass."""
    member_size, holdout_size = (group.effective_size if len(group) else 0 for group in labels.unscored_groups)
    if (required_size := estimate_pass_size(policy)) is None:
        return "No practical number of images can show that a model is within this policy's limits."
    if min(member_size, holdout_size or member_size) >= required_size:
        return None
    if not holdout_size:
        return (
            f"A pass needs about {required_size:,} independent images. With an effective sample size of "
            f"{member_size:,.0f}, a model can fail but will not pass. `noiseprobe pool` combines many audits into a "
            "verdict on their recipe."
        )
    return (
        f"A pass needs about {required_size:,} independent images in each set. With effective sample sizes of "
        f"{member_size:,.0f} (members) and {holdout_size:,.0f} (holdout), a model can fail, but one that does not leak "
        "will most likely be inconclusive."
    )


def _extrapolate_metrics(metrics: AttackMetrics, size: int, policy: Policy) -> AttackMetrics:
    """Return the same estimates with at least `size` images in each set. An unmeasured TPR is assumed at chance."""
    auc = metrics.auc
    member_size, holdout_size = max(size, auc.member_size), max(size, auc.holdout_size)
    variance_ratio = (1 / member_size + 1 / holdout_size) / (1 / auc.member_size + 1 / auc.holdout_size)
    tpr = None
    if metrics.tpr or size >= get_min_holdout_size(policy.fpr):
        tpr = TprEstimate(metrics.tpr.value if metrics.tpr else policy.fpr, policy.fpr, member_size, holdout_size)
    return AttackMetrics(
        AucEstimate(auc.value, member_size, holdout_size, auc.variance * variance_ratio, degrees_of_freedom=size - 1),
        tpr,
    )


def _build_null_metrics(size: int, policy: Policy) -> AttackMetrics:
    """Return typical metrics without a leak: an AUC and a TPR that are each one standard error above chance."""
    auc_variance = 1 / (6 * size)
    tpr = policy.fpr + (policy.fpr * (1 - policy.fpr) / size) ** 0.5
    return AttackMetrics(
        AucEstimate(0.5 + auc_variance**0.5, size, size, auc_variance, degrees_of_freedom=size - 1),
        TprEstimate(tpr, policy.fpr, size, size) if size >= get_min_holdout_size(policy.fpr) else None,
    )
