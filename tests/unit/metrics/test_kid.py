"""The kernel inception distance (KID), against scikit-learn's polynomial kernel."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import polynomial_kernel

from noiseprobe.metrics.kid import jackknife_kid
from tests.utility_simulation import simulate_kid_coverage


def compute_mmd(x, x_units, y, y_units):
    def average_kernel(a, a_units, b, b_units):
        kernel = polynomial_kernel(a, b, degree=3, coef0=1)
        return np.mean([kernel[i, j] for i, j in np.ndindex(kernel.shape) if a_units[i] != b_units[j]])

    x, y = (x, x_units), (y, y_units)
    return average_kernel(*x, *x) + average_kernel(*y, *y) - 2 * average_kernel(*x, *y)


def test_kid_of_independent_rows_is_the_unbiased_mmd():
    rng = np.random.default_rng(0)
    x, y = rng.normal(0.5, size=(30, 5)), rng.normal(size=(20, 5))
    xx, yy, xy = (polynomial_kernel(*pair, degree=3, coef0=1) for pair in ((x, x), (y, y), (x, y)))
    expected = (xx.sum() - xx.trace()) / (30 * 29) + (yy.sum() - yy.trace()) / (20 * 19) - 2 * xy.mean()
    assert jackknife_kid(x, np.arange(30), y, np.arange(30, 50)).value == pytest.approx(expected)


def test_replicates_delete_each_unit_from_both_sets():
    rng = np.random.default_rng(0)
    x, y = rng.normal(0.5, size=(30, 5)), rng.normal(size=(20, 5))
    x_units, y_units = 3 * rng.integers(0, 8, 30), 3 * rng.integers(4, 12, 20)
    kid = jackknife_kid(x, x_units, y, y_units)
    expected = [
        compute_mmd(x[x_units != unit], x_units[x_units != unit], y[y_units != unit], y_units[y_units != unit])
        for unit in np.union1d(x_units, y_units)
    ]
    assert kid.value == pytest.approx(compute_mmd(x, x_units, y, y_units))
    assert kid.replicates == pytest.approx(expected)


def test_intervals_cover_kid_and_its_gain_only_if_they_respect_units():
    assert min(simulate_kid_coverage(30, 4, trial_count=150)) >= 0.9
    assert max(simulate_kid_coverage(30, 4, trial_count=150, ignores_units=True)) < 0.85
