"""The `bias-only` defense, and reference models that reproduce a target's defense."""

import pytest
import safetensors.torch
import torch

import noiseprobe
from noiseprobe.errors import InputError
from noiseprobe.references import training
from noiseprobe.training.defenses.distill import DistillDefense
from tests.support.training import find_changed_weights, load_unet_weights


@pytest.fixture
def audit_defended_model(audit, ddpm, tmp_path, monkeypatch):
    """Return a function that fine-tunes and audits a model, and returns it with its reference models' weights."""
    reference_weights = []

    def record_weights(store, key, weights, epochs, save_reference=training.save_reference):
        save_reference(store, key, weights, epochs)
        reference_weights.append(safetensors.torch.load(store.get(store.find_ref(key))))

    def run(**settings):
        monkeypatch.setattr(training, "save_reference", record_weights)
        target = noiseprobe.finetune(base=ddpm.base, data=ddpm.members, out=tmp_path / "model", steps=3, **settings)
        audit(ddpm, target=target, attack="reference-loss", reference=None, extraction_samples=0)
        return target, reference_weights

    return run


def test_bias_only_changes_only_vectors_of_target_and_of_references(audit_defended_model, ddpm):
    target, reference_weights = audit_defended_model(defense="bias-only", ema=True)
    base_weights = load_unet_weights(ddpm.base)
    vector_names = {name for name, tensor in base_weights.items() if tensor.ndim == 1}
    changed_names = [
        find_changed_weights(target, ddpm.base),
        *(
            {name for name in weights if not torch.equal(weights[name], base_weights[name])}
            for weights in reference_weights
        ),
    ]
    assert len(changed_names) == 3
    for names in changed_names:
        assert names <= vector_names
        assert len(names) > 0.9 * len(vector_names)


def test_references_of_distilled_lora_have_their_own_teachers(audit_defended_model, monkeypatch):
    teacher_counts = []

    def count_teachers(self, after_stage=DistillDefense.after_stage):
        after_stage(self)
        teacher_counts.append((len(self._teachers), len(self.folds)))

    monkeypatch.setattr(DistillDefense, "after_stage", count_teachers)
    _, reference_weights = audit_defended_model(defense="distill", lora_rank=2)
    assert teacher_counts == [(1, 24), (2, 24)] * 3
    assert all(
        any(tensor.any() for name, tensor in weights.items() if "lora_B" in name) for weights in reference_weights
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"defense": "bias-only", "lora_rank": 2}, "a LoRA has no biases"),
        ({"epsilon": 1}, "--epsilon and --delta require --defense dp-sgd"),
    ],
)
def test_finetune_rejects_setting_that_would_have_no_effect(ddpm, tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        noiseprobe.finetune(base=ddpm.base, data=ddpm.members, out=tmp_path / "model", **settings)
