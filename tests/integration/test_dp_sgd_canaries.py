"""Canaries are consistent with the claim of dp-sgd, and contradict it when its noise is removed."""

import shutil

import pytest
from sklearn.metrics import roc_auc_score

import noiseprobe
from tests.support import canaries, tiny


@pytest.mark.parametrize(("noise_factor", "is_contradicted"), [(1, False), (0, True)])
def test_gradient_canaries_contradict_epsilon_only_without_noise(sd1, tmp_path, noise_factor, is_contradicted):
    with canaries.scale_privacy_noise(noise_factor):
        scores, is_included = canaries.run_gradient_canaries(
            sd1.base, tmp_path, 512, tiny.IMAGE_SIZE, seed=0, lora_rank=4, steps=4, batch_size=512, epsilon=1
        )

    assert (canaries.compute_canary_bound(scores, is_included) > 1) == is_contradicted
    assert (roc_auc_score(is_included, scores) > 0.72) == is_contradicted  # The Gaussian mechanism allows 0.575.


@pytest.mark.parametrize("has_noise", [True, False])
def test_the_audit_refutes_the_claim_only_for_weights_without_noise(ddpm, tmp_path, audit, has_noise):
    training = {"defense": "dp-sgd", "epsilon": 0.2, "steps": 2, "batch_size": 24, "device": "cpu"}
    target = noiseprobe.finetune(base=ddpm.base, data=ddpm.members, out=tmp_path / "model", **training)
    if not has_noise:  # The record stays, and the weights are those of a plain fine-tune on the same members.
        shutil.copytree(ddpm.target / "unet", target / "unet", dirs_exist_ok=True)

    result = audit(ddpm, target=target, attacks=["loss-ratio"], reference_models=0, replicas=0, extraction_samples=0)

    assert next(control.held for control in result.controls if control.name == "training-record")
    assert result.privacy.epsilon == 0.2
    assert result.privacy.is_refuted == (result.verdict == "fail") == (not has_noise)
