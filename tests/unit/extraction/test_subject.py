"""The subject test, on synthetic features."""

import numpy as np
import pytest

from noiseprobe.config.settings import Policy
from noiseprobe.extraction.subject import compare_resemblance


@pytest.mark.parametrize(("target_shift", "expected_range"), [(0, (0, 0.05)), (1, (0.95, 1))])
def test_subject_is_revealed_only_if_samples_move_towards_members(target_shift, expected_range):
    rng, outcomes = np.random.default_rng(0), []
    for _ in range(100):
        subject = 0.4 * rng.normal(size=384)
        members, target, base = (1 + rng.normal(size=(count, 384)) for count in (8, 32, 32))
        outcomes.append(
            compare_resemblance(members + subject, target + target_shift * subject, base, Policy()).is_revealed
        )
    assert expected_range[0] <= np.mean(outcomes) <= expected_range[1]
