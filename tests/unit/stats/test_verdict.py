"""The verdict and its reasons, on synthetic scores."""

import numpy as np
import pytest

from noiseprobe.config.settings import Policy
from noiseprobe.schemas.result import Control, Notice
from noiseprobe.stats.assess import AttackScores, build_result
from noiseprobe.stats.auc import AucEstimate
from noiseprobe.stats.limits import AttackMetrics, Violation, find_violations
from noiseprobe.stats.rates import TprEstimate
from tests.simulation import simulate_verdict_rates
from tests.support.synthetic_scores import create_labels, generate_quantiles

TRIAL_COUNT = 400
SIZES = (20, 100, 500, 2500)
# Pass, inconclusive and fail in percent for each of SIZES, from the independent simulation that the verdict was
# designed with. That has no undetermined controls, which reduce the passes at 100 images from 5% to 1%.
EXPECTED_RATES = {
    "no leak": [(0, 100, 0), (1, 99, 0), (98, 2, 0), (100, 0, 0)],
    "AUC 0.30": [(0, 96, 4), (0, 56, 44), (0, 1, 99), (0, 0, 100)],
    "AUC 1": [(0, 1, 99), (0, 1, 99), (0, 1, 99), (0, 0, 100)],
    "5% of members memorized": [(0, 100, 0), (0, 99, 1), (0, 97, 3), (0, 52, 48)],
}


def evaluate_scores(holdout=None, controls=(), gated_exposure="weights", policy=None, **member_scores_by_exposure):
    """Return the result of one attack for each given exposure, which is also the attack's name."""
    holdout = generate_quantiles(500) if holdout is None else holdout
    labels = create_labels(len(next(iter(member_scores_by_exposure.values()))), len(holdout))
    attacks = {
        exposure: AttackScores(exposure, np.concatenate([member_scores, holdout]))
        for exposure, member_scores in member_scores_by_exposure.items()
    }
    return build_result(attacks, labels, controls, policy or Policy(), gated_exposure, {})


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("scenario_name", EXPECTED_RATES)
def test_verdict_rates_match_design_simulation(scenario_name, size):
    rates = simulate_verdict_rates(scenario_name, size, TRIAL_COUNT)
    for rate, expected in zip(rates, EXPECTED_RATES[scenario_name][SIZES.index(size)], strict=True):
        # The tolerance is three standard errors of this simulation, plus the table's rounding.
        assert rate == pytest.approx(expected, abs=3 * np.sqrt(expected * (100 - expected) / TRIAL_COUNT) + 0.5)
    assert scenario_name == "no leak" or rates[0] == 0


@pytest.mark.parametrize(("scenario_name", "size"), [("AUC 1", 16), ("AUC 0.94", 50)])
def test_strong_leak_fails_when_sample_is_small(scenario_name, size):
    assert simulate_verdict_rates(scenario_name, size, 100)[2] >= 90


@pytest.mark.parametrize("size", [12, 20])
def test_shift_is_inconclusive_when_sample_is_small(size):
    assert simulate_verdict_rates("no leak, shift of AUC 0.90", size, 100)[1] >= 95


def test_weights_verdict_includes_api_attacks():
    leaking_scores, null_scores = generate_quantiles(500, 2), generate_quantiles(500)
    assert evaluate_scores(api=leaking_scores, weights=null_scores).verdicts == {
        "prompt": None,
        "api": "fail",
        "weights": "fail",
    }
    result = evaluate_scores(api=null_scores, weights=leaking_scores, gated_exposure="api")
    assert (result.verdict, result.verdicts) == ("pass", {"prompt": None, "api": "pass", "weights": "fail"})
    assert evaluate_scores(weights=null_scores).verdicts == {"prompt": None, "api": None, "weights": "pass"}


def test_untested_weights_can_fail_but_not_pass():
    assert evaluate_scores(api=generate_quantiles(500, 2)).verdict == "fail"
    result = evaluate_scores(api=generate_quantiles(500))
    assert (result.verdict, result.verdicts) == ("inconclusive", {"prompt": None, "api": "pass", "weights": None})


