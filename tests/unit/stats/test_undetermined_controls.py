"""The effect of underpowered shift controls on the verdict."""

import pytest

from noiseprobe.stats.shift import MODEL_FREE_CONTROL
from tests.support.synthetic_scores import build_result_with_shift_control, generate_scores


@pytest.mark.parametrize(
    ("control_name", "control_auc", "expected"),
    [
        (MODEL_FREE_CONTROL, 0.8, "inconclusive"),
        (MODEL_FREE_CONTROL, 0.5, "fail"),
        (MODEL_FREE_CONTROL, 0.2, "fail"),
        ("shift-loss-ratio", 0.2, "inconclusive"),
    ],
)
def test_fail_needs_more_separation_than_possible_shift(control_name, control_auc, expected):
    result = build_result_with_shift_control(generate_scores(12, 0.92), 6, control_auc, control_name)
    assert (result.attacks["loss-ratio"].standing, result.controls[0].held) == ("outside", None)
    assert result.verdict == expected


def test_memorized_members_are_not_attributed_to_small_shift():
    members, holdout = generate_scores(150, 0.5)
    members[::5] = 9
    result = build_result_with_shift_control((members, holdout), 75, 0.58)
    assert result.controls[0].held is None
    assert result.controls[0].max_shift_auc > result.attacks["loss-ratio"].auc
    assert result.verdict == "fail"


def test_undetermined_control_prevents_pass():
    small_result, large_result = (
        build_result_with_shift_control(generate_scores(500, 0.5), size, 0.5) for size in (10, 250)
    )
    assert (small_result.verdict, large_result.verdict) == ("inconclusive", "pass")
    assert "more independent images" in small_result.reasons[0]
