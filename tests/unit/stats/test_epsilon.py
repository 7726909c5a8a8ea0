"""The empirical lower bound on epsilon, on mechanisms whose epsilon is known."""

import math

import numpy as np
import pytest
from scipy import optimize, stats

from noiseprobe.stats.epsilon import compute_epsilon_lower_bound
from noiseprobe.stats.sample import GroupScores

ALPHA = 0.05
TRIAL_COUNT = 200


def compute_bound(member_scores, holdout_scores, delta=0.0, unit_size=1, **options):
    units = np.arange(len(member_scores) + len(holdout_scores)).repeat(unit_size)
    scores = np.concatenate([member_scores, holdout_scores]).astype(float).repeat(unit_size)
    members, holdout = (
        GroupScores(scores[rows], units[rows])
        for rows in np.split(np.arange(len(units)), [len(member_scores) * unit_size])
    )
    return compute_epsilon_lower_bound(members, holdout, delta, ALPHA, **options)


def compute_gaussian_epsilon(noise_scale, delta):
    """Balle and Wang 2018, Theorem 8, at sensitivity 1."""

    def compute_delta(epsilon):
        upper, lower = (sign / (2 * noise_scale) - epsilon * noise_scale for sign in (1, -1))
        return stats.norm.cdf(upper) - math.exp(epsilon) * stats.norm.cdf(lower)

    return optimize.brentq(lambda epsilon: compute_delta(epsilon) - delta, 0, 100)


@pytest.mark.parametrize("sizes", [(500, 500), (1500, 100), (100, 1500)])
@pytest.mark.parametrize("epsilon", [0, 1, 2])
def test_bound_on_randomized_response_is_valid(sizes, epsilon):
    rng, accuracy = np.random.default_rng(0), 1 / (1 + math.exp(-epsilon))
    bounds = np.array(
        [compute_bound(rng.random(sizes[0]) < accuracy, rng.random(sizes[1]) > accuracy) for _ in range(TRIAL_COUNT)]
    )
    assert (bounds > epsilon).mean() <= ALPHA
    assert np.median(bounds) >= 0.3 * epsilon


@pytest.mark.parametrize("noise_scale", [0.5, 1, 4])
def test_bound_on_gaussian_mechanism_is_valid(noise_scale):
    rng, epsilon = np.random.default_rng(0), compute_gaussian_epsilon(noise_scale, 1e-5)
    bounds = [compute_bound(*rng.normal([[1], [0]], noise_scale, (2, 500)), 1e-5) for _ in range(TRIAL_COUNT)]
    assert max(bounds) <= epsilon
    assert noise_scale > 0.5 or min(bounds) > 0.5


def test_bound_allows_for_the_members_that_delta_reveals():
    """With probability 0.2, the mechanism reveals each member with probability 0.05. It is (0, 0.01)-DP."""
    rng = np.random.default_rng(0)
    member_scores = [(rng.random(1000) < 0.05) * (rng.random() < 0.2) + rng.random(1000) for _ in range(50)]
    rejection_rates = [
        np.mean([compute_bound(scores, rng.random(1000), delta) > 0 for scores in member_scores]) for delta in (0.01, 0)
    ]
    assert rejection_rates[0] == 0
    assert rejection_rates[1] > ALPHA


def test_bound_without_noise_matches_closed_form_in_both_directions():
    scores = np.arange(600.0)
    test_count = 4 * 9  # the ranks 300, 200, ..., 12, for each set and direction
    accuracy = (ALPHA / 2 * stats.binom.pmf(300, 600, 0.5) / test_count) ** (1 / 300)
    expected = math.log(accuracy / (1 - accuracy))
    assert expected > 3
    assert compute_bound(scores[300:], scores[:300]) == pytest.approx(expected)
    assert compute_bound(scores[:300], scores[300:]) == pytest.approx(expected)
    assert 2 < compute_bound(scores[300:], scores[:300], 1e-5, attack_count=5) < expected


def test_images_of_one_unit_count_once():
    scores = np.arange(60.0)
    assert compute_bound(scores[30:], scores[:30], unit_size=20) == compute_bound(scores[30:], scores[:30])


def test_tied_scores_give_no_bound():
    assert compute_bound(np.zeros(500), np.zeros(500)) == 0


def test_missing_score_is_rejected():
    with pytest.raises(ValueError, match="must be finite"):
        compute_bound([np.nan, 1], [0, 0])
