"""Shift controls and the model-free classifier."""

import numpy as np
import pytest

from noiseprobe.config.settings import Policy
from noiseprobe.stats.auc import estimate_auc
from noiseprobe.stats.shift import check_distribution_shift, run_model_free_classifier
from tests.support.synthetic_scores import create_groups, create_labels, generate_scores


@pytest.mark.parametrize(
    ("size", "auc", "expected"),
    [
        (6, 0.9, None),
        (6, 0.5, None),
        (20, 0.65, None),
        (150, 0.57, True),
        (150, 0.43, True),
        (20_000, 0.54, True),
        (500, 0.6, False),
        (500, 0.4, False),
    ],
)
def test_shift_control_needs_power_to_pass_and_significance_to_fail(size, auc, expected):
    scores = create_groups(*generate_scores(size, auc))
    assert check_distribution_shift(dict.fromkeys("abc", scores), Policy())[0].held is expected


def test_model_free_classifier_scores_only_images_that_it_was_not_trained_on():
    rng, labels = np.random.default_rng(4), create_labels(40, 40)
    # With as many features as images, the classifier separates its training images perfectly.
    aucs = [
        estimate_auc(*run_model_free_classifier(rng.normal(size=(80, 80)), labels, seed)).value for seed in range(40)
    ]
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.05)
    shifted_features = rng.normal(size=(80, 3)) + 3 * labels.member[:, None]
    assert estimate_auc(*run_model_free_classifier(shifted_features, labels, 0)).value > 0.95
    assert "at least 4" in run_model_free_classifier(np.zeros((43, 2)), create_labels(3, 40), 0)
