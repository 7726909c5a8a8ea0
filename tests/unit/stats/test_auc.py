"""The AUC and its bounds, against scikit-learn and the published formulas."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from noiseprobe.stats.auc import AucEstimate, compute_roc_curve, estimate_auc
from tests.support.synthetic_scores import compute_mean_shift, create_groups

SCORES_WITH_TIES = st.lists(st.integers(-3, 3).map(float) | st.floats(-5, 5), min_size=1, max_size=40)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(SCORES_WITH_TIES, SCORES_WITH_TIES)
def test_auc_and_roc_curve_match_scikit_learn(members, holdout):
    is_member = [1] * len(members) + [0] * len(holdout)
    auc = estimate_auc(*create_groups(members, holdout))
    assert auc.value == pytest.approx(metrics.roc_auc_score(is_member, members + holdout), abs=1e-12)
    fpr, tpr, _ = metrics.roc_curve(is_member, members + holdout, drop_intermediate=False)
    assert np.allclose(compute_roc_curve(np.array(members), np.array(holdout), 100), (fpr, tpr))
    lower, upper = auc.compute_bounds(0.025)
    assert 0 <= lower <= auc.value <= upper <= 1
    assert lower < upper


def test_variance_matches_delong_definition():
    rng = np.random.default_rng(0)
    members, holdout = rng.normal(1, 2, 30).round(), rng.normal(0, 1, 45).round()
    comparisons = (members[:, None] > holdout) + 0.5 * (members[:, None] == holdout)
    expected = comparisons.mean(1).var(ddof=1) / 30 + comparisons.mean(0).var(ddof=1) / 45
    assert estimate_auc(*create_groups(members, holdout)).variance == pytest.approx(expected)


@pytest.mark.parametrize("auc", [0.0, 0.3, 0.8, 1.0])
def test_bounds_solve_newcombe_equation_when_variance_is_zero(auc):
    m, n = 20, 35
    for bound in AucEstimate(auc, m, n, variance=0, degrees_of_freedom=50).compute_bounds(0.025):
        factor = 1 + ((m + n) / 2 - 1) * ((1 - bound) / (2 - bound) + bound / (1 + bound))
        assert abs(auc - bound) == pytest.approx(1.959964 * np.sqrt(bound * (1 - bound) * factor / (m * n)), abs=1e-6)


def test_bounds_are_wider_of_delong_and_newcombe():
    high_variance_auc = AucEstimate(0.5, 1000, 1000, variance=0.01, degrees_of_freedom=9)
    assert high_variance_auc.compute_bounds(0.05) == pytest.approx((0.3167, 0.6833), abs=1e-4)
    assert estimate_auc(*create_groups(np.arange(20) + 20, np.arange(20))).compute_bounds(0.025)[0] < 0.9


@pytest.mark.parametrize(("size", "true_auc"), [(20, 0.5), (20, 0.95), (200, 0.7)])
def test_interval_covers_true_auc(size, true_auc):
    rng, shift = np.random.default_rng(1), compute_mean_shift(true_auc)
    intervals = [
        estimate_auc(*create_groups(rng.normal(shift, 1, size), rng.normal(0, 1, size))).compute_bounds(0.025)
        for _ in range(1000)
    ]
    assert np.mean([lower <= true_auc <= upper for lower, upper in intervals]) >= 0.935


def test_interval_covers_true_auc_only_when_correlated_images_share_a_unit():
    rng, coverage_by_unit_size = np.random.default_rng(2), {1: [], 25: []}
    for _ in range(300):
        members, holdout = (np.repeat(rng.normal(size=20), 25) + rng.normal(size=500) for _ in range(2))
        for unit_size, coverage in coverage_by_unit_size.items():
            lower, upper = estimate_auc(*create_groups(members, holdout, unit_size)).compute_bounds(0.025)
            coverage.append(lower <= 0.5 <= upper)
    assert np.mean(coverage_by_unit_size[1]) < 0.6
    assert np.mean(coverage_by_unit_size[25]) >= 0.94
