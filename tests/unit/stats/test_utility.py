"""The loss gain's interval, and the effect of the policy's minimums of utility on the verdict."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from noiseprobe.config.settings import Policy, get_strictest_policy
from noiseprobe.schemas.result import Estimate
from noiseprobe.stats.assess import AttackScores, build_result
from noiseprobe.stats.jackknife import jackknife_mean, jackknife_relative_reduction
from noiseprobe.stats.pooling import pool_audits
from noiseprobe.stats.sample_size import estimate_pass_size
from noiseprobe.stats.utility import KID_FIELDS, LOSS_FIELDS, build_unmeasured_utility, build_utility_findings
from noiseprobe.tracking.results import get_result_metrics
from tests.support.synthetic_audits import create_audit
from tests.support.synthetic_scores import create_labels, generate_scores
from tests.utility_simulation import simulate_loss_coverage


def create_utility(loss_gain, kid_gain=None, extractor="digest"):
    """Each interval is +-0.024, and each one-sided bound +-0.02."""
    estimates = {
        name: "No samples."
        if value is None
        else Estimate(
            value=value, interval=(value - 0.024, value + 0.024), one_sided_bounds=(value - 0.02, value + 0.02)
        )
        for names, value in ((LOSS_FIELDS, loss_gain), (KID_FIELDS, kid_gain))
        for name in names
    }
    return build_utility_findings(estimates, extractor)


def assess_model(utility, auc=0.5, size=1000, **minimums):
    attacks = {"probe": AttackScores("api", np.concatenate(generate_scores(size, auc)))}
    return build_result(attacks, create_labels(size, size), [], Policy(**minimums), "api", {}, utility=utility)


def test_jackknife_of_mean_equals_student_interval():
    values = np.random.default_rng(0).normal(size=20)
    estimate = jackknife_mean(values.repeat(3), np.arange(20).repeat(3)).build_estimate()
    test = stats.ttest_1samp(values, 0)
    assert estimate.interval == pytest.approx(tuple(test.confidence_interval(0.95)))
    assert estimate.one_sided_bounds == pytest.approx(tuple(test.confidence_interval(0.9)))


def test_loss_gain_matches_delta_method_of_ratio_estimator():
    rng, units = np.random.default_rng(0), np.arange(400).repeat(2)
    base_losses = rng.lognormal(0, 0.5, 800)
    losses = base_losses * rng.normal(0.9, 0.05, 400)[units]
    gain = jackknife_relative_reduction(jackknife_mean(losses, units), jackknife_mean(base_losses, units))
    ratio = losses.sum() / base_losses.sum()
    residuals = (losses - ratio * base_losses).reshape(400, 2).sum(axis=1)
    margin = stats.t.ppf(0.975, 399) * residuals.std(ddof=1) * 400**0.5 / base_losses.sum()
    assert gain.value == pytest.approx(1 - ratio)
    assert gain.build_estimate().interval[1] - gain.value == pytest.approx(margin, rel=0.02)


def test_loss_interval_covers_gain_only_if_it_respects_units():
    assert 0.93 <= simulate_loss_coverage(30, 4, 500) <= 0.98
    assert simulate_loss_coverage(30, 4, 500, ignores_units=True) < 0.8


@pytest.mark.parametrize("name", ["loss_gain", "kid_gain"])
@pytest.mark.parametrize(
    ("gain", "expected_verdict", "expected_standing", "expected_text"),
    [
        (0.121, "pass", "inside", "every one-sided 95% bound is within the limits"),
        (0.119, "inconclusive", "undecided", "could be as low as"),
        (0.081, "inconclusive", "undecided", "could be as low as"),
        (0.079, "fail", "outside", "at 95% confidence, which is below the minimum"),
        (None, "inconclusive", "undecided", "is not measured"),
    ],
)
def test_minimum_is_compared_with_one_sided_bounds(name, gain, expected_verdict, expected_standing, expected_text):
    utility = create_utility(**{"loss_gain": 0.5, "kid_gain": 0.5, name: gain})
    result = assess_model(utility, **{f"min_{name}": 0.1})
    assert result.verdict == result.verdicts["api"] == expected_verdict
    assert result.utility.standing == expected_standing
    assert expected_text in result.reasons[0]
    is_unmet = expected_verdict != "pass"
    assert result.reasons[0].startswith("Utility, not a leak") == is_unmet
    assert result.leakage_verdict == ("pass" if is_unmet else None)


def test_minimum_of_zero_applies_to_a_result_without_utility():
    assert assess_model(None, min_loss_gain=0).verdict == "inconclusive"
    assert assess_model(None).verdict == "pass"


@pytest.mark.parametrize("loss_gain", [0.5, 0.1, 0.0, None])
def test_utility_never_hides_a_leak(loss_gain):
    result = assess_model(create_utility(loss_gain), auc=0.9, min_loss_gain=0.1)
    assert (result.verdict, result.reasons[0].startswith("probe: its AUC")) == ("fail", True)


def test_fail_on_utility_reports_that_leakage_is_undecided():
    result = assess_model(create_utility(0.0), size=20, min_loss_gain=0.1)
    assert (result.verdict, result.leakage_verdict) == ("fail", "inconclusive")
    assert result.reasons[1] == "The tests of leakage are inconclusive."


@pytest.mark.parametrize(
    ("gains", "expected"), [((0.02, 0.0), False), ((0.0, 0.03), True), ((0.03, None), True), ((None, None), None)]
)
def test_pass_says_when_model_learned_nothing(gains, expected):
    result = assess_model(create_utility(*gains))
    assert (result.verdict, result.utility.has_learned, result.utility.standing) == ("pass", expected, None)
    assert any("learned nothing measurable" in reason for reason in result.reasons) == (expected is False)


def test_metrics_have_bounds_and_omit_unmeasured_values():
    metrics = get_result_metrics(assess_model(create_utility(0.1)))
    names = [f"utility/loss_gain{suffix}" for suffix in ("_lower", "", "_upper")]
    assert [metrics[name] for name in names] == pytest.approx([0.076, 0.1, 0.124])
    assert metrics["utility/has_learned"] == 1
    assert not any("kid" in name for name in metrics)


def test_pool_averages_gains_and_needs_them_from_every_audit():
    def pool_findings(*findings, **minimums):
        audits = [create_audit(seed, 300, 300) for seed in range(len(findings))]
        audits = [
            replace(audit, result=audit.result.model_copy(update={"utility": utility}))
            for audit, utility in zip(audits, findings, strict=True)
        ]
        return pool_audits(audits, Policy(**minimums), "weights")[0]

    similar = [create_utility(gain, 0.2) for gain in (0.199, 0.2, 0.201)]
    result = pool_findings(*similar, min_loss_gain=0.1)
    assert (result.verdict, result.utility.loss_gain.interval) == ("pass", pytest.approx((0.176, 0.224)))
    assert pool_findings(*similar, min_loss_gain=0.3).verdict == "fail"
    for unmeasured in (None, build_unmeasured_utility("It needs a holdout.")):
        assert pool_findings(*similar, unmeasured, min_loss_gain=0.1).verdict == "inconclusive"
    result = pool_findings(*similar, create_utility(0.6, 0.2, "another digest"), min_kid_gain=0)
    expected_interval = tuple(stats.ttest_1samp([0.199, 0.2, 0.201, 0.6], 0).confidence_interval())
    assert (result.verdict, result.utility.kid_gain) == ("inconclusive", None)
    assert result.utility.loss_gain.interval == pytest.approx(expected_interval)


def test_strictest_policy_keeps_minimums():
    policies = [Policy(max_auc=0.55, min_loss_gain=0.1), Policy(min_auc=0.45, fpr=0.02, min_loss_gain=0.2), Policy()]
    assert get_strictest_policy(policies) == Policy(min_auc=0.45, max_auc=0.55, fpr=0.02, min_loss_gain=0.2)


def test_minimum_does_not_change_the_sample_size_of_a_pass():
    assert estimate_pass_size(Policy(min_loss_gain=0.1)) == estimate_pass_size(Policy())
