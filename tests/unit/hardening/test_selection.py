"""The choice of finalists, and the sequence of their audits."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from noiseprobe.config.settings import Policy
from noiseprobe.config.spec import HardenSpec
from noiseprobe.hardening import search
from noiseprobe.hardening.selection import find_closest, list_finalists
from noiseprobe.schemas.hardening import AuditSummary, Candidate, SplitCounts
from noiseprobe.schemas.result import Estimate

# The search's standard error is 0.017, and a final pass needs an AUC of at most 0.584.
COUNTS = SplitCounts(search_members=600, search_holdout=600, final_members=1800, final_holdout=1800)


def create_summary(auc, gain, **overrides):
    fields = {
        "verdict": "inconclusive",
        "reasons": [],
        "is_blocked": False,
        "attack": "reference-loss",
        "auc": Estimate(value=auc, interval=(auc - 0.03, auc + 0.03)),
        "loss_gain": Estimate(value=gain, interval=(gain - 0.001, gain + 0.001)),
        "kid_gain": None,
        "has_learned": True,
        "run_id": "",
    }
    return AuditSummary(**fields | overrides)


def create_candidate(name, auc, gain, **overrides):
    return Candidate(name=name, settings={}, search=create_summary(auc, gain, **overrides))


CANDIDATES = [
    create_candidate("leaking", 0.80, 0.050),
    create_candidate("borderline", 0.595, 0.045),
    create_candidate("likely", 0.575, 0.040),
    create_candidate("dominated", 0.57, 0.020),
    create_candidate("safe", 0.55, 0.030),
    create_candidate("safest", 0.51, 0.010),
]


def list_names(candidates):
    return [candidate.name for candidate in list_finalists(candidates, Policy(), COUNTS)]


def test_list_finalists_orders_plausible_candidates_from_safest_to_most_useful():
    assert list_names(CANDIDATES) == ["safest", "safe", "likely", "borderline"]


def test_list_finalists_keeps_less_useful_candidate_whose_auc_is_higher_by_chance():
    assert list_names([create_candidate("long", 0.57, 0.04), create_candidate("short", 0.58, 0.02)]) == [
        "short",
        "long",
    ]


@pytest.mark.parametrize("overrides", [{"verdict": "fail"}, {"is_blocked": True}, {"has_learned": False}])
def test_list_finalists_excludes_candidate_with_finding_on_search_split(overrides):
    assert list_names([*CANDIDATES, create_candidate("best", 0.5, 0.06, **overrides)]) == list_names(CANDIDATES)
    assert list_names([*CANDIDATES, create_candidate("best", 0.5, 0.06)]) == ["safest", "best"]


def test_find_closest_ignores_candidates_that_diverged_or_learned_nothing():
    candidates = [CANDIDATES[0], Candidate(name="diverged", settings={})]
    candidates.append(create_candidate("untrained", 0.5, 0, has_learned=False))
    assert list_names(candidates) == []
    assert find_closest(candidates).name == "leaking"


@pytest.mark.parametrize(
    ("verdicts", "expected"),
    [
        (["pass"] * 4, ("pass", "borderline", None, 4)),
        (["pass", "pass", "inconclusive", "pass"], ("pass", "safe", None, 3)),
        (["fail", "pass", "pass"], ("fail", None, "safest", 1)),
    ],
)
def test_audit_finalists_stops_at_first_candidate_that_does_not_pass(monkeypatch, verdicts, expected):
    results = iter(SimpleNamespace(verdict=verdict) for verdict in verdicts)
    monkeypatch.setattr(search, "run_final_audit", lambda *_: next(results))
    monkeypatch.setattr(search, "summarize_audit", lambda result: create_summary(0.5, 0.1, verdict=result.verdict))
    spec, run = HardenSpec(out="out", base="base", data="data"), SimpleNamespace(id="", start_time="", identifiers={})
    hardening, directory = search.audit_finalists(spec, "data", COUNTS, CANDIDATES, lambda item: Path(item.name), run)
    audit_count = sum(candidate.final is not None for candidate in hardening.candidates)
    assert (hardening.verdict, hardening.selected, hardening.closest, audit_count) == expected
    assert directory == Path(hardening.outcome.name, "final-audit")
