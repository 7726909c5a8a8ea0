"""Hypothesis tests of whether the candidates were trained on: for each image, for each group, and for the set.

Each test takes the smallest p-value over the attacks, and applies the Bonferroni correction.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from noiseprobe.schemas.result import CandidateFindings, Control
from noiseprobe.stats.pvalues import FALSE_DISCOVERY_RATE, compute_p_values, compute_q_values
from noiseprobe.stats.sample import Floats, Ints, Labels
from noiseprobe.utils.hashing import derive_seed, hash_bytes

MAX_EXACT_UNITS = 8  # the rank-sum test enumerates its null distribution if the smaller set has at most this many units
MIN_REFERENCE_FRACTION = 0.75  # a candidate group is ranked among at least this fraction of the holdout's groups


@dataclass(frozen=True)
class CandidateTests:
    """The tests' outcomes. Each array has one value for every image, which is NaN unless the image is a candidate."""

    image_q_values: Floats
    unit_p_values: Floats
    unit_q_values: Floats
    set_p_value: float


def run_candidate_tests(attack_scores: Sequence[Floats], labels: Labels, *, grouped: bool) -> CandidateTests | None:
    """Test the candidates against the holdout.

    Args:
        attack_scores: For each attack, the scores of all images.
        labels: The images' labels and units.
        grouped: Whether to test each unit of candidates as well.

    Returns:
        None if there are no candidates, or if every attack lacks a holdout or candidate score, since the missing
        scores could be the high ones.
    """
    usable_scores = [scores for scores in attack_scores if np.isfinite(scores[~labels.member]).all()]
    if not usable_scores or not labels.candidate.any():
        return None
    attack_count = len(usable_scores)

    def combine_p_values(p_values_by_attack: Sequence[Floats | float]) -> Floats:
        return np.asarray(np.minimum(1, attack_count * np.array(p_values_by_attack).min(axis=0)))

    holdout = [_UnitScores(scores[labels.holdout], labels.units[labels.holdout]) for scores in usable_scores]
    candidates = [_UnitScores(scores[labels.candidate], labels.units[labels.candidate]) for scores in usable_scores]
    pairs = list(zip(candidates, holdout, strict=True))
    unit_p_values, unit_q_values = np.full((2, len(labels.units)), np.nan)
    if grouped:
        group_p_values = combine_p_values([_compute_group_p_values(*pair, attack_count) for pair in pairs])
        unit_indices = candidates[0].unit_indices
        unit_p_values[labels.candidate] = group_p_values[unit_indices]
        unit_q_values[labels.candidate] = scipy.stats.false_discovery_control(group_p_values)[unit_indices]
    image_p_values = combine_p_values([compute_p_values(scores, scores[labels.holdout]) for scores in usable_scores])
    image_q_values = compute_q_values(image_p_values, labels.candidate)
    set_p_value = combine_p_values([_compute_set_p_value(*pair, attack_count) for pair in pairs])
    return CandidateTests(image_q_values, unit_p_values, unit_q_values, float(set_p_value))


def summarize_candidate_tests(
    tests: CandidateTests, labels: Labels, shift_controls: Sequence[Control]
) -> CandidateFindings:
    """Count the flags in `tests`. `shift_controls` compare the candidates with the holdout."""
    is_grouped = bool(np.isfinite(tests.unit_p_values).any())
    flagged_units = np.unique(labels.units[tests.unit_q_values <= FALSE_DISCOVERY_RATE])
    return CandidateFindings(
        images_flagged=int((tests.image_q_values <= FALSE_DISCOVERY_RATE).sum()),
        groups=len(np.unique(labels.units[labels.candidate])) if is_grouped else None,
        groups_flagged=len(flagged_units) if is_grouped else None,
        set_p_value=tests.set_p_value,
        set_flagged=tests.set_p_value <= FALSE_DISCOVERY_RATE,
        controls=list(shift_controls),
    )


