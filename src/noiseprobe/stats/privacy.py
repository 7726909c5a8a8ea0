"""The test of a training record's claim of differential privacy against the attacks' scores."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import ValidationError

from noiseprobe.schemas.privacy import PrivacyClaim
from noiseprobe.schemas.result import PrivacyFindings
from noiseprobe.stats.epsilon import compute_epsilon_lower_bound
from noiseprobe.stats.limits import ALPHA
from noiseprobe.stats.sample import Floats, Labels
from noiseprobe.stats.scores_table import get_labels

INVALID_CLAIM_MESSAGE = (
    "The entry 'privacy' of the training record is invalid, so no claim of differential privacy is tested."
)


@dataclass(frozen=True)
class PrivacyTest:
    """A claim, and the mask of the images that can test it, or the reason that none can."""

    claim: PrivacyClaim
    eligible_mask: NDArray[np.bool_] | str


@dataclass(frozen=True)
class ExceededClaim:
    """An attack's lower bound on epsilon that is above the claim."""

    lower_bound: float
    claim: PrivacyClaim


def parse_privacy_claim(training_record: Mapping[str, Any]) -> PrivacyClaim | None:
    """Return the record's claim, or None if it has none or an invalid one."""
    try:
        return PrivacyClaim.model_validate(training_record.get("privacy"), strict=True)
    except ValidationError:
        return None


def plan_privacy_test(claim: PrivacyClaim, manifest: pa.Table) -> PrivacyTest:
    """Select the audit's units that are exactly one unit of the claim, and are in one set.

    A unit that joins several protected ones, such as near-duplicates, may leak more than epsilon under a true claim.
    """
    labels, group_names = get_labels(manifest), manifest["unit_key"].to_pylist()
    if not labels.member.any() or not labels.holdout.any():
        return PrivacyTest(claim, "It needs members and a holdout. The scores of replicas are not the target's.")
    if claim.unit == "group" and not any(group_names):
        return PrivacyTest(claim, "The claim protects groups, so the audit needs the --group-by of the training.")
    parts_by_unit: dict[int, set[tuple[str | int, bool]]] = {}
    for row, unit in enumerate(labels.units.tolist()):
        protected_unit = (group_names[row] if claim.unit == "group" else None) or row
        parts_by_unit.setdefault(unit, set()).add((protected_unit, bool(labels.member[row])))
    mask = np.array([len(parts_by_unit[unit]) == 1 for unit in labels.units.tolist()]) & ~labels.candidate
    if not (mask & labels.member).any() or not (mask & labels.holdout).any():
        return PrivacyTest(claim, f"In one of the sets, no {claim.unit} is independent of all others.")
    return PrivacyTest(claim, mask)


def compute_epsilon_bounds(
    test: PrivacyTest, scores_by_attack: Mapping[str, Floats], labels: Labels, attack_count: int
) -> dict[str, float]:
    """Return the bound of each attack in `scores_by_attack`. They hold together at 95%, over `attack_count` attacks."""
    if isinstance(mask := test.eligible_mask, str):
        return {}
    return {
        name: compute_epsilon_lower_bound(
            *labels.select_rows(mask).split_scores(scores[mask]), test.claim.delta, ALPHA, attack_count=attack_count
        )
        for name, scores in scores_by_attack.items()
    }


def build_privacy_findings(test: PrivacyTest, bounds: Mapping[str, float], *, is_refuted: bool) -> PrivacyFindings:
    attack = max(bounds, key=bounds.__getitem__, default=None)
    reason = test.eligible_mask if isinstance(test.eligible_mask, str) else "No attack has usable scores."
    return PrivacyFindings(
        epsilon=test.claim.epsilon,
        delta=test.claim.delta,
        unit=test.claim.unit,
        epsilon_lower_bound=None if attack is None else bounds[attack],
        attack=attack,
        is_refuted=is_refuted,
        unsupported={} if bounds else {"epsilon_lower_bound": reason},
    )
