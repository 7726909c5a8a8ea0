"""Per-image p-values and q-values."""

import numpy as np
import pytest

from noiseprobe.stats.pvalues import compute_p_values, compute_q_values
from tests.support.synthetic_scores import create_labels


def test_p_and_q_values_count_ties_as_higher_and_skip_missing_scores():
    scores, labels = np.array([9, 1, 2, 2, 3, 9, 2, 0, np.nan]), create_labels(1, 4, 4)
    p_values = compute_p_values(scores, scores[labels.holdout])
    assert p_values[[0, 5, 6, 7]] == pytest.approx([1 / 5, 1 / 5, 4 / 5, 1])
    assert np.isnan(p_values[8])
    q_values = compute_q_values(p_values, labels.candidate)
    assert q_values == pytest.approx([np.nan] * 5 + [3 / 5, 1, 1, np.nan], nan_ok=True)
