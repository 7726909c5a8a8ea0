"""The attacks that train a classifier, on synthetic outputs."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from noiseprobe.attacks.base import AuxiliaryOutputs
from noiseprobe.attacks.features import FeatureClassifierAttack
from noiseprobe.attacks.na_p import NaPAttack, compute_pixel_differences
from noiseprobe.config.spec import InspectionSpec
from tests.support import tiny


def test_pixel_differences_are_absolute_and_pooled():
    generated, real = tiny.generate_images(2, 0, 64), tiny.generate_images(2, 1, 64)
    expected = np.abs(generated / 255 - real / 255).reshape(2, 32, 2, 32, 2, 3).mean((2, 4)).transpose(0, 3, 1, 2)
    assert compute_pixel_differences({"target": generated, "original": real}) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("attack_class", [NaPAttack, FeatureClassifierAttack])
def test_classifier_attack_generalizes_synthetic_signal(attack_class):
    is_member, attack = np.arange(200) % 2 == 0, attack_class(InspectionSpec(holdout="unused"))

    def generate_outputs(seed):
        generator = np.random.default_rng(seed)
        rows = generator.normal(size=(200, 8)) + 3 * is_member[:, None] * (np.arange(8) == 2)
        images = (generator.random((200, 16, 16, 3)) * np.where(is_member, 150, 200)[:, None, None, None]).astype(
            np.uint8
        )
        return (
            {"target": images, "original": 0 * images}
            if attack_class is NaPAttack
            else {"shadow": rows, "target": rows}
        )

    attack.fit(AuxiliaryOutputs(lambda: [generate_outputs(0)], is_member))
    assert roc_auc_score(is_member, attack.compute_scores(generate_outputs(1))) > 0.9
