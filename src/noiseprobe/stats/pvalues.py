"""Per-image p-values against an empirical null distribution, and their q-values."""

import numpy as np
import scipy
from numpy.typing import NDArray

from noiseprobe.stats.sample import Floats

FALSE_DISCOVERY_RATE = 0.05


def compute_p_values(scores: Floats, null_scores: Floats) -> Floats:
    """For each of `scores`, return (1 + number of `null_scores` at least as high) / (len(null_scores) + 1).

    A NaN in `null_scores` counts as higher. A score that is not finite gets a p-value of NaN.
    """
    p_values = (1 + len(null_scores) - np.searchsorted(np.sort(null_scores), scores, "left")) / (len(null_scores) + 1)
    return np.where(np.isfinite(scores), p_values, np.nan)


def compute_q_values(p_values: Floats, test_mask: NDArray[np.bool_]) -> Floats:
    """Return the Benjamini-Hochberg adjustment of the finite `p_values` in `test_mask`, and NaN for the others."""
    q_values = np.full(len(p_values), np.nan)
    if (is_tested := test_mask & np.isfinite(p_values)).any():
        q_values[is_tested] = scipy.stats.false_discovery_control(p_values[is_tested])
    return q_values
