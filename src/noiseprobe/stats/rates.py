"""The true-positive rate (TPR) of an attack at a fixed false-positive rate (FPR)."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from noiseprobe.schemas.result import Interval, PaperThreshold
from noiseprobe.stats.sample import Floats, GroupScores

PAPER_FPR = 0.15
ROUNDING_TOLERANCE = 1e-9  # in floating point, 0.07 * 100 > 7 and 0.29 * 100 < 29


@dataclass(frozen=True)
class TprEstimate:
    """A TPR, with the effective sizes of its two sets."""

    value: float
    observed_fpr: float  # the fraction of the holdout above the same threshold
    member_size: float
    holdout_size: float

    def compute_bounds(self, alpha: float) -> Interval:
        """Return the Clopper-Pearson bounds, each one-sided at level `alpha`."""
        true_positives, false_negatives = self.value * self.member_size, (1 - self.value) * self.member_size
        lower = special.betaincinv(true_positives, false_negatives + 1, alpha) if true_positives else 0.0
        upper = special.betaincinv(true_positives + 1, false_negatives, 1 - alpha) if false_negatives else 1.0
        return float(lower), float(upper)

    def compute_fisher_p(self) -> float:
        """Return the p-value of Fisher's exact test that members are flagged more often than holdout images.

        Unlike `compute_bounds`, the test does not treat the threshold as known.
        """
        from scipy.stats import hypergeom  # takes half a second, and is needed only when a TPR exceeds its limit

        m, n = round(self.member_size), round(self.holdout_size)
        true_positives = math.floor(self.value * m + ROUNDING_TOLERANCE)
        false_positives = math.ceil(self.observed_fpr * n - ROUNDING_TOLERANCE)
        return float(hypergeom.sf(true_positives - 1, m + n, true_positives + false_positives, m))


def get_min_holdout_size(fpr: float) -> int:
    """Return the smallest holdout for which `estimate_tpr` has a threshold at `fpr`."""
    return math.ceil(1 / fpr - ROUNDING_TOLERANCE) - 1


def estimate_tpr(members: GroupScores, holdout: GroupScores, fpr: float) -> TprEstimate | None:
    """Return the fraction of members strictly above the floor(fpr * (n + 1))-th highest of the n holdout scores.

    Return None if the holdout is too small for `fpr`.
    """
    rank = math.floor(fpr * (len(holdout) + 1) + ROUNDING_TOLERANCE)
    if rank < 1:
        return None
    threshold = np.partition(holdout.scores, -rank)[-rank]
    tpr, observed_fpr = (float((group.scores > threshold).mean()) for group in (members, holdout))
    return TprEstimate(tpr, observed_fpr, members.effective_size, holdout.effective_size)


def evaluate_paper_threshold(member_scores: Floats, holdout_scores: Floats) -> PaperThreshold:
    """Apply the paper's rule: flag a distance at or below the holdout's 15th percentile, or the 85th of the scores."""
    threshold = float(np.quantile(holdout_scores, 1 - PAPER_FPR))
    is_true_positive, is_false_positive = member_scores >= threshold, holdout_scores >= threshold
    correct_count = is_true_positive.sum() + (~is_false_positive).sum()
    return PaperThreshold(
        threshold=threshold,
        nominal_fpr=PAPER_FPR,
        fpr=float(is_false_positive.mean()),
        tpr=float(is_true_positive.mean()),
        accuracy=float(correct_count / (len(member_scores) + len(holdout_scores))),
    )
