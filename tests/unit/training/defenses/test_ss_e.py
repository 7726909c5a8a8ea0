"""The SS-e defense: its loss mask and the calibration of its threshold."""

import json

import pytest
import torch

import noiseprobe
from noiseprobe.data.pixels import hash_image, open_image
from noiseprobe.training.config import TrainingConfig
from noiseprobe.training.defenses import ss_e
from noiseprobe.training.gradients import compute_sample_losses
from noiseprobe.training.losses import TrainingBatch
from noiseprobe.utils.hashing import hash_values
from tests.support import stock, tiny
from tests.support.loaders import load_dataset, load_local_model
from tests.support.training import (
    PREPROCESSOR,
    create_training_config,
    find_changed_weights,
    get_latest_run,
    interrupt_at_first_checkpoint,
    load_unet_weights,
)

SCALED_PAPER_THRESHOLD = 0.5  # This is the paper's 4, scaled to latents of 4 x 8 x 8.


@pytest.fixture
def finetune(sd1, tmp_path, monkeypatch):
    """Return a function that fine-tunes with SS-e into `tmp_path / name` and returns the training record."""
    monkeypatch.setattr(ss_e, "CALIBRATION_SAMPLE_COUNT", 64)

    def run_finetune(name, **settings):
        defaults = {"base": sd1.base, "data": sd1.members, "defense": "ss-e", "steps": 2, "device": "cpu"}
        output_directory = noiseprobe.finetune(**defaults | settings, out=tmp_path / name)
        return json.loads((output_directory / "noiseprobe.json").read_text())

    return run_finetune


@pytest.mark.parametrize("criterion", ["gap", "token"])
def test_loss_mask_drops_exactly_the_samples_above_threshold(sd1, criterion):
    model, denoiser_inputs = load_local_model(sd1.target), []
    model.denoiser.register_forward_hook(lambda _, inputs, __: denoiser_inputs.append(inputs))
    images, captions = tiny.generate_images(16, 1), tiny.generate_captions(16, 1)
    batch = TrainingBatch(0, images, captions, range(16))
    compute_sample_losses(model, [], batch, seed=0)

    pipeline, (latents, timesteps, _) = stock.load_pipeline(sd1.target), denoiser_inputs[0]
    embeddings = [tensor.detach().requires_grad_() for tensor in pipeline.encode_prompt(captions, "cpu", 1, True)]
    conditional_output, unconditional_output = (
        pipeline.unet(latents, timesteps, tensor).sample for tensor in embeddings
    )
    gaps = (conditional_output - unconditional_output).square().sum((1, 2, 3)).sqrt()
    gaps.sum().backward()
    scores = gaps.detach() if criterion == "gap" else embeddings[0].grad.norm(dim=2).max(dim=1).values
    threshold = float(scores.sort().values[9:11].mean())

    defense = ss_e.SsEDefense(create_training_config(defense="ss-e", ss_threshold=threshold, ss_criterion=criterion))
    _, mask = compute_sample_losses(model, [defense], batch, seed=0)
    assert mask.tolist() == (scores < threshold).tolist()


def test_token_criterion_matches_undefended_training_when_no_sample_is_dropped(finetune, tmp_path, isolated_home):
    finetune("defended", ss_criterion="token", ss_threshold=1e9)
    assert get_latest_run(isolated_home)[1].data.params["training.ss_criterion"] == "token"
    finetune("undefended", defense="none")
    weights, expected_weights = (load_unet_weights(tmp_path / name) for name in ("defended", "undefended"))
    assert all(torch.allclose(tensor, expected_weights[name]) for name, tensor in weights.items())


def test_finetune_makes_no_update_when_every_sample_is_dropped(finetune, sd1, tmp_path, isolated_home):
    finetune("model", steps=3, ss_threshold=1e-9)
    assert not find_changed_weights(tmp_path / "model", sd1.base)
    assert get_latest_run(isolated_home)[1].data.metrics == {"train/dropped_share": 1}


def test_finetune_rejects_unconditional_base(finetune, ddpm):
    with pytest.raises(noiseprobe.InputError, match="takes no captions"):
        finetune("model", base=ddpm.base, data=ddpm.members)


@pytest.mark.parametrize("criterion", ["gap", "token"])
def test_calibrate_records_threshold_that_drops_about_a_quarter(finetune, sd1, isolated_home, criterion):
    record = finetune("model", ss_criterion=criterion, steps=1, batch_size=128)
    run = get_latest_run(isolated_home)[1]
    assert run.data.metrics["train/dropped_share"] == pytest.approx(0.25, abs=0.15)
    assert (run.data.params["training.ss_threshold"], record["ss_quantile"]) == (str(record["ss_threshold"]), 0.75)
    digests = sorted(
        hash_image(PREPROCESSOR(open_image(entry)), entry.caption) for entry in load_dataset(sd1.members).entries
    )
    assert record["fingerprint"] == hash_values(
        record["base"]["digest"], digests, TrainingConfig.model_validate(record).get_fingerprint_fields()
    )


def test_calibrate_reuses_threshold_when_run_is_resumed_or_finished(finetune, tmp_path, monkeypatch, capsys):
    expected_record = finetune("uninterrupted")
    interrupt_at_first_checkpoint(finetune, "resumed", checkpoint_steps=1)
    monkeypatch.setattr(ss_e, "CALIBRATION_QUANTILE", 0.1)  # A second calibration would give another threshold.
    assert finetune("resumed") == finetune("resumed") == expected_record
    assert "resuming from step 1" in capsys.readouterr().err
    assert not find_changed_weights(tmp_path / "resumed", tmp_path / "uninterrupted")


def test_calibrate_assumes_paper_threshold_when_stored_run_has_no_calibration(finetune, capsys):
    """An explicit threshold writes the same files as version 0.1.0, whose default was the paper's threshold."""
    interrupt_at_first_checkpoint(finetune, "paper", checkpoint_steps=1, ss_threshold=SCALED_PAPER_THRESHOLD)
    record = finetune("paper")
    assert "resuming from step 1" in capsys.readouterr().err
    assert (record["ss_threshold"], "ss_quantile" in record) == (SCALED_PAPER_THRESHOLD, False)
    assert finetune("paper") == record
    assert finetune("explicit", ss_threshold=0.3)["ss_threshold"] == 0.3
    with pytest.raises(noiseprobe.InputError, match="does not contain this fine-tune"):
        finetune("explicit")


def test_calibrate_uses_paper_threshold_when_captions_are_empty(finetune, isolated_home):
    assert finetune("model", prompt="")["ss_threshold"] == SCALED_PAPER_THRESHOLD
    assert get_latest_run(isolated_home)[1].data.metrics["train/dropped_share"] == 0
