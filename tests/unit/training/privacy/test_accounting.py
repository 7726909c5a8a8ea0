"""The noise multiplier, against accountants that share no code with Opacus."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import fft, optimize, stats

from noiseprobe.errors import InputError
from noiseprobe.training.privacy.accounting import compute_noise_multiplier, get_default_delta

LOSS_RANGE, GRID_SIZE = 64, 2**18


def compute_reference_epsilon(noise_multiplier, sample_rate, step_count, delta):
    """Compose the privacy loss distribution of one step, for removing a unit and for adding one."""
    outputs, spacing = np.linspace(-12 * noise_multiplier, 12 * noise_multiplier + 1, 400_001, retstep=True)
    absent = stats.norm.pdf(outputs, 0, noise_multiplier)
    present = (1 - sample_rate) * absent + sample_rate * stats.norm.pdf(outputs, 1, noise_multiplier)
    losses = fft.fftfreq(GRID_SIZE, 1 / LOSS_RANGE)

    def compute_epsilon(density, other_density):
        positions = np.log(density / other_density) * GRID_SIZE / LOSS_RANGE
        indices, fractions = np.floor(positions).astype(int), positions % 1
        step_masses = sum(
            np.bincount((indices + offset) % GRID_SIZE, density * spacing * weights, GRID_SIZE)
            for offset, weights in enumerate((1 - fractions, fractions))
        )
        masses = fft.irfft(fft.rfft(step_masses) ** step_count)
        return optimize.brentq(lambda epsilon: masses @ (1 - np.exp(epsilon - losses)).clip(min=0) - delta, 0, 20)

    return max(compute_epsilon(present, absent), compute_epsilon(absent, present))


@pytest.mark.parametrize(
    ("epsilon", "delta", "sample_rate", "step_count"), [(1, 1e-5, 0.25, 240), (4, 1e-5, 0.05, 3), (8, 1e-6, 0.02, 1000)]
)
def test_epsilon_equals_a_numerical_composition(epsilon, delta, sample_rate, step_count):
    noise_multiplier = compute_noise_multiplier(epsilon, delta, sample_rate, step_count)

    assert 0.985 * epsilon < compute_reference_epsilon(noise_multiplier, sample_rate, step_count, delta) <= epsilon


def test_full_batches_match_the_closed_form_of_the_gaussian_mechanism():
    shift = np.sqrt(10) / compute_noise_multiplier(2, 1e-5, 1, 10)

    def compute_delta(epsilon):  # Balle and Wang 2018
        tails = stats.norm.cdf(np.array([shift, -shift]) / 2 - epsilon / shift)
        return tails[0] - np.exp(epsilon) * tails[1]

    assert compute_delta(2) <= 1e-5 < compute_delta(0.985 * 2)


@pytest.mark.parametrize(("unit_count", "expected"), [(1, 1e-5), (10_000, 1e-5), (10_001, 1e-6), (3_000_000, 1e-8)])
def test_the_default_delta_is_at_most_a_tenth_of_the_inverse_unit_count(unit_count, expected):
    assert get_default_delta(unit_count) == expected


def test_a_delta_below_the_accountants_precision_is_an_input_error():
    with pytest.raises(InputError, match="--delta 1e-15"):
        compute_noise_multiplier(1, 1e-15, 0.25, 240)


def test_importing_opacus_leaves_logging_unconfigured():
    script = "import logging, noiseprobe.training.privacy.accounting; print(logging.root.handlers, logging.root.level)"

    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[] 30"
