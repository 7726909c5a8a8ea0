"""Means and paired AUC differences with 95% confidence intervals, for comparing models."""

import numpy as np
from scipy import special

from noiseprobe.schemas.study_result import Metric
from noiseprobe.stats.auc import compute_auc_influence
from noiseprobe.stats.sample import Floats, Ints, Labels


def estimate_mean(values: Floats, units: Ints) -> Metric | None:
    """Return the mean of `values`, with a variance that is clustered by `units`, whose images may be correlated."""
    if not len(values) or not np.isfinite(values).all():
        return None
    influence = np.bincount(np.unique(units, return_inverse=True)[1], values - values.mean()) / len(values)
    unit_count = len(influence)
    variance = float(influence @ influence) * unit_count / max(1, unit_count - 1)
    return _build_metric(values.mean(), variance, unit_count - 1)


def estimate_auc_difference(scores: Floats, baseline_scores: Floats, labels: Labels) -> Metric | None:
    """Return the AUC of `scores` minus that of `baseline_scores` on the same images (DeLong et al. 1988)."""
    degrees_of_freedom = min(len(group.unit_sizes) for group in labels.unscored_groups) - 1
    is_labeled = ~labels.candidate
    if degrees_of_freedom < 1 or not np.isfinite([scores[is_labeled], baseline_scores[is_labeled]]).all():
        return None
    auc, *influences = compute_auc_influence(*labels.split_scores(scores))
    baseline_auc, *baseline_influences = compute_auc_influence(*labels.split_scores(baseline_scores))
    influence = np.sum(influences, axis=0) - np.sum(baseline_influences, axis=0)
    return _build_metric(auc - baseline_auc, influence @ influence, degrees_of_freedom)


def _build_metric(value: float, variance: float, degrees_of_freedom: int) -> Metric:
    margin = float(special.stdtrit(degrees_of_freedom, 0.975) * variance**0.5)
    return Metric(value=value, interval=(value - margin, value + margin) if degrees_of_freedom > 0 else None)
