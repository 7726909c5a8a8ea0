"""The recommendation of a `defenses` study."""

import pytest

from noiseprobe.schemas.study_result import Metric, Row
from noiseprobe.studies.recommendation import recommend_defense


def create_row(name, loss, verdict=None, **cells):
    cells |= {"holdout loss": Metric(value=loss), "KID": None} | ({"verdict": verdict} if verdict else {})
    return Row(name=name, cells=cells, run_id=name)


@pytest.mark.parametrize(
    ("rows", "expected_texts"),
    [
        ([create_row("a", 0.9, "pass"), create_row("b", 0.8, "pass")], ["Prefer b:"]),
        ([create_row("a", 1.0, "pass")], ["a passed, but learned nothing", "noiseprobe harden"]),
        ([create_row("a", 0.99, "pass", learned="no")], ["a passed, but learned nothing"]),
        (
            [
                create_row("a", 0.7, "fail", **{"passes for": "prompt"}),
                create_row("b", 0.8, "inconclusive", **{"passes for": "api"}),
            ],
            ["No model passes", "b is the most useful model that passes for the api exposure"],
        ),
    ],
)
def test_recommend_defense_prefers_the_most_useful_pass(rows, expected_texts):
    recommendation = recommend_defense([create_row("none", 0.5, "fail"), *rows, create_row("the base", 1.0)])
    assert [text for text in expected_texts if text not in recommendation] == []
