"""The verdict over two stages, and the positive control."""

import numpy as np
import pytest

from noiseprobe.config.settings import Policy
from noiseprobe.controls.positive import check_positive_control
from noiseprobe.stats.assess import AttackScores, build_result
from tests.support.synthetic_scores import create_labels, generate_scores

NULL_SCORES = np.concatenate(generate_scores(500, 0.5))


def run_positive_control(auc, policy=None):
    """The rows of the control's shard alternate between members and other images."""
    return check_positive_control("probe", np.column_stack(generate_scores(32, auc)).ravel(), policy or Policy())


def decide(attacks, pending_attacks, exposure="weights"):
    return build_result(attacks, create_labels(500, 500), [], Policy(), exposure, {}, pending_attacks=pending_attacks)


def test_pending_attack_prevents_pass():
    result = decide({"loss-ratio": AttackScores("weights", NULL_SCORES)}, {"reference-loss": "weights"})
    assert result.verdict == "inconclusive"
    assert result.reasons == ["A pass needs the attack reference-loss, which has not run."]


def test_first_stage_fails_at_the_same_threshold_as_both_stages():
    pending_attacks = dict.fromkeys("abc", "weights")
    completed_attacks = {name: AttackScores("weights", NULL_SCORES) for name in pending_attacks}
    outcomes = set()
    for auc in np.arange(0.63, 0.66, 0.002):
        attacks = {"first": AttackScores("weights", np.concatenate(generate_scores(500, auc)))}
        results = decide(attacks, {}), decide(attacks, pending_attacks), decide(attacks | completed_attacks, {})
        outcomes.add(tuple(result.verdict == "fail" for result in results))
    assert outcomes == {(False, False, False), (True, False, False), (True, True, True)}


@pytest.mark.parametrize(("control_auc", "expected"), [(0.9, "pass"), (0.65, "inconclusive"), (None, "inconclusive")])
def test_api_pass_needs_positive_control_and_weights_pass_does_not(control_auc, expected):
    attacks = {
        "probe": AttackScores("api", NULL_SCORES, None, control_auc and run_positive_control(control_auc)),
        "naive": AttackScores("api", NULL_SCORES, "it has no captions", run_positive_control(0.9)),
        "loss-ratio": AttackScores("weights", NULL_SCORES),
    }
    assert decide(attacks, {}).verdicts == {"prompt": None, "api": expected, "weights": "pass"}


def test_positive_control_fails_for_reversed_attack_and_ignores_lenient_limit():
    assert run_positive_control(0.1).held is False
    assert run_positive_control(0.85, Policy(max_auc=0.95)).held is True
    assert check_positive_control("probe", np.full(64, np.nan), Policy()).held is None
