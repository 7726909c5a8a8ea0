"""Escalation to the reference-model attacks: when it happens, what it finds, and what it stores."""

import json
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from mlflow import MlflowClient

import noiseprobe
from noiseprobe.attacks import probe_plus, reference_probe
from noiseprobe.models.families.base import LocalModel
from noiseprobe.store import open_store
from noiseprobe.training import checkpoints
from tests.support import tiny
from tests.support.attack_references import CAPTIONS, ReferenceModel, draw_audit_noise
from tests.support.controls import LENIENT_SETTINGS

SHORT_RECIPE = {"attack": "reference-loss", "reference": {"epochs": 2, "lora_rank": 2}}


@pytest.fixture
def denoiser_rows(monkeypatch):
    """Counts the rows that any denoiser processes, in "training" and in "inference"."""
    counts, predict = Counter(), LocalModel.predict

    def count_rows(model, latents, *arguments):
        counts["training" if model.denoiser.training else "inference"] += len(latents)
        return predict(model, latents, *arguments)

    monkeypatch.setattr(LocalModel, "predict", count_rows)
    return counts


@pytest.fixture
def private_subject(sd1, unseen_sets, train_briefly):
    return train_briefly(sd1, **unseen_sets)


def test_clear_fail_trains_no_model(audit, sd1, denoiser_rows, tmp_path):
    result = audit(sd1, store=tmp_path / "store")
    assert (result.verdict, list(result.attacks), denoiser_rows["training"]) == (
        "fail",
        ["probe-plus", "loss-ratio"],
        0,
    )
    assert "did not run, because the first stage fails the model" in result.notices[-1]


def test_second_stage_fails_model_that_first_stage_does_not(audit, sd1, tmp_path):
    """The contrast varies widely between these images, and with it the gain from adapting to their domain."""
    images = tiny.generate_images(128, seed=50).astype(float) - 128
    contrasts = np.random.default_rng(0).uniform(0.2, 1.2, (128, 1, 1, 1))
    images, captions = np.clip(128 + contrasts * images, 0, 255).astype(np.uint8), tiny.generate_captions(128, 50)
    subject = SimpleNamespace(
        base=sd1.base,
        target=tmp_path / "target",
        members=tiny.write_dataset(tmp_path / "members", images[:64], captions[:64]),
        holdout=tiny.write_dataset(tmp_path / "holdout", images[64:], captions[64:]),
    )
    noiseprobe.finetune(base=sd1.base, data=subject.members, out=subject.target, epochs=40, learning_rate=2e-3)
    result = audit(subject, attack="loss-ratio", reference=None)
    standings = {name: attack.standing for name, attack in result.attacks.items()}
    assert (result.verdict, standings) == ("fail", {"loss-ratio": "undecided", "reference-loss": "outside"})
    assert result.provenance["references"]["recipe"] == "full fine-tunes, 40 epochs"


def test_pass_reports_second_stage_and_positive_controls(audit, private_subject, tmp_path):
    result = audit(private_subject, **LENIENT_SETTINGS)
    assert result.verdicts == {"prompt": "pass", "api": "pass", "weights": "pass"}
    assert list(result.attacks) == ["probe-plus", "loss-ratio", "reference-probe", "reference-loss"]
    controls = {name: attack.positive_control for name, attack in result.attacks.items() if attack.positive_control}
    assert {name: control.held for name, control in controls.items()} == {"probe-plus": True, "reference-probe": True}

    report = (tmp_path / "out" / "report.html").read_text()
    assert "reference-probe-positive" in report
    assert "2 full fine-tunes, 1 epochs" in report
    identifiers = result.provenance["mlflow"]
    run = MlflowClient(identifiers["tracking_uri"]).get_run(identifiers["run_id"])
    assert run.data.metrics["reference-probe/positive_control_auc"] == controls["reference-probe"].auc
    assert (run.data.params["references.count"], "reference-loss/auc" in run.data.metrics) == ("2", True)

    unescalated_result = audit(private_subject, **LENIENT_SETTINGS, reference_models=0)
    assert unescalated_result.verdicts == {"prompt": "pass", "api": "inconclusive", "weights": "inconclusive"}
    assert "--reference-models 0" in unescalated_result.reasons[0]


def test_api_attacks_that_miss_a_known_leak_cannot_pass(audit, private_subject, monkeypatch):
    rng = np.random.default_rng(0)
    for module in (probe_plus, reference_probe):
        monkeypatch.setattr(module, "compute_restoration_score", lambda images, *_: rng.normal(size=len(images)))
    result = audit(private_subject, **LENIENT_SETTINGS, exposure="api")
    assert result.verdicts == {"prompt": "pass", "api": "inconclusive", "weights": "pass"}
    assert result.reasons[0] == "probe-plus cannot support a pass here: its positive control failed."


