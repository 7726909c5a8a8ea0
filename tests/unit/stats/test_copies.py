"""How copies, the prompt exposure and replicas enter the verdict."""

import numpy as np
import pytest
from scipy.stats import binomtest

from noiseprobe.report.advice import PROMPT_ADVICE, build_recommendations
from noiseprobe.report.messages import format_headline
from noiseprobe.schemas.result import Control
from tests.support.synthetic_audits import create_audit


@pytest.mark.parametrize(
    ("settings", "expected_verdicts"),
    [
        ({}, ("pass", "pass", "pass")),
        ({"auc": 0.8}, ("pass", "fail", "fail")),
        ({"sample_auc": 0.8}, ("fail", "fail", "fail")),
        ({"sample_auc": 0.59}, ("pass", "pass", "pass")),
        ({"sample_auc": 0.59, "auc": 0.8}, ("inconclusive", "fail", "fail")),
        ({"copied_rows": {"prompt": [0]}}, ("fail", "fail", "fail")),
        ({"copied_rows": {"guided": [0]}}, ("pass", "pass", "fail")),
        ({"copied_rows": {"prompt": [0]}, "copy_distance": 0.25}, ("inconclusive",) * 3),
        ({"copied_rows": {"guided": [0]}, "copy_distance": 0.25}, ("pass", "pass", "inconclusive")),
        ({"copied_rows": {"guided": [0, 2999]}, "copy_distance": 0.25}, ("pass", "pass", "pass")),
        ({"copied_rows": {"guided": [0, 2999]}}, ("pass", "pass", "inconclusive")),
        ({"copied_rows": {"guided": [*range(12), 2999]}}, ("pass", "pass", "fail")),
    ],
)
def test_verdict_of_each_exposure(settings, expected_verdicts):
    result = create_audit(0, 1500, 1500, **settings).result
    assert result.verdicts == dict(zip(("prompt", "api", "weights"), expected_verdicts, strict=True))
    assert (PROMPT_ADVICE in build_recommendations(result)) == (expected_verdicts[:2] == ("pass", "fail"))


def test_copy_fails_model_although_a_shift_confounds_the_attacks():
    controls = [Control(name="shift-model-free", kind="shift", held=False, detail="The sets differ.")]
    assert create_audit(0, 12, 12, auc=0.999, controls=controls).result.verdict == "inconclusive"
    result = create_audit(
        0, 12, 12, auc=0.999, controls=controls, copied_rows={"prompt": [1, 2], "guided": [2, 3]}
    ).result
    assert (result.verdict, result.extraction.extracted, result.extraction.samples) == ("fail", 3, 512)
    assert result.extraction.interval == pytest.approx(tuple(binomtest(3, 12).proportion_ci()))
    assert "can extract copies" in format_headline(result)
    assert not any("AUC" in reason for reason in result.reasons)


def test_dozen_photos_without_copies_cannot_pass():
    result = create_audit(0, 12).result
    assert set(result.verdicts.values()) == {"inconclusive"}
    assert (result.counts.members, result.counts.holdout) == (12, 0)
    assert "noiseprobe pool" in " ".join(build_recommendations(result))


@pytest.mark.parametrize("true_auc", [0.5, 0.8])
def test_replica_intervals_cover_true_auc(true_auc):
    attacks = [create_audit(seed, 12, auc=true_auc).result.attacks["loss-ratio"] for seed in range(150)]
    lower_bounds, upper_bounds = np.transpose([attack.auc_interval for attack in attacks])
    assert np.mean((lower_bounds < true_auc) & (true_auc < upper_bounds)) >= 0.95
    assert np.mean([attack.auc for attack in attacks]) == pytest.approx(true_auc, abs=0.03)
