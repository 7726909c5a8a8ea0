"""The headline and the advice for each cause of a verdict, and their agreement with the rest of the result."""

import re

import pytest

from noiseprobe.config.settings import Policy
from noiseprobe.report.advice import API_ADVICE, PROMPT_ADVICE, build_recommendations
from noiseprobe.report.diagnosis import list_fail_causes
from noiseprobe.report.messages import build_summary, format_headline, format_verdict_label
from noiseprobe.schemas.privacy import PrivacyClaim
from noiseprobe.schemas.result import Control
from tests.support.synthetic_audits import create_audit, create_utility
from tests.support.synthetic_scores import build_result_with_shift_control, generate_scores

MISSED_MINIMUM = {"policy": Policy(min_loss_gain=0.2), "utility": create_utility(0.05)}
FAILED_SHIFT = Control(name="shift-model-free", kind="shift", held=False, detail="The sets differ.")
# Its limits are so loose that an AUC of 0.8 stays within them, and still refutes the claim.
REFUTED_CLAIM = {
    "auc": 0.8,
    "policy": Policy(max_auc=0.95, max_tpr=0.9),
    "privacy_claim": PrivacyClaim(epsilon=0.1, delta=1e-9, unit="image"),
}


def format_advice(result):
    return " ".join(build_recommendations(result))


@pytest.mark.parametrize(
    ("options", "expected_causes", "expected_headline"),
    [
        ({"auc": 0.8}, ["membership"], "can tell which images"),
        ({"sample_auc": 0.8}, ["membership"], "can tell which images"),
        ({"copied_rows": {"prompt": [0]}}, ["copies"], "can extract copies"),
        (MISSED_MINIMUM, ["utility"], "learned less"),
        (MISSED_MINIMUM | {"auc": 0.8}, ["membership", "utility"], "can tell which images"),
        (MISSED_MINIMUM | {"auc": 0.8, "controls": [FAILED_SHIFT]}, ["utility"], "learned less"),
        (REFUTED_CLAIM, ["epsilon"], "refute the differential privacy"),
    ],
)
def test_fail_claims_a_leak_only_if_one_was_found(options, expected_causes, expected_headline):
    result = create_audit(0, 1500, 1500, **options).result
    is_leak = expected_causes[0] in ("membership", "copies")
    assert list_fail_causes(result) == expected_causes
    assert expected_headline in format_headline(result)
    assert ("If it is already released" in format_advice(result)) == is_leak
    assert ("memorizes less" in format_advice(result)) == is_leak
    assert ("Do not state the claimed epsilon" in format_advice(result)) == ("epsilon" in expected_causes)
    assert ("Treat the model as if it may leak" in format_advice(result)) == ("controls" in options)
    labels = [format_verdict_label(result, exposure) for exposure in result.verdicts]
    assert any("it leaks" in label or "copies" in label for label in labels) == is_leak


def test_summary_of_a_small_sample_states_the_upper_bound():
    assert re.search(r"could be as high as [67]\d%", " ".join(build_summary(create_audit(0, 12).result)))


def test_summary_quotes_the_attack_that_caused_the_fail():
    result = create_audit(0, 1500, 1500, sample_auc=0.8).result
    assert f"picks the member {result.all_attacks['nearest-sample'].auc:.0%}" in " ".join(build_summary(result))


@pytest.mark.parametrize(
    ("member_count", "holdout_count", "training", "expected_commands"),
    [
        (450, 450, {}, {"harden", "bias-only", "distill", "dp-sgd"}),
        (450, 450, {"defense": "ss-e+augment"}, {"harden", "bias-only", "distill", "dp-sgd"}),
        (450, 450, {"defense": "distill"}, {"harden", "bias-only", "dp-sgd"}),
        (450, 450, {"defense": "dp-sgd"}, {"harden", "bias-only", "distill"}),
        (100, 100, {}, {"bias-only", "distill", "dp-sgd"}),
        (100, 100, {"image_count": 5000}, {"harden", "bias-only", "distill", "dp-sgd"}),
        (12, 0, {}, {"pool"}),
    ],
)
def test_leak_advice_fits_sample_size_and_used_defense(member_count, holdout_count, training, expected_commands):
    options = {"copied_rows": {"prompt": [0]}, "provenance": {"training": training}}
    advice = format_advice(create_audit(0, member_count, holdout_count, **options).result)
    assert set(re.findall(r"`noiseprobe (?:finetune --defense )?([\w+-]+)", advice)) == expected_commands


@pytest.mark.parametrize(
    ("options", "expected_advice"),
    [
        ({"auc": 0.8, "api_auc": 0.5}, API_ADVICE),
        ({"auc": 0.615, "api_auc": 0.5}, API_ADVICE),
        ({"auc": 0.8}, PROMPT_ADVICE),
        ({"auc": 0.8, "exposure": "prompt"}, PROMPT_ADVICE),
    ],
)
def test_advice_names_the_weaker_exposure_that_passed(options, expected_advice):
    advice = format_advice(create_audit(0, 1500, 1500, **options).result)
    assert expected_advice in advice
    assert "Do not serve" not in advice
    assert re.search("Do not release (its|the model's) weights", advice)


@pytest.mark.parametrize(
    ("size", "auc", "expected_advice"),
    [
        (20, 0.5, "a pass needs about"),
        (450, 0.585, "a pass needs about"),
        (150, 0.65, "would most likely give a fail"),
        (450, 0.6, "would not give a verdict"),
    ],
)
def test_reasons_and_advice_state_one_sample_size(size, auc, expected_advice):
    result = build_result_with_shift_control(generate_scores(size, auc), 250, 0.5)
    reason_sizes, advice_sizes = (
        set(re.findall(r"about ([\d,]+)", text)) for text in (" ".join(result.reasons), format_advice(result))
    )
    assert result.verdict == "inconclusive"
    assert expected_advice in format_advice(result)
    assert advice_sizes <= reason_sizes
    assert len(reason_sizes) <= 1


def test_undecided_minimum_is_not_reported_as_a_possible_leak():
    result = create_audit(0, 1500, 1500, policy=Policy(min_loss_gain=0.05), utility=create_utility(0.05)).result
    assert result.verdict == "inconclusive"
    assert "not shown to have learned enough" in format_headline(result)
    assert "larger holdout" in format_advice(result)