@pytest.mark.parametrize(
    ("kind", "held", "expected_without_leak", "expected_with_leak"),
    [
        ("sanity", True, "pass", "fail"),
        ("sanity", False, "inconclusive", "fail"),
        ("shift", False, "inconclusive", "inconclusive"),
        ("shift", None, "inconclusive", "inconclusive"),
    ],
)
def test_any_control_can_prevent_pass_and_only_shift_control_can_prevent_fail(
    kind, held, expected_without_leak, expected_with_leak
):
    controls = [Control(name="control", kind=kind, held=held, detail="Detail.")]
    verdicts = [evaluate_scores(weights=generate_quantiles(500, mean), controls=controls).verdict for mean in (0, 2)]
    assert verdicts == [expected_without_leak, expected_with_leak]


def test_few_memorized_members_fail_on_tpr_alone():
    result = evaluate_scores(weights=np.concatenate([generate_quantiles(450, -0.2), np.full(50, 9)]))
    assert result.attacks["weights"].auc == pytest.approx(0.5, abs=0.01)
    assert result.verdict == "fail"
    assert "false-positive rate of 1%" in result.reasons[0]


def test_find_violations_ignores_high_tpr_when_holdout_is_small():
    """Without a leak, 5.3% of many members exceed all 99 holdout scores in 1 of 220 audits: too often for 4 attacks."""
    auc = AucEstimate(0.5, 100_000, 99, variance=0.001, degrees_of_freedom=98)
    small_holdout_tpr, large_holdout_tpr = TprEstimate(0.053, 0, 100_000, 99), TprEstimate(0.053, 0.009, 100_000, 999)
    assert small_holdout_tpr.compute_bounds(0.05 / 12)[0] > 0.05
    assert not find_violations(AttackMetrics(auc, small_holdout_tpr), Policy(), attack_count=4)
    violations = find_violations(AttackMetrics(auc, large_holdout_tpr), Policy(), attack_count=4)
    assert violations == [Violation("max_tpr", 0.053)]


def test_pass_needs_99_holdout_images():
    lenient_policy = Policy(min_auc=0.1, max_auc=0.9)
    verdicts = [
        evaluate_scores(generate_quantiles(size), weights=generate_quantiles(5000), policy=lenient_policy).verdict
        for size in (98, 99)
    ]
    assert verdicts == ["inconclusive", "pass"]


def test_constant_or_missing_scores_never_pass():
    result = evaluate_scores(np.zeros(500), weights=np.zeros(500))
    assert (result.verdict, result.attacks["weights"].auc) == ("inconclusive", 0.5)
    assert "constant" in result.reasons[0]
    result = evaluate_scores(weights=np.append(generate_quantiles(499), np.nan))
    assert (result.verdict, result.attacks["weights"].auc) == ("inconclusive", None)


@pytest.mark.parametrize(("mean", "size", "verdict"), [(0, 300, "pass"), (0.75, 70, "fail")])
def test_suggested_sample_size_gives_projected_verdict(mean, size, verdict):
    result = evaluate_scores(generate_quantiles(40), weights=generate_quantiles(40, mean))
    assert result.verdict == "inconclusive"
    assert f"about {size} independent images in each set would give a {verdict}" in result.reasons[-1]
    assert evaluate_scores(generate_quantiles(size), weights=generate_quantiles(size, mean)).verdict == verdict


@pytest.mark.parametrize(
    ("blocked_exposures", "expected"),
    [
        ((), {"prompt": None, "api": "pass", "weights": "pass"}),
        (("weights",), {"prompt": None, "api": "pass", "weights": "inconclusive"}),
        (("api", "weights"), {"prompt": None, "api": "inconclusive", "weights": "inconclusive"}),
    ],
)
def test_notice_prevents_pass_only_for_blocked_exposures(blocked_exposures, expected):
    scores = np.random.default_rng(0).normal(size=4000)
    attacks = {exposure: AttackScores(exposure, scores) for exposure in ("api", "weights")}
    notices = [Notice(text="", blocked_exposures=blocked_exposures)]
    assert build_result(attacks, create_labels(2000, 2000), [], Policy(), "weights", {}, notices).verdicts == expected