@torch.no_grad()
def test_reference_loss_matches_formula_when_references_equal_base(audit, read_scores, sd1, three_image_sets):
    audit(sd1, **three_image_sets, attack="reference-loss", reference={"epochs": 1, "learning_rate": 1e-12})
    base, target, expected = ReferenceModel(sd1.base), ReferenceModel(sd1.target), 0
    for signal_fraction in (0.97, 0.9, 0.8, 0.65, 0.5, 0.33, 0.18, 0.07):
        t = int((base.alphas - signal_fraction).abs().argmin())
        noise = draw_audit_noise(CAPTIONS, (4, 8, 8), f"antithetic loss {signal_fraction}")
        for weight, added_noise in ((0.2, 0 * noise), (0.4, noise), (0.4, -noise)):
            base_loss, target_loss = (
                (model.predict_noise(model.add_noise(added_noise, t), t) - added_noise).square().mean((1, 2, 3))
                for model in (base, target)
            )
            expected += weight * (base_loss / target_loss).log() / 8
    assert read_scores("reference-loss") == pytest.approx(expected.tolist(), abs=1e-4)


def test_references_are_reused_for_other_targets_until_purged(audit, sd1, private_subject, denoiser_rows, tmp_path):
    settings = SHORT_RECIPE | {"store": tmp_path / "store"}

    def count_training_rows(subject, **overrides):
        denoiser_rows.clear()
        audit(subject, **settings | overrides)
        return denoiser_rows["training"]

    unrecorded_target = tiny.copy_modified_model(sd1.target, tmp_path / "other")
    (unrecorded_target / "noiseprobe.json").unlink()
    sd1_rows = count_training_rows(sd1, target=unrecorded_target)
    scaled_target = tiny.copy_modified_model(unrecorded_target, tmp_path / "scaled", beta_end=0.0121)
    assert (sd1_rows, count_training_rows(sd1, target=scaled_target, shard_images=5)) == (2 * 32, 0)

    assert count_training_rows(private_subject) == 2 * 48
    noiseprobe.purge(data=private_subject.members, store=tmp_path / "store", yes=True)
    assert count_training_rows(sd1, target=unrecorded_target) == 0
    assert count_training_rows(private_subject) == 2 * 48


def test_interrupted_training_resumes_to_same_scores(audit, read_scores, sd1, denoiser_rows, tmp_path, monkeypatch):
    settings = SHORT_RECIPE | {"reference": {"epochs": 2, "lora_rank": 2, "batch_size": 4}}
    audit(sd1, **settings, store=tmp_path / "uninterrupted")
    expected = read_scores("reference-loss")

    def is_due(checkpoint, completed_steps):
        if completed_steps == 6:
            raise KeyboardInterrupt
        return completed_steps == 5

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoints.Checkpoint, "is_due", is_due)
        audit(sd1, **settings, store=tmp_path / "store")
    backend = open_store(str(tmp_path / "store")).backend
    assert len(backend.list_metadata("v1/reference-checkpoints")) == 1
    denoiser_rows.clear()
    audit(sd1, **settings, store=tmp_path / "store")
    assert (denoiser_rows["training"], read_scores("reference-loss")) == (3 * 8, expected)
    assert backend.list_metadata("v1/reference-checkpoints") == {}


def test_inspect_and_log_state_cost_of_second_stage(cli, sd1, denoiser_rows, tmp_path):
    (tmp_path / "settings.json").write_text(json.dumps(SHORT_RECIPE))
    settings = vars(sd1) | {"config": tmp_path / "settings.json", "store": tmp_path / "store"}
    cli("audit", **settings, attack="loss-ratio", out=tmp_path / "out")
    denoiser_rows.clear()
    audit_output = cli("audit", **settings, out=tmp_path / "out").output
    cost = noiseprobe.inspect(**settings).second_stage
    assert denoiser_rows == {"training": cost.training_samples, "inference": cost.denoiser_calls}
    for output in (audit_output, cli("inspect", **settings).output):
        assert "64 training samples for 2 reference models, then 2,304 denoiser calls" in output


def test_diverging_reference_is_an_error_that_names_the_setting(audit, sd1, three_image_sets):
    with pytest.raises(noiseprobe.NoiseprobeError, match="lower `learning_rate` in the setting `reference`"):
        audit(sd1, **three_image_sets, attack="reference-loss", reference={"epochs": 4, "learning_rate": 1e30})


@pytest.mark.parametrize("settings", [{"reference_models": 0}, {"inversion_model": "the same"}])
def test_reference_attack_is_rejected_without_references(audit, sd1, settings):
    settings = {name: sd1.base if value == "the same" else value for name, value in settings.items()}
    with pytest.raises(noiseprobe.InputError, match="--attack reference-loss: needs"):
        audit(sd1, attack="reference-loss", **settings)


def test_base_that_is_an_adapter_has_no_second_stage_and_says_so(sd1, tmp_path):
    lora = noiseprobe.finetune(base=sd1.base, data=sd1.members, out=tmp_path / "lora", lora_rank=2, steps=1)
    inspection = noiseprobe.inspect(**vars(sd1) | {"base": lora / "pytorch_lora_weights.safetensors"})
    assert (inspection.second_stage, "merge it first" in " ".join(inspection.notices)) == (None, True)
