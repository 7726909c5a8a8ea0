"""The test of a claim of differential privacy, and its effect on the verdict."""

import numpy as np
import pyarrow as pa
import pytest

from noiseprobe.config.settings import Policy
from noiseprobe.schemas.privacy import PrivacyClaim
from noiseprobe.schemas.result import Control
from noiseprobe.stats.assess import AttackScores, build_result
from noiseprobe.stats.privacy import parse_privacy_claim, plan_privacy_test
from noiseprobe.stats.scores_table import get_labels
from noiseprobe.tracking.results import get_result_metrics
from tests.support.controls import LENIENT_SETTINGS
from tests.support.synthetic_scores import generate_scores

CLAIM = {"epsilon": 1, "delta": 1e-6, "unit": "image"}
SET_SIZE = 400


def create_manifest(groups, units, names=None):
    names = pa.array(names or [None] * len(groups), pa.string())
    return pa.table({"group": groups, "joined_unit": units, "unit_key": names})


def assess_claim(controls=(), exposure="weights", **claim):
    """Only the weights attack has a signal, and it is within the limits of the lenient policy."""
    manifest = create_manifest(["member"] * SET_SIZE + ["holdout"] * SET_SIZE, np.arange(2 * SET_SIZE))
    attacks = {
        name: AttackScores(attack_exposure, np.concatenate(generate_scores(SET_SIZE, auc)))
        for name, attack_exposure, auc in (("probe", "api", 0.5), ("loss-ratio", "weights", 0.95))
    }
    test = plan_privacy_test(PrivacyClaim(**CLAIM | claim), manifest)
    policy = Policy(**LENIENT_SETTINGS["policy"])
    return build_result(attacks, get_labels(manifest), controls, policy, exposure, {}, privacy_test=test)


def test_bound_above_claim_fails_only_exposures_that_allow_its_attack():
    result = assess_claim()
    assert (result.verdicts["api"], result.verdicts["weights"]) == ("pass", "fail")
    assert (result.privacy.attack, result.privacy.is_refuted) == ("loss-ratio", True)
    (reason,) = result.reasons
    assert reason.startswith(
        f"loss-ratio: its scores imply an epsilon of at least {result.privacy.epsilon_lower_bound:.2f}"
    )
    metrics = get_result_metrics(result)
    assert (metrics["privacy/epsilon"], metrics["privacy/is_refuted"]) == (1, 1)
    assert metrics["privacy/epsilon_lower_bound"] > 1
    assert assess_claim(exposure="api").privacy == result.privacy


def test_bound_below_claim_leaves_the_pass():
    result = assess_claim(epsilon=8)
    assert (result.verdict, result.privacy.is_refuted) == ("pass", False)
    assert 1 < result.privacy.epsilon_lower_bound < 8


@pytest.mark.parametrize(
    ("held", "max_shift_auc", "expected"),
    [(False, 0.6, "inconclusive"), (None, 0.99, "inconclusive"), (None, 0.7, "fail")],
)
def test_claim_is_not_refuted_if_a_shift_could_explain_the_bound(held, max_shift_auc, expected):
    control = Control(name="shift", kind="shift", held=held, detail="", auc=0.55, max_shift_auc=max_shift_auc)
    result = assess_claim([control])
    assert (result.verdict, result.privacy.is_refuted) == (expected, expected == "fail")
    assert any("imply an epsilon" in reason for reason in result.reasons)


def test_claim_on_groups_has_no_bound_without_group_by():
    privacy = assess_claim(unit="group").privacy
    assert (privacy.epsilon_lower_bound, privacy.attack, privacy.is_refuted) == (None, None, False)
    assert "--group-by" in privacy.unsupported["epsilon_lower_bound"]


@pytest.mark.parametrize(("unit", "expected_rows"), [("image", [0, 5]), ("group", [0, 1, 2, 5])])
def test_only_units_that_the_claim_protects_as_one_are_tested(unit, expected_rows):
    """Unit 2 joins two groups, unit 4 is in both sets, and unit 5 is a candidate."""
    groups = ["member"] * 5 + ["holdout", "holdout", "member", "candidate"]
    manifest = create_manifest(groups, [0, 1, 1, 2, 2, 3, 4, 4, 5], list("abbcdeffg"))
    test = plan_privacy_test(PrivacyClaim(**CLAIM | {"unit": unit}), manifest)
    assert np.flatnonzero(test.eligible_mask).tolist() == expected_rows


def test_claim_is_parsed_from_a_record_with_other_fields():
    assert parse_privacy_claim({"privacy": CLAIM | {"noise_multiplier": 2.0}}) == PrivacyClaim(**CLAIM)


@pytest.mark.parametrize(
    "entry",
    [None, "strong", [1], {}]
    + [CLAIM | {"epsilon": value} for value in (0, float("nan"), float("inf"), "1", True)]
    + [CLAIM | {"delta": 1}, CLAIM | {"unit": "<b>"}],
)
def test_invalid_entry_is_no_claim(entry):
    assert parse_privacy_claim({"privacy": entry}) is None
