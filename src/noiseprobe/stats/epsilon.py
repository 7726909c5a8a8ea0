"""An empirical lower bound on the epsilon of differential privacy, from one model's scores.

The test follows Steinke et al. 2023 (arXiv 2305.08846). If each unit is a member independently with probability p, then
under (epsilon, delta)-DP a guess "member" is correct with odds of at most exp(epsilon) p / (1 - p), given the model and
the preceding units. The exceptions have probability p delta for each unit, and do not depend on the attack. The same
holds for a guess "holdout", with 1 - p.

A random split of fixed size is independent inclusion conditioned on the number of members. Multiplying `alpha` by the
probability of that number therefore makes the test valid for it.
"""

import math

import numpy as np
from scipy import special

from noiseprobe.stats.sample import Floats, GroupScores

MIN_GUESS_COUNT = 8
GUESS_COUNT_RATIO = 1.5


def compute_epsilon_lower_bound(
    members: GroupScores, holdout: GroupScores, delta: float, alpha: float, *, attack_count: int = 1
) -> float:
    """Return a bound, at least 0, that exceeds the epsilon of adding or removing one unit with probability <= `alpha`.

    The units must have been split at random, and the scores must not depend on the labels except through the model.
    Each unit is reduced to its mean score, and must have all of its images in one set.

    Args:
        members: The scores of the training images.
        holdout: The scores of the other images.
        delta: The delta of the guarantee.
        alpha: The error rate, over all thresholds and both directions of the score.
        attack_count: The number of attacks whose largest bound is reported. `alpha` then holds for that maximum.

    Raises:
        ValueError: If a score is not finite, or `delta` or `alpha` is out of range.
    """
    if not (0 <= delta < 1 and 0 < alpha < 1):
        raise ValueError(f"delta must be in [0, 1) and alpha in (0, 1), but they are {delta} and {alpha}")
    if not all(np.isfinite(group.scores).all() for group in (members, holdout)):
        raise ValueError("the scores of members and holdout must be finite")
    set_scores = [_average_by_unit(group) for group in (members, holdout)]
    if min(map(len, set_scores)) == 0:
        return 0.0
    unit_count = sum(map(len, set_scores))
    # Half of the error rate is for the exceptions of delta (Markov's inequality), and half for the binomial tests.
    level = alpha / 2 * _compute_split_probability(*map(len, set_scores))
    exception_count = math.floor(unit_count * delta / level)
    guesses = [
        (len(guessed) / len(other), *counts)
        for guessed, other in (set_scores, set_scores[::-1])
        for sign in (1, -1)
        for counts in _count_guesses(sign * guessed, sign * other)
    ]
    bound = 0.0
    for prior_odds, guess_count, correct_count in guesses:
        if (count := correct_count - exception_count) > 0:
            accuracy = special.betaincinv(count, guess_count - count + 1, level / (len(guesses) * attack_count))
            bound = max(bound, float(special.logit(accuracy)) - math.log(prior_odds))
    return bound


def _average_by_unit(group: GroupScores) -> Floats:
    _, indices, sizes = np.unique(group.units, return_inverse=True, return_counts=True)
    return np.asarray(np.bincount(indices, group.scores) / sizes)


def _compute_split_probability(member_count: int, holdout_count: int) -> float:
    """Return the probability of `member_count` members, if each unit is one with the observed frequency."""
    unit_count = member_count + holdout_count
    terms = (count * math.log(count / unit_count) - math.lgamma(count + 1) for count in (member_count, holdout_count))
    return math.exp(math.lgamma(unit_count + 1) + sum(terms))


def _count_guesses(guessed_scores: Floats, other_scores: Floats) -> list[tuple[int, int]]:
    """Guess that the units with the highest scores are in the first set. Return each guess count and correct count.

    The thresholds are fixed ranks among the scores of both sets, and include all ties, so they use no label.
    """
    sorted_scores = np.sort(np.concatenate([guessed_scores, other_scores]))[::-1]
    counts, rank = [], float(len(guessed_scores))
    while rank >= MIN_GUESS_COUNT:
        threshold = sorted_scores[round(rank) - 1]
        counts.append((int((sorted_scores >= threshold).sum()), int((guessed_scores >= threshold).sum())))
        rank /= GUESS_COUNT_RATIO
    return counts
