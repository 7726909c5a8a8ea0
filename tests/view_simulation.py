"""Simulation of the false-fail rate after a view search, on Gaussian scores. Run it to print the docs' table."""

import numpy as np
from scipy import special

from noiseprobe.calibration.search import compare_views
from noiseprobe.calibration.views import View
from noiseprobe.config.settings import Policy
from noiseprobe.config.sizes import Size
from noiseprobe.data.preprocessing import ImagePreprocessor
from noiseprobe.stats.auc import estimate_auc
from noiseprobe.stats.limits import AttackMetrics, find_violations
from noiseprobe.stats.rates import estimate_tpr
from noiseprobe.stats.sample import Labels

PREPROCESSORS = [ImagePreprocessor((Size(side, side),)) for side in range(4, 18)]
DEFAULT_ATTACK_COUNT = 2


class SimulatedSample:
    """Each view's scores have the true AUC `auc`, and correlate with every other view's by `correlation`."""

    def __init__(self, generator, set_size, auc, correlation):
        is_member = np.arange(2 * set_size) < set_size
        self.set_size, self.labels = set_size, Labels(is_member, ~is_member, np.arange(2 * set_size))
        shared_scores = correlation**0.5 * generator.normal(size=2 * set_size) + is_member * 2**0.5 * special.ndtri(auc)
        self.scores = {
            preprocessor: shared_scores + (1 - correlation) ** 0.5 * generator.normal(size=2 * set_size)
            for preprocessor in PREPROCESSORS
        }

    def select_rows(self, member_count, holdout_count):
        return np.r_[
            : min(member_count, self.set_size), self.set_size : self.set_size + min(holdout_count, self.set_size)
        ]

    def select_labels(self, rows):
        return Labels(self.labels.member[rows], self.labels.holdout[rows], self.labels.units[rows])

    def measure_gains(self, variants, rows):
        return [self.scores[view.preprocessor][rows] for view, _ in variants]


def simulate_fail_rates(set_size, auc, correlation, trial_count):
    """Return the fraction of audits that fail in the initial view, and in the selected view."""
    generator, initial_view, fail_counts = np.random.default_rng(0), View(preprocessor=PREPROCESSORS[0]), np.zeros(2)
    for _ in range(trial_count):
        sample = SimulatedSample(generator, set_size, auc, correlation)
        for index, view in enumerate((initial_view, compare_views(sample, initial_view, PREPROCESSORS[1:], 300, 2))):
            group_scores = sample.labels.split_scores(sample.scores[view.preprocessor])
            metrics = AttackMetrics(estimate_auc(*group_scores), estimate_tpr(*group_scores, Policy().fpr))
            fail_counts[index] += bool(find_violations(metrics, Policy(), DEFAULT_ATTACK_COUNT))
    return fail_counts / trial_count


if __name__ == "__main__":
    for set_size in (20, 300):
        for auc, correlation in ((0.5, 0), (0.6, 0.8), (0.6, 0)):
            fail_rates = simulate_fail_rates(set_size, auc, correlation, 2000)
            print(set_size, auc, correlation, *(f"{rate:.1%}" for rate in fail_rates))
