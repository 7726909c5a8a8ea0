"""One verdict on a recipe, from many small audits."""

import pytest

from noiseprobe import InputError
from noiseprobe.config.settings import Policy
from noiseprobe.schemas.result import Control, Notice
from noiseprobe.stats.pooling import pool_audits
from tests.support.synthetic_audits import create_audit


@pytest.fixture(scope="module")
def private_audits():
    return [create_audit(seed, 12) for seed in range(80)]


def pool_results(audits, exposure="weights"):
    return pool_audits(audits, Policy(), exposure)[0]


def test_many_inconclusive_audits_pass_together(private_audits):
    assert {audit.result.verdict for audit in private_audits} == {"inconclusive"}
    result = pool_results(private_audits)
    assert (result.verdicts["prompt"], result.verdicts["weights"]) == ("pass", "pass")
    assert (result.counts.members, result.pool.audits, result.extraction.samples) == (960, 80, 80 * 512)
    assert pool_results(private_audits[:5]).verdict == "inconclusive"


def test_leak_that_no_single_audit_proves_fails_the_recipe():
    audits = [create_audit(seed, 8, auc=0.72) for seed in range(30)]
    result = pool_results([audit for audit in audits if audit.result.verdict == "inconclusive"])
    assert (result.verdict, result.pool.audits > 25) == ("fail", True)
    assert result.attacks["loss-ratio"].auc == pytest.approx(0.72, abs=0.05)


@pytest.mark.parametrize(
    ("settings", "expected_verdict", "expected_reason"),
    [
        ({"copied_rows": {"guided": [3]}}, "fail", "copies of 1 of the 972 members"),
        ({"auc": 0.9999}, "inconclusive", "1 of the 81 audits fail on their own"),
        (
            {"controls": [Control(name="replicas-fit", kind="sanity", held=False, detail="Less.")]},
            "inconclusive",
            "replicas-fit",
        ),
        (
            {"notices": [Notice(text="Private header.", blocked_exposures=("weights",))]},
            "inconclusive",
            "could not pass",
        ),
    ],
)
def test_one_audit_prevents_a_pass(private_audits, settings, expected_verdict, expected_reason):
    result = pool_results([*private_audits, create_audit(100, 12, **settings)])
    assert (result.verdict, expected_reason in result.reasons[0]) == (expected_verdict, True)


def test_holdout_matches_of_one_audit_do_not_excuse_copies_of_another(private_audits):
    doubtful_audit = create_audit(101, 12, 12, copied_rows={"prompt": [0, 12, 13]})
    assert (
        pool_results([*private_audits, doubtful_audit, create_audit(100, 12, copied_rows={"prompt": [3]})]).verdict
        == "fail"
    )


def test_audits_of_the_same_images_count_once():
    audits = [create_audit(seed, 12, provenance={"data_fingerprint": "same"}) for seed in range(80)]
    assert pool_results(audits).verdict == "inconclusive"


def test_interval_widens_if_the_models_differ():
    def measure_width(aucs):
        audits = [create_audit(seed, 200, auc=auc) for seed, auc in enumerate(aucs)]
        lower, upper = pool_results(audits).attacks["loss-ratio"].auc_interval
        return upper - lower

    assert measure_width([0.35, 0.65] * 3) > 2 * measure_width([0.5] * 6)


@pytest.mark.parametrize(("mean_auc", "expected"), [(0.5, True), (0.8, False)])
def test_undetermined_shift_controls_are_averaged(mean_auc, expected):
    controls = [
        Control(
            name="shift-model-free", kind="shift", held=None, detail="Too small.", auc=mean_auc + 0.15 * (-1) ** index
        )
        for index in range(30)
    ]
    result = pool_results([create_audit(seed, 6, 6, controls=[control]) for seed, control in enumerate(controls)])
    assert next(control.held for control in result.controls if control.kind == "shift") is expected


def test_different_recipes_do_not_pass(private_audits):
    audits = [create_audit(100 + rank, 12, provenance={"training": {"lora_rank": rank}}) for rank in (4, 8)]
    assert "differ in lora_rank" in pool_results([*private_audits, *audits]).reasons[0]


def test_repeated_audit_and_other_base_are_rejected(private_audits):
    with pytest.raises(InputError, match="audit-0: audits the same model and images as audit-0"):
        pool_results([*private_audits[:2], private_audits[0]])
    with pytest.raises(InputError, match="audit-100: its base differs"):
        pool_results([private_audits[0], create_audit(100, 12, provenance={"base": {"digest": "other"}})])
