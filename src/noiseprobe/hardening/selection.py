"""The choice of the candidates that get a final audit. It uses only the search split."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from noiseprobe.config.settings import Policy
from noiseprobe.schemas.hardening import Candidate, SplitCounts

MAX_FINALISTS = 4
CRITICAL_Z = 1.645  # of the one-sided 95% bound that a pass needs
MIN_GAIN_RATIO = 1.05  # by which a finalist must be more useful than the previous one, to be worth an audit


class Point(NamedTuple):
    auc: float
    gain: float
    candidate: Candidate


def list_finalists(candidates: Sequence[Candidate], policy: Policy, counts: SplitCounts) -> list[Candidate]:
    """Return the candidates to audit on the final split, from the safest to the most useful.

    The audits stop at the first one that does not pass. Because the order is fixed before any of them, the
    probability of returning a model that exceeds a limit is that of a single audit (fixed-sequence testing).
    """
    # A pass needs the final AUC to be below the limit by that audit's margin of error.
    required_auc = policy.max_auc - CRITICAL_Z * _compute_null_error(counts.final_members, counts.final_holdout)
    search_error = _compute_null_error(counts.search_members, counts.search_holdout)
    points = [point for point in _list_points(candidates) if not _is_ruled_out(point.candidate, policy)]
    # A model that learned less usually leaks less, so only an AUC that is higher beyond the noise contradicts that.
    front: list[Point] = []
    for point in sorted(points, key=lambda point: -point.gain):
        if not front or (MIN_GAIN_RATIO * point.gain < front[0].gain and point.auc < front[0].auc + search_error):
            front.insert(0, point)
    # The search's few images give weak reference models, so the sequence starts at the safest whatever the AUCs.
    sequence = [*front[:1], *(point for point in front[1:] if point.auc - search_error <= required_auc)]
    indices = np.linspace(0, len(sequence) - 1, min(len(sequence), MAX_FINALISTS)).round().astype(int)
    return [sequence[index].candidate for index in indices]


def find_closest(candidates: Sequence[Candidate]) -> Candidate | None:
    """Return the candidate that leaks least on the search split, among those that learned something."""
    return next((point.candidate for point in _list_points(candidates)), None)


def _list_points(candidates: Sequence[Candidate]) -> list[Point]:
    """Return the candidates that learned something, in increasing order of AUC."""
    points = [
        Point(search.auc.value, search.loss_gain.value, candidate)
        for candidate in candidates
        if (search := candidate.search) and search.auc and search.loss_gain and search.has_learned
    ]
    return sorted(points, key=lambda point: (point.auc, -point.gain))


def _is_ruled_out(candidate: Candidate, policy: Policy) -> bool:
    """The final audit does not include the search's members, so any finding on them must count here."""
    search = candidate.search
    assert search
    assert search.auc
    return search.verdict == "fail" or search.is_blocked or search.auc.interval[0] > policy.max_auc


def _compute_null_error(member_count: int, holdout_count: int) -> float:
    """Return the standard error of the AUC of a model that does not leak."""
    return math.sqrt((1 / member_count + 1 / holdout_count) / 12)
