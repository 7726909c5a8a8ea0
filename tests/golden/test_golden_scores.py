"""Each attack's scores on the deterministic models."""

import numpy as np
import pyarrow.parquet as pq
import pytest

from .comparison import load_expected

SCORES = load_expected("scores")
# As fractions of the expected scores' range. Differences between CPUs are amplified by rounding to 8-bit pixels,
# and further by training a classifier with early stopping.
# probe-plus is absent: its released scores were reversed on models with a multistep sampler.
TOLERANCES = {
    **dict.fromkeys(["loss-ratio", "secmi", "pia", "clid"], 0.002),
    **dict.fromkeys(["probe", "naive", "gd", "feature-t", "feature-d"], 0.02),
    **dict.fromkeys(["na-p", "feature-c"], 0.2),
}


def read_scores(output_directory, attack):
    table = pq.read_table(output_directory / "scores.parquet", filters=[("attack", "=", attack)])
    return table.sort_by([("group", "descending"), ("file", "ascending")])["score"].to_pylist()


@pytest.mark.parametrize("attack", TOLERANCES)
def test_scores_match_release(scenarios, attack):
    tolerance = TOLERANCES[attack] * np.ptp(SCORES[attack])
    assert read_scores(scenarios.thorough_audit, attack) == pytest.approx(SCORES[attack], abs=tolerance)
