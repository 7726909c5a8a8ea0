"""The noise multiplier that an (epsilon, delta) guarantee requires, from Opacus's PRV accountant."""

import math
import warnings
from functools import cache

from noiseprobe.errors import InputError
from noiseprobe.training.privacy.opacus_imports import get_noise_multiplier

MAX_DEFAULT_DELTA = 1e-5
RELATIVE_TOLERANCE = 0.005  # of epsilon, for the accountant's discretization and again for the search
MIN_TOLERANCE = 5e-4  # The accountant's grid size is inversely proportional to the tolerance.


def get_default_delta(unit_count: int) -> float:
    """Return MAX_DEFAULT_DELTA, or the largest power of ten that is at most a tenth of 1 / `unit_count`."""
    return min(MAX_DEFAULT_DELTA, float(f"1e-{math.ceil(math.log10(unit_count)) + 1}"))


@cache
def compute_noise_multiplier(epsilon: float, delta: float, sample_rate: float, step_count: int) -> float:
    """Return a noise multiplier with which `step_count` Poisson-sampled steps satisfy (`epsilon`, `delta`)-DP.

    Raises:
        InputError: If the accountant cannot evaluate these values.
    """
    tolerance = max(MIN_TOLERANCE, RELATIVE_TOLERANCE * epsilon)
    try:
        with warnings.catch_warnings():
            # Opacus warns about log(0) at a sample rate of 1, and about the RDP orders that only size its grid.
            warnings.simplefilter("ignore")
            return float(
                get_noise_multiplier(
                    target_epsilon=epsilon,
                    target_delta=delta,
                    sample_rate=sample_rate,
                    steps=step_count,
                    accountant="prv",
                    epsilon_tolerance=tolerance,
                    eps_error=tolerance,
                )
            )
    except (ValueError, RuntimeError) as error:
        raise InputError(
            f"--epsilon {epsilon:g} with --delta {delta:g}: the privacy accountant cannot evaluate {step_count:,} "
            f"steps ({error}); raise --epsilon or --delta"
        ) from None
