"""The level and power of the candidate tests."""

import bisect

import numpy as np
import pytest
from scipy import stats

from noiseprobe.stats.candidates import compute_rank_sum_p_value, run_candidate_tests
from tests.candidate_simulation import CASES, OUTLIER_CASE, TIED_CASE, simulate_flag_rates
from tests.support.synthetic_scores import create_labels


@pytest.mark.parametrize("case_name", CASES)
def test_candidate_tests_keep_level_and_detect_leak(case_name):
    assert simulate_flag_rates(case_name, 600).max() <= stats.binom.ppf(0.995, 600, 0.05) / 600
    image_rate, group_rate, set_rate = simulate_flag_rates(case_name, 30, shift=6)
    assert min(image_rate, set_rate, group_rate if "people" in case_name else 1) > 0.9


@pytest.mark.parametrize("case_name", [OUTLIER_CASE, TIED_CASE])
def test_candidate_tests_keep_level_when_scores_have_outliers_or_ties(case_name):
    assert simulate_flag_rates(case_name, 400).max() <= stats.binom.ppf(0.995, 400, 0.05) / 400


@pytest.mark.parametrize(("candidate_count", "holdout_count"), [(5, 1000), (9, 9), (9, 600), (12, 60), (50, 300)])
def test_rank_sum_test_has_exact_size_within_level(candidate_count, holdout_count):
    """The exact null probability of the smallest rank sum that is flagged is the test's false-positive rate."""
    holdout = np.arange(holdout_count)

    def generate_candidates(u):
        return (u + np.arange(candidate_count)) // candidate_count - np.linspace(0.6, 0.4, candidate_count)

    for level in (0.05, 0.025):
        critical_u = bisect.bisect_left(
            range(candidate_count * holdout_count),
            True,
            key=lambda u, level=level: compute_rank_sum_p_value(generate_candidates(u), holdout) <= level,
        )
        exact_test = stats.mannwhitneyu(generate_candidates(critical_u), holdout, alternative="greater", method="exact")
        assert 0.75 * level < exact_test.pvalue <= level


def test_candidate_tests_match_scipy():
    rng = np.random.default_rng(0)
    holdout, candidates = rng.normal(size=200), rng.normal(1, size=30)
    tests = run_candidate_tests([np.append(holdout, candidates)], create_labels(0, 200, 30), grouped=False)
    p_values = [(1 + (holdout >= score).sum()) / 201 for score in candidates]
    assert tests.image_q_values[200:] == pytest.approx(stats.false_discovery_control(p_values))
    assert tests.set_p_value == pytest.approx(stats.mannwhitneyu(candidates, holdout, alternative="greater").pvalue)
