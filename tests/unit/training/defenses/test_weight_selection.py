"""The moving average and early stopping, which determine the weights that are saved."""

import json

import pytest
import torch

import noiseprobe
from noiseprobe.errors import InputError
from noiseprobe.training.defenses import early_stopping
from tests.support.training import find_changed_weights, get_latest_run, load_unet_weights


def test_ema_saves_average_with_weights_that_grow_as_fourth_power(ddpm, tmp_path):
    settings = {"base": ddpm.base, "data": ddpm.members, "learning_rate": 1e-3, "device": "cpu"}
    iterates = [
        load_unet_weights(noiseprobe.finetune(**settings, steps=steps, out=tmp_path / str(steps)))
        for steps in (1, 2, 3)
    ]
    average = load_unet_weights(noiseprobe.finetune(**settings, steps=3, ema=True, out=tmp_path / "ema"))
    # The integral of 5 t^4 / 3^5 over each step.
    coefficients = [1 / 243, 31 / 243, 211 / 243]
    for name, tensor in average.items():
        expected = sum(coefficient * weights[name] for coefficient, weights in zip(coefficients, iterates, strict=True))
        torch.testing.assert_close(tensor, expected, atol=1e-6, rtol=0)
    assert find_changed_weights(tmp_path / "ema", tmp_path / "3")


def test_early_stopping_saves_weights_of_lowest_validation_loss(ddpm, tmp_path, monkeypatch, isolated_home):
    losses = iter([0.5, 0.3, 0.4, 0.35, 0.1])  # at the steps 16, 23, 32, 45 and 64
    monkeypatch.setattr(early_stopping.EarlyStopping, "_compute_loss", lambda self: next(losses))
    settings = {"base": ddpm.base, "data": ddpm.members, "batch_size": 2, "ema": True, "device": "cpu"}
    directory = noiseprobe.finetune(**settings, steps=100, validation=ddpm.holdout, out=tmp_path / "stopped")

    client, run = get_latest_run(isolated_home)
    assert max(metric.step for metric in client.get_metric_history(run.info.run_id, "validation/loss")) == 45
    assert json.loads((directory / "noiseprobe.json").read_text())["best_step"] == 23
    assert not find_changed_weights(directory, noiseprobe.finetune(**settings, steps=23, out=tmp_path / "short"))


def test_early_stopping_ends_training_that_overfits(ddpm, tmp_path, monkeypatch, isolated_home):
    monkeypatch.setattr(early_stopping, "SAMPLE_COUNT", 64)
    (tmp_path / "data").mkdir()
    image_path = min(ddpm.members.glob("*.png"))
    (tmp_path / "data" / image_path.name).write_bytes(image_path.read_bytes())
    settings = {"base": ddpm.base, "steps": 1000, "learning_rate": 2e-3, "ema": True, "device": "cpu"}
    noiseprobe.finetune(**settings, data=tmp_path / "data", validation=ddpm.holdout, out=tmp_path / "model")
    client, run = get_latest_run(isolated_home)
    history = client.get_metric_history(run.info.run_id, "validation/loss")
    assert max(metric.step for metric in history) < 500


def test_finetune_rejects_validation_images_that_are_trained_on(ddpm, tmp_path):
    with pytest.raises(InputError, match=r"--validation: .* have a near-duplicate or their group in --data"):
        noiseprobe.finetune(base=ddpm.base, data=ddpm.members, validation=ddpm.members, out=tmp_path / "model")
    assert not (tmp_path / "model").exists()
