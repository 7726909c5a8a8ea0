"""The TPR, its bounds and the paper's threshold, against SciPy and scikit-learn."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from noiseprobe.stats.rates import TprEstimate, estimate_tpr, evaluate_paper_threshold
from tests.support.synthetic_scores import create_groups


def test_estimate_tpr_counts_members_strictly_above_order_statistic():
    assert estimate_tpr(*create_groups([1000], range(98)), 0.01) is None
    assert estimate_tpr(*create_groups([97, 98, 98.5, 99], range(99)), 0.01).value == 0.5
    assert estimate_tpr(*create_groups([196, 197, 197.5, 198], range(199)), 0.01).value == 0.5  # the second highest
    assert estimate_tpr(*create_groups([70, 70.5], range(99)), 0.29).value == 0.5  # 0.29 * 100 is just below 29


@pytest.mark.parametrize("true_positives", [0, 7, 120])
def test_bounds_and_fisher_p_match_scipy(true_positives):
    tpr = TprEstimate(true_positives / 120, 2 / 300, member_size=120, holdout_size=300)
    assert tpr.compute_bounds(0.025) == pytest.approx(tuple(stats.binomtest(true_positives, 120).proportion_ci()))
    table = [[true_positives, 120 - true_positives], [2, 298]]
    assert tpr.compute_fisher_p() == pytest.approx(stats.fisher_exact(table, alternative="greater").pvalue)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.integers(1, 500_000), st.integers(1, 500_000), st.floats(0, 1), st.floats(0, 2))
def test_fisher_p_recovers_counts_from_rates_at_any_size(m, n, tpr, fpr_ratio):
    true_positives, false_positives = round(tpr * m), round(min(1, tpr * fpr_ratio) * n)
    expected = stats.hypergeom.sf(true_positives - 1, m + n, true_positives + false_positives, m)
    estimate = TprEstimate(true_positives / m, false_positives / n, m, n)
    assert estimate.compute_fisher_p() == pytest.approx(expected, rel=1e-6)


def test_paper_threshold_is_15th_percentile_of_holdout_distances():
    rng = np.random.default_rng(3)
    member_distances, holdout_distances = rng.normal(0.3, 0.1, 400), rng.normal(0.4, 0.1, 400)
    paper_threshold = evaluate_paper_threshold(-member_distances, -holdout_distances)
    assert paper_threshold.threshold == pytest.approx(-np.percentile(holdout_distances, 15))
    is_flagged = np.concatenate([member_distances, holdout_distances]) <= np.percentile(holdout_distances, 15)
    assert paper_threshold.accuracy == pytest.approx(metrics.accuracy_score([1] * 400 + [0] * 400, is_flagged))
    assert paper_threshold.fpr == 0.15
