"""Labels, scores and results with known statistics, built without a model."""

import numpy as np
from scipy.stats import norm

from noiseprobe.config.settings import Policy
from noiseprobe.stats.assess import AttackScores, build_result
from noiseprobe.stats.sample import GroupScores, Labels
from noiseprobe.stats.shift import MODEL_FREE_CONTROL, check_distribution_shift


def create_labels(member_count, holdout_count, candidate_count=0):
    """Return labels in the order members, holdout, candidates, with one unit for each image."""
    groups = np.repeat([0, 1, 2], [member_count, holdout_count, candidate_count])
    return Labels(groups == 0, groups == 1, np.arange(len(groups)))


def create_groups(member_scores, holdout_scores, unit_size=1):
    member_count = len(member_scores)
    units = np.arange(member_count + len(holdout_scores)) // unit_size
    return (
        GroupScores(np.array(member_scores, float), units[:member_count]),
        GroupScores(np.array(holdout_scores, float), units[member_count:]),
    )


def compute_mean_shift(auc):
    """Return the distance between the means of two unit Gaussians that gives `auc`."""
    return np.sqrt(2) * norm.ppf(auc)


def generate_quantiles(size, mean=0.0):
    """Return the evenly spaced quantiles of a unit Gaussian: a sample without sampling noise."""
    return norm.ppf(np.linspace(0, 1, size + 2)[1:-1]) + mean


def generate_scores(size, auc):
    """Return `size` member scores and `size` holdout scores, with an AUC of about `auc`."""
    return generate_quantiles(size, compute_mean_shift(auc)), generate_quantiles(size)


def build_result_with_shift_control(scores, control_size, control_auc, control_name=MODEL_FREE_CONTROL):
    """Return the result of one attack with the (member, holdout) `scores`, and of one shift control."""
    control_scores = create_groups(*generate_scores(control_size, control_auc))
    controls = check_distribution_shift({control_name: control_scores}, Policy())
    attacks = {"loss-ratio": AttackScores("weights", np.concatenate(scores))}
    return build_result(attacks, create_labels(*map(len, scores)), controls, Policy(), "weights", {"versions": {}})
