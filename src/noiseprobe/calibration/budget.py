"""The number of images that each part of a calibration measures."""

import math

from noiseprobe.calibration.optimal_step import TIMESTEPS
from noiseprobe.calibration.transforms import TRANSFORMS
from noiseprobe.config.settings import Policy
from noiseprobe.stats.sample_size import TYPICAL_PASS_SIZE, estimate_pass_size

MAX_SET_SIZE = 3_000
STEP_IMAGE_COUNT = 32  # enough members to estimate one optimal step to about 5%
SCREENING_FRACTION = 1 / 4  # of the sample, on which every view is screened
HOLDOUT_FRACTION = 1 / 3  # of the sample, for the holdout's optimal step
FINALIST_COUNT = 2
TYPICAL_VIEW_COUNT = 12


def compute_set_size(policy: Policy) -> int:
    """Return the number of images to sample from each set. The narrower limits of a stricter policy need more."""
    return min(max(estimate_pass_size(policy) or MAX_SET_SIZE, TYPICAL_PASS_SIZE), MAX_SET_SIZE)


def estimate_calibration_calls(member_count: int, holdout_count: int, policy: Policy) -> int:
    """Return the approximate denoiser calls on both models, assuming that the initial view is correct."""
    set_size = compute_set_size(policy)
    member_count, holdout_count = min(member_count, set_size), min(holdout_count, set_size)
    screening_size = math.ceil(set_size * SCREENING_FRACTION)
    screened_count = min(member_count, screening_size) + min(holdout_count, screening_size)
    unscreened_count = member_count + holdout_count - screened_count
    search_calls = TYPICAL_VIEW_COUNT * screened_count + (1 + FINALIST_COUNT) * unscreened_count
    step_calls = len(TIMESTEPS) * (member_count + min(holdout_count, math.ceil(set_size * HOLDOUT_FRACTION)))
    return 2 * (search_calls + step_calls + len(TRANSFORMS) * holdout_count)
