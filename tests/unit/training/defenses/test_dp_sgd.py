"""Fine-tunes with dp-sgd: the mechanism, the record, and resuming."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file
from scipy import stats

import noiseprobe
from noiseprobe.controls.records import check_training_record
from noiseprobe.data.pixels import hash_image
from noiseprobe.errors import DivergenceError, InputError
from noiseprobe.store import open_store
from noiseprobe.training.checkpoints import CHECKPOINT_FILE, Checkpoint
from noiseprobe.training.config import TrainingConfig
from noiseprobe.training.defenses import dp_sgd
from noiseprobe.training.defenses.dp_sgd import DpSgdDefense
from noiseprobe.training.losses import TrainingBatch
from noiseprobe.training.privacy.accounting import compute_noise_multiplier
from noiseprobe.training.privacy.randomness import draw_gaussian_noise, draw_poisson_sample, draw_private_inputs
from noiseprobe.training.training_set import compute_fingerprint
from tests.support import tiny
from tests.support.canaries import scale_privacy_noise
from tests.support.loaders import load_local_model, resolve_model_ref
from tests.support.training import find_changed_weights, get_latest_run, interrupt_at_first_checkpoint

IMAGES = tiny.generate_images(12, seed=31)
DIGESTS = [hash_image(image, "") for image in IMAGES]
PEOPLE = ["Ann", "ANN", "ann", "Ann", "Bo", "Bo", "Cy", "Cy", "Cy", "Di", "Ed", "Flo"]


@pytest.fixture
def finetune(ddpm, tmp_path, monkeypatch):
    """Return a function that trains on IMAGES into `tmp_path / name`, and returns the training record."""
    monkeypatch.setattr(dp_sgd, "compute_noise_multiplier", lambda *_: 2.5)  # The accountant takes seconds.
    data = tiny.write_dataset(tmp_path / "data", IMAGES, person=PEOPLE)
    defaults = {"base": ddpm.base, "data": data, "defense": "dp-sgd", "steps": 2, "noise_draws": 1, "device": "cpu"}

    def run_finetune(name="model", **settings):
        directory = noiseprobe.finetune(out=tmp_path / name, **defaults | {"store": tmp_path / "store"} | settings)
        return json.loads((directory / "noiseprobe.json").read_text())

    return run_finetune


@pytest.fixture
def steps(monkeypatch):
    """The batch of each step, and the gradient that the optimizer received."""
    recorded_steps, compute_gradients = [], DpSgdDefense.compute_gradients

    def compute_and_record(defense, batch):
        totals = compute_gradients(defense, batch)
        gradient = torch.cat([parameter.grad.flatten() for parameter in defense._parameters]).double().cpu()
        recorded_steps.append(SimpleNamespace(batch=batch, gradient=gradient))
        return totals

    monkeypatch.setattr(DpSgdDefense, "compute_gradients", compute_and_record)
    return recorded_steps


def check_members(directory, member_digests, holdout_digests, store):
    groups = ["member"] * len(member_digests) + ["holdout"] * len(holdout_digests)
    manifest = pa.table(
        {"group": groups, "digest": member_digests + holdout_digests, "joined_unit": range(len(groups))}
    )
    return check_training_record(resolve_model_ref(directory), manifest, open_store(str(store)))


def test_the_record_and_mlflow_have_the_claim_and_no_loss(finetune, isolated_home, monkeypatch):
    monkeypatch.setattr(dp_sgd, "compute_noise_multiplier", compute_noise_multiplier)

    record = finetune(steps=None, epochs=1, epsilon=2)

    assert (record["batch_size"], record["steps"], record["image_count"]) == (3, 4, 12)
    assert record["privacy"] == {
        "epsilon": 2,
        "delta": 1e-5,
        "unit": "image",
        "noise_multiplier": compute_noise_multiplier(2, 1e-5, 0.25, 4),
        "sample_rate": 0.25,
        "noise_draws": 1,
        "clipping_norm": 1e-3,
    }
    _, run = get_latest_run(isolated_home)
    assert run.data.metrics == {"privacy/epsilon": 2, "privacy/delta": 1e-5}
    assert run.data.params["training.privacy.epsilon"] == "2.0"


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_every_batch_gets_new_gaussian_noise_of_the_stated_scale(finetune, steps, monkeypatch, device):
    samples = iter([[], [0, 1, 2, 3, 4], [], []])  # The loop prefetches one more.
    monkeypatch.setattr(dp_sgd, "draw_poisson_sample", lambda *_: next(samples))

    privacy = finetune(steps=3, batch_size=2, device=device)["privacy"]

    noise = np.stack([step.gradient for step in steps]) * 2 / (privacy["noise_multiplier"] * privacy["clipping_norm"])
    assert [len(step.batch.pixels) for step in steps] == [0, 5, 0]
    assert noise.std(axis=1) == pytest.approx(1, abs=6 / np.sqrt(2 * noise.shape[1]))
    assert stats.kstest(noise.ravel(), "norm").pvalue > 1e-6
    assert abs(np.corrcoef(noise) - np.eye(3)).max() < 6 / np.sqrt(noise.shape[1])


def test_a_group_is_sampled_whole_and_clipped_once(finetune, steps, monkeypatch):
    samples = iter([[unit] for unit in [*range(6), 0]])
    monkeypatch.setattr(dp_sgd, "draw_poisson_sample", lambda *_: next(samples))

    with scale_privacy_noise(0):
        record = finetune(group_by="person", steps=6, batch_size=3, noise_draws=3)

    people = dict(zip(DIGESTS, map(str.lower, PEOPLE), strict=True))
    batches = [[people[hash_image(image, "")] for image in step.batch.pixels] for step in steps]
    assert sorted(batches) == [["ann"] * 4, ["bo"] * 2, ["cy"] * 3, ["di"], ["ed"], ["flo"]]
    assert [float(step.gradient.norm()) for step in steps] == pytest.approx([1e-3 / 3] * 6, rel=1e-4)
    assert (record["privacy"]["unit"], record["privacy"]["sample_rate"]) == ("group", 3 / 6)
    assert "image_count" not in record


def test_units_are_sampled_independently():
    sizes = [len(draw_poisson_sample(50, 0.2)) for _ in range(4000)]

    assert np.mean(sizes) == pytest.approx(50 * 0.2, abs=0.3)
    assert np.var(sizes) == pytest.approx(50 * 0.2 * 0.8, abs=1.2)


def test_no_random_value_follows_from_a_global_seed(sd1):
    model, batch = load_local_model(sd1.base), TrainingBatch(0, IMAGES[:2], ["a", "b"], [0, 1])

    def draw_values():
        torch.manual_seed(0)
        np.random.seed(0)
        inputs = draw_private_inputs(model, batch, [0, 1], 4)
        noised, privacy_noise = inputs.noised_latents, draw_gaussian_noise([8], torch.device("cpu"))
        return draw_poisson_sample(100, 0.5), privacy_noise, noised.noise, noised.clean, inputs.model_timesteps

    assert not any(map(np.array_equal, draw_values(), draw_values()))


def test_two_runs_with_the_same_seed_differ(finetune, tmp_path):
    first, second = finetune("first"), finetune("second")

    weights = load_file(tmp_path / "first" / "unet" / "diffusion_pytorch_model.safetensors")
    assert find_changed_weights(tmp_path / "first", tmp_path / "second") == weights.keys()
    assert first.pop("fingerprint") != second.pop("fingerprint")
    assert first == second


def test_only_the_store_can_verify_the_members(finetune, tmp_path):
    record, model, store = finetune(), tmp_path / "model", tmp_path / "store"

    unsalted = compute_fingerprint(record["base"]["digest"], DIGESTS, TrainingConfig.model_validate(record))
    assert unsalted != record["fingerprint"]
    assert check_members(model, DIGESTS, ["other"], store).is_verified
    assert not check_members(model, ["other"], DIGESTS, store).controls[0].held
    assert check_members(model, DIGESTS, ["other"], tmp_path / "empty") == ([], False)
    assert not check_members(model, [*DIGESTS, "other"], [], tmp_path / "empty").controls[0].held


def test_a_repeated_command_reuses_the_model_if_the_store_has_its_salt(finetune, tmp_path, steps):
    record = finetune()
    shutil.move(tmp_path / "model", tmp_path / "moved")

    assert finetune("moved") == record
    with pytest.raises(InputError, match="--store"):
        finetune("moved", store=tmp_path / "empty")
    assert len(steps) == 2


def test_a_resumed_run_keeps_its_claim_and_needs_only_its_checkpoint(finetune, tmp_path, steps, isolated_home):
    interrupt_at_first_checkpoint(finetune, steps=5, checkpoint_steps=2, lora_rank=2)
    with safe_open(tmp_path / "model" / CHECKPOINT_FILE, "pt") as checkpoint:
        metadata, names = checkpoint.metadata(), {key.partition(".")[2] for key in checkpoint.keys()}  # noqa: SIM118
    shutil.rmtree(tmp_path / "store")

    record = finetune(steps=5, lora_rank=2)

    assert [step.batch.step for step in steps] == [0, 1, 2, 3, 4]
    assert names == {"weight", "step", "exp_avg", "exp_avg_sq"}
    assert record["fingerprint"] == metadata["fingerprint"]
    salt = json.loads(metadata["record"])["salt"]
    assert not any(salt.encode() in path.read_bytes() for path in (tmp_path / "model").rglob("*.*"))
    assert salt not in str(get_latest_run(isolated_home)[1].data.to_dictionary())


def test_a_checkpoint_does_not_resume_with_other_groups(finetune, tmp_path):
    interrupt_at_first_checkpoint(finetune, group_by="person", checkpoint_steps=1)
    regrouped = tiny.write_dataset(tmp_path / "regrouped", IMAGES, person=PEOPLE[::-1])

    with pytest.raises(InputError, match="different data or settings"):
        finetune(group_by="person", data=regrouped)


def test_a_snapshot_is_released_only_after_its_step_is_checkpointed(finetune, monkeypatch):
    events, save = [], Checkpoint.save

    def save_and_record(checkpoint, completed_steps, *arguments):
        save(checkpoint, completed_steps, *arguments)
        events.append(("checkpoint", completed_steps))

    def record_upload(_, directory, files):
        events.append(("upload", json.loads((directory / "noiseprobe.json").read_text())["steps"]))

    monkeypatch.setattr(Checkpoint, "save", save_and_record)
    monkeypatch.setattr("noiseprobe.tracking.runs.Run.log_model", record_upload)

    finetune(steps=4, snapshots=1, ema=True, checkpoint_steps=100)

    assert events == [("checkpoint", 2), ("upload", 2), ("checkpoint", 4)]


def test_the_user_is_told_what_the_guarantee_does_not_cover(finetune, tmp_path, monkeypatch):
    messages = []
    monkeypatch.setattr(dp_sgd, "log_message", messages.append)
    monkeypatch.setattr("noiseprobe.training.defenses.early_stopping.SAMPLE_COUNT", 8)
    data = tiny.write_dataset(tmp_path / "copies", IMAGES[[0, 0, 0, 1, 2, 3, 4, 5]])

    record = finetune(data=data, validation=tiny.write_dataset(tmp_path / "validation", IMAGES[8:]))

    assert "3 images are linked by near-duplicates" in messages[1]
    assert "does not cover the --validation images" in messages[2]
    assert record["privacy"]["sample_rate"] == 2 / 8  # The copies remain separate units.


def test_divergence_is_reported(finetune):
    with pytest.raises(DivergenceError):
        finetune(learning_rate=1e30, batch_size=12)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"processes": 2}, "--processes"), ({"precision": "fp16"}, "--precision"), ({"delta": 0.1}, "below 1/12")],
)
def test_settings_that_would_void_the_guarantee_are_refused(finetune, tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        finetune(**settings)

    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_flux_lora_trains_with_bf16_weights_and_checkpointing(finetune, get_family_base, steps, monkeypatch, device):
    settings = {"precision": "bf16", "gradient_checkpointing": True, "lora_rank": 2, "prompt": "fox", "device": device}
    monkeypatch.setattr(dp_sgd, "draw_poisson_sample", lambda *_: [0])

    with scale_privacy_noise(0):
        finetune(base=get_family_base("flux"), **settings)

    assert [float(step.gradient.norm()) for step in steps] == pytest.approx([1e-3 / 3] * 2, rel=1e-4)
