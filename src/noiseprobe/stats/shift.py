"""Shift controls, which test whether a set differs from the holdout without the target, and so confounds the AUC."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from noiseprobe.config.settings import Policy
from noiseprobe.schemas.result import INTERVAL_ALPHA, Control
from noiseprobe.stats.auc import AucEstimate, estimate_auc
from noiseprobe.stats.sample import Floats, GroupScores, Labels

MODEL_FREE_CONTROL = "shift-model-free"
AUC_TOLERANCE = 0.05  # a control fails only if its AUC is further than this from 0.5
FAILURE_ALPHA = 0.01  # the family-wise rate of false failures over all shift controls
BOUND_ALPHA = 0.05  # the level of each one-sided bound that a control needs in order to pass
# The model-free control is evaluated on half of the sample, so its bounds are sqrt(2) times as wide as an attack's.
MARGIN_FACTOR = 1.5
MIN_UNITS_PER_SET = 4  # two for training and two for evaluation

ControlScores = tuple[GroupScores, GroupScores] | str  # the two sets' scores, or the reason that there are none
SetName = Literal["members", "candidates"]


def check_distribution_shift(
    scores_by_control: Mapping[str, ControlScores], policy: Policy, set_name: SetName = "members"
) -> list[Control]:
    """Evaluate each shift control.

    Args:
        scores_by_control: The scores of the compared set and of the holdout, by control name.
        policy: The policy, whose AUC limits determine the equivalence range.
        set_name: The name of the compared set in each control's `detail`.

    Returns:
        The controls. `held` is False for a significant shift, True if the AUC's bounds are within the equivalence
        range, and None otherwise.
    """
    return [
        _evaluate_control(name, scores, FAILURE_ALPHA / len(scores_by_control), policy, set_name)
        for name, scores in scores_by_control.items()
    ]


def pool_shift_controls(controls: Sequence[Control], policy: Policy) -> Control | None:
    """Evaluate one shift control of several audits on the mean of their AUCs. Return None if any lacks its AUC.

    The mean distance from 0.5 would not shrink with more audits, so shifts in opposite directions cancel here. They
    also cancel in the pooled scores of an attack.
    """
    aucs = np.array([control.auc for control in controls], dtype=np.float64)
    if len(aucs) < 2 or np.isnan(aucs).any():
        return None
    size = MIN_UNITS_PER_SET * len(aucs)  # a low estimate, which keeps the bounds apart if a few AUCs are equal
    auc = AucEstimate(float(aucs.mean()), size, size, float(aucs.var(ddof=1)) / len(aucs), len(aucs) - 1)
    return _evaluate_auc(controls[0].name, auc, FAILURE_ALPHA, policy, "members")


def get_equivalence_range(policy: Policy) -> tuple[float, float]:
    """Return the AUC range that must contain a control's bounds: the policy's limits, widened by MARGIN_FACTOR."""
    return max(0, 0.5 - MARGIN_FACTOR * (0.5 - policy.min_auc)), min(1, 0.5 + MARGIN_FACTOR * (policy.max_auc - 0.5))


def _evaluate_control(
    name: str, scores: ControlScores, failure_alpha: float, policy: Policy, set_name: SetName
) -> Control:
    if isinstance(scores, str):
        return Control(name=name, kind="shift", held=None, detail=scores)
    if not all(np.isfinite(group.scores).all() for group in scores):
        return Control(name=name, kind="shift", held=None, detail="Some of its scores are missing or not finite.")
    return _evaluate_auc(name, estimate_auc(*scores), failure_alpha, policy, set_name)


def _evaluate_auc(name: str, auc: AucEstimate, failure_alpha: float, policy: Policy, set_name: SetName) -> Control:
    failure_lower, failure_upper = auc.compute_bounds(failure_alpha / 2)
    lower, upper = auc.compute_bounds(BOUND_ALPHA)
    min_auc, max_auc = get_equivalence_range(policy)
    auc_text = f"AUC {auc.value:.2f}, one-sided bounds {lower:.2f} and {upper:.2f}"
    passed: bool | None
    if abs(auc.value - 0.5) > AUC_TOLERANCE and not failure_lower <= 0.5 <= failure_upper:
        passed = False
        detail = (
            f"It distinguishes {set_name} from the holdout without the target (AUC {auc.value:.2f}), so the two sets "
            "differ in something other than training. Draw both from one source, at random, with `noiseprobe split`."
        )
    elif min_auc < lower and upper < max_auc:
        passed = True
        detail = f"It rules out a shift between {set_name} and holdout beyond {min_auc:.2f}–{max_auc:.2f} ({auc_text})."
    else:
        passed = None
        detail = (
            f"The sample is too small to show or rule out a shift between {set_name} and holdout "
            f"({auc_text}, not both within {min_auc:.2f}–{max_auc:.2f})."
        )
    return Control(
        name=name,
        kind="shift",
        held=passed,
        detail=detail,
        auc=auc.value,
        auc_interval=auc.compute_bounds(INTERVAL_ALPHA),
        # A trained classifier has learned the direction of any shift, so only its upper bound is relevant.
        max_shift_auc=max(upper, 0.5 if name == MODEL_FREE_CONTROL else 1 - lower),
    )


def run_model_free_classifier(features: Floats, labels: Labels, seed: int) -> ControlScores:
    """Train a classifier on a random half of each set's units, and return its scores on the other half."""
    from sklearn.linear_model import LogisticRegression  # takes a second, and `evaluate` does not need it

    rng, set_masks = np.random.default_rng(seed), (labels.member, labels.holdout)
    is_training_unit = np.zeros(len(features), dtype=bool)
    for set_mask in set_masks:
        units = np.unique(labels.units[set_mask])
        is_training_unit |= np.isin(labels.units, rng.permutation(units)[: len(units) // 2])
    train_mask, test_mask = ~labels.candidate & is_training_unit, ~labels.candidate & ~is_training_unit
    split_units = [labels.units[set_mask & mask] for set_mask in set_masks for mask in (train_mask, test_mask)]
    if min(len(np.unique(units)) for units in split_units) < MIN_UNITS_PER_SET // 2:
        return f"It needs at least {MIN_UNITS_PER_SET} independent images in each set."

    scaled_features = (features - features[train_mask].mean(axis=0)) / (features[train_mask].std(axis=0) + 1e-9)
    classifier = LogisticRegression(class_weight="balanced", max_iter=1000)
    classifier.fit(scaled_features[train_mask], labels.member[train_mask])
    return labels.select_rows(test_mask).split_scores(classifier.decision_function(scaled_features[test_mask]))
