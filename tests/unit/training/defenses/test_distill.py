"""Distillation: what each teacher sees, what the student learns from, and resumption."""

import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

import noiseprobe
from noiseprobe.errors import InputError
from noiseprobe.training import gradients
from noiseprobe.training.checkpoints import Checkpoint
from noiseprobe.training.defenses.distill import DistillDefense
from tests.support import stock, tiny
from tests.support.training import find_changed_weights

SETTINGS = {"steps": 4, "batch_size": 8, "learning_rate": 1e-3, "device": "cpu"}


@pytest.fixture
def forward_calls(monkeypatch):
    """The inputs of every training forward pass, as one list for each stage."""
    stages = [[]]

    def record_inputs(model, inputs, run_forward_pass=gradients.run_forward_pass, **options):
        stages[-1].append(inputs)
        return run_forward_pass(model, inputs, **options)

    def start_stage(self, after_stage=DistillDefense.after_stage):
        stages[-1] = (stages[-1], {name: value.clone() for name, value in self._model.denoiser.state_dict().items()})
        stages.append([])
        after_stage(self)

    monkeypatch.setattr(gradients, "run_forward_pass", record_inputs)
    monkeypatch.setattr(DistillDefense, "after_stage", start_stage)
    return stages


@pytest.mark.parametrize("defense", ["distill", "distill-samples"])
def test_student_target_is_prediction_of_teacher_that_never_saw_the_image(sd1, tmp_path, forward_calls, defense):
    noiseprobe.finetune(base=sd1.base, data=sd1.members, out=tmp_path / "model", defense=defense, **SETTINGS)
    *teachers, student_calls = forward_calls
    seen_indices = [{index for inputs in calls for index in inputs.entry_indices} for calls, _ in teachers]
    assert len(teachers) == 2
    assert not seen_indices[0] & seen_indices[1]

    real_latents = {
        index: latents
        for calls, _ in teachers
        for inputs in calls
        for index, latents in zip(inputs.entry_indices, inputs.noised_latents.clean, strict=True)
    }
    unet, inputs = stock.load_pipeline(sd1.base).unet, student_calls[-1]
    for (_, weights), indices in zip(teachers, seen_indices, strict=True):
        unet.load_state_dict(weights)
        with torch.no_grad():
            expected = unet(inputs.noised_latents.latents, inputs.model_timesteps, inputs.text_embeddings["tokens"])
        is_equal = (expected.sample - inputs.target).flatten(1).abs().amax(dim=1) < 1e-4
        assert is_equal.tolist() == [index not in indices for index in inputs.entry_indices]
    expected_latents = torch.stack([real_latents[index] for index in inputs.entry_indices])
    correlation = torch.corrcoef(torch.stack([expected_latents.flatten(), inputs.noised_latents.clean.flatten()]))[0, 1]
    assert (correlation > 0.7) == (defense == "distill")


def test_folds_keep_groups_and_near_duplicates_together(ddpm, tmp_path, monkeypatch):
    images, data_directory = tiny.generate_images(12, 7), tmp_path / "data"
    for index, pixels in enumerate(images):
        (data_directory / f"person{index // 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(data_directory / f"person{index // 2}" / f"{index}.png")
    for source, destination in ((0, 1), (2, 3)):  # links person0 to person1, and person2 to person3
        brighter = np.clip(images[2 * source].astype(int) + 2, 0, 255).astype(np.uint8)
        Image.fromarray(brighter).save(data_directory / f"person{destination}" / "copy.png")
    training_sets = []

    def record_folds(self, context, load_data=DistillDefense.load_data):
        load_data(self, context)
        for fold in range(4):
            training_sets.append([context.entries[index].unit for index in np.flatnonzero(self.folds != fold)])

    monkeypatch.setattr(DistillDefense, "load_data", record_folds)
    settings = {"defense": "distill", "teachers": 4, "group_by": "folder", "steps": 1, "device": "cpu"}
    noiseprobe.finetune(base=ddpm.base, data=data_directory, out=tmp_path / "model", **settings)
    people = {f"person{index}" for index in range(6)}
    excluded_people = sorted(sorted(people - set(names)) for names in training_sets)
    assert excluded_people == [["person0", "person1"], ["person2", "person3"], ["person4"], ["person5"]]

    with pytest.raises(InputError, match=r"5 teachers need at least 5 independent images, but .* leave 4"):
        noiseprobe.finetune(base=ddpm.base, data=data_directory, out=tmp_path / "other", **settings | {"teachers": 5})


@pytest.mark.parametrize(("defense", "lora_rank"), [("distill", None), ("distill-samples", 2)])
def test_finetune_equals_uninterrupted_run_when_resumed_in_each_stage(sd1, tmp_path, monkeypatch, defense, lora_rank):
    settings = {"base": sd1.base, "data": sd1.members, "defense": defense, "lora_rank": lora_rank, **SETTINGS}
    settings |= {"ema": True, "validation": sd1.holdout, "checkpoint_steps": 1}
    monkeypatch.setattr("noiseprobe.training.defenses.early_stopping.SAMPLE_COUNT", 16)
    directories = []

    def save_and_copy(self, completed_steps, *arguments, save=Checkpoint.save):
        save(self, completed_steps, *arguments)
        if completed_steps == 2 - self.stage_index % 2:  # the end of a teacher, then the middle of the others
            directories.append(shutil.copytree(self.path.parent, tmp_path / f"stage{self.stage_index}"))

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "save", save_and_copy)
        expected_directory = noiseprobe.finetune(**settings, out=tmp_path / "uninterrupted")
    assert len(directories) == 3
    assert find_changed_weights(expected_directory, sd1.base)
    assert json.loads((expected_directory / "noiseprobe.json").read_text())["teachers"] == 2
    for directory in directories:
        assert not find_changed_weights(noiseprobe.finetune(**settings, out=directory), expected_directory)
