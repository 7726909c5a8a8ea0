"""Confidence intervals for means and for paired AUC differences."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from noiseprobe.stats.comparisons import estimate_auc_difference, estimate_mean
from tests.support.synthetic_scores import create_labels


def test_estimate_mean_matches_student_interval_and_ignores_copies():
    values = np.random.default_rng(0).normal(size=20)
    expected = pytest.approx(tuple(stats.ttest_1samp(values, 0).confidence_interval()))
    assert estimate_mean(values, np.arange(20)).interval == expected
    assert estimate_mean(np.tile(values, 3), np.tile(np.arange(20), 3)).interval == expected


def test_paired_interval_covers_true_difference_and_is_narrower_than_unpaired():
    rng, labels = np.random.default_rng(0), create_labels(100, 100)
    true_difference = stats.norm.cdf(1 / 2.18**0.5) - stats.norm.cdf(0.5 / 2.18**0.5)
    estimates = []
    for _ in range(1000):
        common_noise = rng.normal(size=200)
        scores, baseline_scores = (
            common_noise + 0.3 * rng.normal(size=200) + shift * labels.member for shift in (1, 0.5)
        )
        estimates.append(estimate_auc_difference(scores, baseline_scores, labels))
    expected = roc_auc_score(labels.member, scores) - roc_auc_score(labels.member, baseline_scores)
    assert estimates[-1].value == pytest.approx(expected)
    intervals = [estimate.interval for estimate in estimates]
    assert 0.93 < np.mean([lower < true_difference < upper for lower, upper in intervals]) < 0.97
    assert np.mean([upper - lower for lower, upper in intervals]) < 0.1
