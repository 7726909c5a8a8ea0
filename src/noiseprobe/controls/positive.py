"""The positive control: an api attack must detect a fine-tune of this base, on these images, that is known to leak."""

from collections.abc import Mapping

import numpy as np

from noiseprobe.attacks.base import Attack, AuxiliaryAttack
from noiseprobe.config.defaults import MAX_AUC
from noiseprobe.config.settings import Policy
from noiseprobe.references.planning import POSITIVE_CONTROL_MEMBERS
from noiseprobe.schemas.result import INTERVAL_ALPHA, Control
from noiseprobe.stats.auc import estimate_auc
from noiseprobe.stats.limits import ALPHA
from noiseprobe.stats.sample import Floats, Labels

POSITIVE_CONTROL_STEP = "positive-control"  # the `step` of its `MeasurementRecord`


def select_controlled_attacks(attacks: Mapping[str, Attack]) -> dict[str, Attack]:
    """Return the attacks that an api pass may rest on."""
    return {
        name: attack
        for name, attack in attacks.items()
        if attack.exposure == "api" and not isinstance(attack, AuxiliaryAttack)
    }


def check_positive_control(attack_name: str, scores: Floats, policy: Policy) -> Control:
    """Pass if `scores`, for the rows of the control's shard, have an AUC significantly above the limit.

    A looser limit than the default does not raise the threshold, because the control's model is the same.
    """
    name, is_member = f"{attack_name}-positive", np.zeros(len(scores), dtype=bool)
    is_member[POSITIVE_CONTROL_MEMBERS] = True
    if is_member.all() or not np.isfinite(scores).all():
        return Control(name=name, kind="sanity", held=None, detail="Its scores are too few or not finite.")
    auc = estimate_auc(*Labels(is_member, ~is_member, np.arange(len(scores))).split_scores(scores))
    threshold = min(policy.max_auc, MAX_AUC)
    passed = auc.compute_bounds(ALPHA)[0] > threshold
    detail = (
        f"{attack_name} {'detects' if passed else 'does not detect'} a model that was overfitted to "
        f"{is_member.sum()} of {len(scores)} audited images (AUC {auc.value:.2f}, "
        f"{'' if passed else 'not '}significantly above {threshold:.2f})"
        + ("." if passed else ", so an api pass cannot rest on it.")
    )
    interval = auc.compute_bounds(INTERVAL_ALPHA)
    return Control(name=name, kind="sanity", held=passed, detail=detail, auc=auc.value, auc_interval=interval)