class _UnitScores:
    """One set's scores by unit. A mean over fewer images varies more, so units are compared on equal subsamples."""

    def __init__(self, scores: Floats, units: Ints) -> None:
        _, self.unit_indices, self.sizes = np.unique(units, return_inverse=True, return_counts=True)
        order = np.lexsort((np.random.default_rng(0).random(len(scores)), self.unit_indices))
        self._scores, self._units = scores[order], self.unit_indices[order]
        self._index_in_unit = np.arange(len(scores)) - (np.cumsum(self.sizes) - self.sizes)[self._units]

    def compute_means(self, max_images: int) -> Floats:
        """Return each unit's mean score over a random subsample of at most `max_images` images."""
        keep_mask = self._index_in_unit < max_images
        sums = np.bincount(self._units[keep_mask], self._scores[keep_mask])
        return np.asarray(sums / np.minimum(self.sizes, max_images))


def _compute_group_p_values(candidates: _UnitScores, holdout: _UnitScores, attack_count: int) -> Floats:
    """Return the p-value of each group's mean among the holdout groups' means over exactly as many images.

    Means over different numbers of images are not exchangeable, so smaller holdout groups are excluded, and a larger
    candidate group is subsampled. Both choices depend only on the sizes.
    """
    holdout_sizes = np.sort(holdout.sizes)[::-1]
    # Keep enough references to flag one candidate group alone or, if the holdout is too small for that, all of them.
    count_to_flag_all = math.ceil(attack_count / FALSE_DISCOVERY_RATE)
    count_to_flag_one = count_to_flag_all * len(candidates.sizes)
    required_count = count_to_flag_one if count_to_flag_one <= len(holdout_sizes) + 1 else count_to_flag_all
    reference_count = max(math.ceil(MIN_REFERENCE_FRACTION * len(holdout_sizes)), required_count)
    sample_sizes = np.minimum(candidates.sizes, holdout_sizes[:reference_count][-1])
    p_values = np.empty(len(sample_sizes))
    for size in np.unique(sample_sizes):
        has_size, null_means = sample_sizes == size, np.sort(holdout.compute_means(size)[holdout.sizes >= size])
        higher_counts = len(null_means) - np.searchsorted(null_means, candidates.compute_means(size)[has_size], "left")
        p_values[has_size] = (1 + higher_counts) / (len(null_means) + 1)
    return p_values


def _compute_set_p_value(candidates: _UnitScores, holdout: _UnitScores, attack_count: int) -> float:
    """Return the p-value of the one-sided Mann-Whitney test on the units' means over equally many images."""
    candidate_count = len(candidates.sizes)
    if candidate_count == 1:
        return float(_compute_group_p_values(candidates, holdout, attack_count)[0])
    sample_size = min(candidates.sizes.min(), holdout.sizes.min())
    candidate_means, holdout_means = candidates.compute_means(sample_size), holdout.compute_means(sample_size)
    means = np.concatenate([candidate_means, holdout_means])
    # With ties broken at random, the ranks have the null distribution of untied scores. The usual tie correction alone
    # flags too often when few scores differ from the rest. It is kept as a floor, so that the draw never causes a flag.
    rng = np.random.default_rng(derive_seed(hash_bytes(means.tobytes())))
    ranks = np.lexsort((rng.random(len(means)), means)).argsort()
    p_value = compute_rank_sum_p_value(ranks[:candidate_count], ranks[candidate_count:])
    if len(np.unique(means)) < len(means):
        tie_corrected_test = scipy.stats.mannwhitneyu(candidate_means, holdout_means, alternative="greater")
        p_value = max(p_value, float(tie_corrected_test.pvalue))
    return p_value


def compute_rank_sum_p_value(scores: Floats | Ints, null_scores: Floats | Ints) -> float:
    """Return the one-sided Mann-Whitney p-value that `scores` are higher than `null_scores`, assuming no ties."""
    m, n = len(scores), len(null_scores)
    method = "exact" if min(m, n) <= MAX_EXACT_UNITS else "asymptotic"
    p = float(scipy.stats.mannwhitneyu(scores, null_scores, alternative="greater", method=method).pvalue)
    if method == "exact" or not 0 < p < 0.5:
        return p
    # The normal approximation is slightly too small for p above 0.042. Add the Edgeworth term where it is positive.
    z, kurtosis = -scipy.special.ndtri(p), -1.2 * (m * m + n * n + m * n + m + n) / (m * n * (m + n + 1))
    return p + max(0, float(np.exp(-z * z / 2) / np.sqrt(2 * np.pi) * kurtosis / 24 * (z**3 - 3 * z)))
