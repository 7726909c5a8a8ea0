"""The selection of a checkpoint from its verdict and those before it."""

import pytest

from noiseprobe.config.settings import Policy
from noiseprobe.studies.cells import build_audit_cells
from noiseprobe.studies.checkpoints import (
    describe_checkpoints,
    find_last_passing,
    recommend_checkpoint,
    select_checkpoint,
)
from tests.support.synthetic_audits import create_audit, create_utility


@pytest.mark.parametrize(
    ("verdicts", "expected_name"),
    [("pass pass fail", "b"), ("pass fail pass", "a"), ("pass inconclusive pass", "c"), ("fail pass pass", None)],
)
def test_find_last_passing_ignores_passes_after_a_fail(verdicts, expected_name):
    assert find_last_passing(dict(zip("abc", verdicts.split(), strict=True))) == expected_name


def create_results(*options):
    return {name: create_audit(0, 1500, 1500, **item).result for name, item in zip("abc", options, strict=False)}


def test_findings_name_a_pass_for_a_weaker_exposure():
    results = create_results({"auc": 0.7, "api_auc": 0.5}, {"auc": 0.8})
    weights_finding, api_finding, _ = describe_checkpoints(results)
    assert weights_finding.startswith("For the weights exposure, no checkpoint passes.")
    assert api_finding.endswith("fails on privacy is a. The first that fails on privacy is b.")
    assert "Prefer a (path) only for serving through an API" in recommend_checkpoint(results, {"a": "path"})
    assert [build_audit_cells(result)["passes for"] for result in results.values()] == ["api", "prompt"]


def test_early_checkpoint_below_a_utility_minimum_does_not_hide_a_later_pass():
    policy = Policy(min_loss_gain=0.05)
    results = create_results(*({"policy": policy, "utility": create_utility(gain)} for gain in (0.01, 0.1)))
    assert [result.verdict for result in results.values()] == ["fail", "pass"]
    assert select_checkpoint(results, "weights") == "b"


def test_checkpoint_that_learned_nothing_is_not_recommended():
    results = create_results({"utility": create_utility(0)}, {"auc": 0.8, "sample_auc": 0.8})
    recommendation = recommend_checkpoint(results, {"a": "path"})
    assert "learned nothing" in recommendation
    assert "Prefer" not in recommendation
