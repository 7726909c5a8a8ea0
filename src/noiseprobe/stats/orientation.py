"""Detection of scores whose orientation is reversed, so that a lower score means member."""

from noiseprobe.config.settings import Policy
from noiseprobe.config.types import EXPOSURES
from noiseprobe.schemas.result import Notice
from noiseprobe.stats.auc import estimate_auc
from noiseprobe.stats.formatting import format_percent
from noiseprobe.stats.limits import ALPHA
from noiseprobe.stats.rates import estimate_tpr
from noiseprobe.stats.sample import Floats, Labels

ORIENTATION_ALPHA = 0.01  # of each of the two tests


def check_orientation(scores: Floats, labels: Labels, policy: Policy) -> Notice | None:
    """Return a notice that prevents a pass if the negated scores identify members.

    The AUC limits are two-sided but the TPR limit is not, so reversed scores could pass with any TPR. A few memorized
    members barely change the AUC, so the TPR of the negated scores is tested too.
    """
    if not labels.member.any():
        return None
    members, holdout = labels.split_scores(-scores)
    auc, tpr = estimate_auc(members, holdout), estimate_tpr(members, holdout, policy.fpr)
    if auc.compute_bounds(ORIENTATION_ALPHA)[0] > 0.5:
        evidence = f"members score significantly lower than the holdout (AUC {1 - auc.value:.2f}, below 0.5)"
    elif tpr and tpr.compute_bounds(ALPHA)[1] > policy.max_tpr and tpr.compute_fisher_p() < ORIENTATION_ALPHA:
        evidence = f"the lowest scores identify {tpr.value:.1%} of members at {format_percent(policy.fpr)} FPR"
    else:
        return None
    return Notice(
        text=f"The orientation of the scores appears to be reversed: {evidence}. A higher score must mean member. "
        "If a lower score does, as with a loss or a distance, negate the scores and evaluate them again. "
        "Otherwise, check that the member labels are not swapped.",
        blocked_exposures=EXPOSURES,
    )
