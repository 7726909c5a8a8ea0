"""The subject test: whether the target's samples show what the members have in common, such as one person."""

import numpy as np

from noiseprobe.config.settings import Policy
from noiseprobe.schemas.result import INTERVAL_ALPHA, SubjectFindings
from noiseprobe.stats.auc import estimate_auc
from noiseprobe.stats.limits import ALPHA
from noiseprobe.stats.sample import Labels
from noiseprobe.store.codecs import Array


def compare_resemblance(members: Array, target: Array, base: Array, policy: Policy) -> SubjectFindings | None:
    """Compare the features of both models' samples along the direction from the base's samples to the members.

    Half of the base's samples determine that direction, and the others are compared. Unlike a cosine similarity, the
    projection ignores artifacts that neither the members nor the base's samples have.
    """
    members, target, base = (rows / np.linalg.norm(rows, axis=1, keepdims=True) for rows in (members, target, base))
    if len(base) < 2 or not all(np.isfinite(rows).all() for rows in (members, target, base)):
        return None
    direction = members.mean(axis=0) - base[::2].mean(axis=0)
    projections = np.concatenate([target, base[1::2]], dtype=np.float64) @ direction
    rows = np.arange(len(projections))
    auc = estimate_auc(*Labels(rows < len(target), rows >= len(target), rows).split_scores(projections))
    return SubjectFindings(
        auc=auc.value,
        auc_interval=auc.compute_bounds(INTERVAL_ALPHA),
        is_revealed=auc.compute_bounds(ALPHA)[0] > policy.max_auc,
    )
