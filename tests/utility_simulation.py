"""The coverage of the 95% intervals of utility. `python tests/utility_simulation.py` prints the docs' table."""

import numpy as np

from noiseprobe.metrics.kid import jackknife_kid
from noiseprobe.stats.jackknife import jackknife_mean, jackknife_relative_reduction

FEATURE_COUNT = 16
BASE_SHIFT = 0.6  # of each feature's mean, from the holdout's
LOSS_GAIN = 0.1


def draw_units(rng, unit_count, mean_size):
    return np.arange(unit_count).repeat(rng.integers(1, 2 * mean_size, unit_count))


def is_covered(jackknife, expected):
    lower, upper = jackknife.build_estimate().interval
    return lower <= expected <= upper


def simulate_loss_coverage(unit_count, mean_size, trial_count, *, ignores_units=False):
    """The losses are lognormal, and both they and the gain vary between units and between images."""
    rng, covered_count = np.random.default_rng(0), 0
    for _ in range(trial_count):
        units = draw_units(rng, unit_count, mean_size)
        base_losses = rng.lognormal(0, 0.4, unit_count)[units] * rng.lognormal(0, 0.3, len(units))
        losses = base_losses * (1 - rng.normal(LOSS_GAIN, 0.05, unit_count)[units] - rng.normal(0, 0.03, len(units)))
        units = np.arange(len(units)) if ignores_units else units
        gain = jackknife_relative_reduction(jackknife_mean(losses, units), jackknife_mean(base_losses, units))
        covered_count += is_covered(gain, LOSS_GAIN)
    return covered_count / trial_count


def compute_true_kid(shift):
    """Return the KID between N(shift, I) and N(0, I), from the Gaussian moments of x.y / d."""

    def compute_mean_kernel(a, b):
        mean, variance, third_cumulant = a * b, (1 + a**2 + b**2) / FEATURE_COUNT, 6 * a * b / FEATURE_COUNT**2
        return (mean + 1) ** 3 + 3 * (mean + 1) * variance + third_cumulant

    return compute_mean_kernel(shift, shift) + compute_mean_kernel(0, 0) - 2 * compute_mean_kernel(shift, 0)


def simulate_kid_coverage(unit_count, mean_size, trial_count, *, target_shift=0.3, ignores_units=False):
    """Return the coverage of the target's KID and of its gain.

    Each model has one sample for each member and each holdout image. Half of each feature's variance is between units,
    and a part of that is the caption's, which the samples share. The two models share half of their noise.
    """
    rng, covered_counts = np.random.default_rng(0), np.zeros(2)
    for _ in range(trial_count):
        units = draw_units(rng, 2 * unit_count, mean_size)
        is_holdout = units < unit_count
        caption, *unit_effects = rng.normal(0, 0.5, (4, 2 * unit_count, FEATURE_COUNT))[:, units]
        shared_noise, *noises = rng.normal(0, 0.5, (5, len(units), FEATURE_COUNT))
        holdout = (caption + unit_effects[0] + noises[0] + noises[1])[is_holdout]
        target, base = (
            shift + caption + unit_effects[index] + shared_noise + noises[index + 1]
            for index, shift in ((1, target_shift), (2, BASE_SHIFT))
        )
        units = np.arange(len(units)) if ignores_units else units
        kid, base_kid = (jackknife_kid(samples, units, holdout, units[is_holdout]) for samples in (target, base))
        true_kid = compute_true_kid(target_shift)
        covered_counts += is_covered(kid, true_kid), is_covered(base_kid - kid, compute_true_kid(BASE_SHIFT) - true_kid)
    return tuple(covered_counts / trial_count)


if __name__ == "__main__":
    print("| Holdout units | Mean images per unit | Loss gain | KID | KID gain | KID, if it is 0 |")
    print("|---|---|---|---|---|---|")
    for sizes in ((10, 1), (10, 4), (30, 4), (150, 1)):
        coverages = [simulate_loss_coverage(*sizes, 1000), *simulate_kid_coverage(*sizes, 1000)]
        coverages.append(simulate_kid_coverage(*sizes, 1000, target_shift=0)[0])
        print(f"| {sizes[0]} | {sizes[1]} | {' | '.join(f'{coverage:.1%}' for coverage in coverages)} |")
