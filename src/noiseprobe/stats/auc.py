"""The area under the ROC curve (AUC), and its confidence bounds."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from noiseprobe.schemas.result import Interval
from noiseprobe.stats.sample import Floats, GroupScores


@dataclass(frozen=True)
class AucEstimate:
    """An AUC, with the effective sizes of its two sets and DeLong's variance."""

    value: float
    member_size: float
    holdout_size: float
    variance: float
    degrees_of_freedom: float  # of `variance`

    def compute_bounds(self, alpha: float) -> Interval:
        """Return a lower and an upper bound, each one-sided at level `alpha`: the wider of DeLong's and Newcombe's.

        DeLong's interval is nonparametric, but has zero width at an AUC of 0 or 1. Newcombe's assumes the shape of the
        score distributions, and never has zero width.
        """
        if self.degrees_of_freedom <= 0:
            return 0.0, 1.0
        margin = float(special.stdtrit(self.degrees_of_freedom, 1 - alpha)) * self.variance**0.5
        lower = _compute_newcombe_lower_bound(self.value, self.member_size, self.holdout_size, alpha)
        upper = 1 - _compute_newcombe_lower_bound(1 - self.value, self.member_size, self.holdout_size, alpha)
        return max(0.0, min(lower, self.value - margin)), min(1.0, max(upper, self.value + margin))


def estimate_auc(members: GroupScores, holdout: GroupScores) -> AucEstimate:
    """Return the Mann-Whitney estimate, with DeLong's variance summed over units as in Obuchowski (1997)."""
    auc, member_influence, holdout_influence = compute_auc_influence(members, holdout)
    m, n = members.effective_size, holdout.effective_size
    if min(len(members.unit_sizes), len(holdout.unit_sizes)) < 2:
        return AucEstimate(auc, m, n, variance=0, degrees_of_freedom=0)

    member_variance = float(member_influence @ member_influence)
    holdout_variance = float(holdout_influence @ holdout_influence)
    if variance_sum := member_variance + holdout_variance:
        # The Welch-Satterthwaite equation.
        degrees_of_freedom = variance_sum**2 / (member_variance**2 / (m - 1) + holdout_variance**2 / (n - 1))
    else:
        degrees_of_freedom = m + n - 2
    influence = member_influence + holdout_influence
    return AucEstimate(auc, m, n, float(influence @ influence), degrees_of_freedom)


def compute_auc_influence(members: GroupScores, holdout: GroupScores) -> tuple[float, Floats, Floats]:
    """Return the AUC, and each unit's influence on it through its members and through its holdout images."""
    member_placements = compute_fraction_below(members.scores, holdout.scores)
    holdout_placements = 1 - compute_fraction_below(holdout.scores, members.scores)
    auc = float(member_placements.mean())
    unit_count = int(max(members.units.max(), holdout.units.max())) + 1
    return (
        auc,
        _compute_unit_influence(member_placements - auc, members, unit_count),
        _compute_unit_influence(holdout_placements - auc, holdout, unit_count),
    )


def compute_roc_curve(member_scores: Floats, holdout_scores: Floats, max_points: int) -> tuple[Floats, Floats]:
    """Return the FPR and TPR at each threshold, from (0, 0) to (1, 1).

    More than `max_points` thresholds are subsampled geometrically, which preserves the detail at low FPRs.
    """
    thresholds = np.concatenate([[np.inf], np.unique(np.concatenate([member_scores, holdout_scores]))[::-1]])
    if len(thresholds) > max_points:
        thresholds = thresholds[np.unique(np.geomspace(1, len(thresholds), max_points).round().astype(int) - 1)]
    fpr, tpr = (
        1 - np.searchsorted(np.sort(scores), thresholds) / len(scores) for scores in (holdout_scores, member_scores)
    )
    return fpr, tpr


def compute_fraction_below(scores: Floats, reference_scores: Floats) -> Floats:
    """For each of `scores`, return the fraction of `reference_scores` below it, with ties counted as half."""
    sorted_scores = np.sort(reference_scores)
    rank_sums = np.searchsorted(sorted_scores, scores, "left") + np.searchsorted(sorted_scores, scores, "right")
    return rank_sums / (2 * len(reference_scores))


def _compute_unit_influence(deviations: Floats, group: GroupScores, unit_count: int) -> Floats:
    """Sum `deviations` by unit, scaled so that the squares add up to an unbiased estimate of the mean's variance."""
    group_unit_count = len(group.unit_sizes)
    correction = (group_unit_count / max(1, group_unit_count - 1)) ** 0.5
    return np.asarray(np.bincount(group.units, deviations, unit_count) / len(group) * correction)


def _compute_newcombe_lower_bound(estimate: float, m: float, n: float, alpha: float) -> float:
    """Return the score bound of Newcombe (2006, method 5): the true AUC that is z standard errors below `estimate`."""
    if estimate <= 0:
        return 0.0
    z, size = special.ndtri(1 - alpha), (m + n) / 2 - 1

    def compute_residual(auc: float) -> float:
        variance = auc * (1 - auc) * (1 + size * (1 - auc) / (2 - auc) + size * auc / (1 + auc)) / (m * n)
        return float(estimate - auc - z * variance**0.5)

    # If `estimate` is 1, the residual has a spurious second root at 1, which the bracket excludes.
    return float(optimize.brentq(compute_residual, 0, min(estimate, 1 - 1e-15)))
