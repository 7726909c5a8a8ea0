"""The registry of defenses, and the hooks that no built-in defense uses."""

from typing import get_args

import pytest
import torch
from safetensors.torch import load_file

import noiseprobe
from noiseprobe.config.defenses import DEFENSES, DefenseInfo, DefenseName
from noiseprobe.training.checkpoints import CHECKPOINT_FILE
from noiseprobe.training.defenses.base import Defense
from noiseprobe.training.defenses.registry import create_defenses
from tests.support.training import (
    create_training_config,
    find_changed_weights,
    get_latest_run,
    interrupt_at_first_checkpoint,
)


class DecayingSgdDefense(Defense):
    """Replaces AdamW with momentum SGD, and halves the learning rate at each step according to its own counter."""

    def __init__(self, config):
        super().__init__(config)
        self.step_count = 0

    def wrap_optimizer(self, optimizer, denoiser):
        sgd = torch.optim.SGD(optimizer.param_groups[0]["params"], momentum=0.9)
        sgd.register_step_pre_hook(self.decay_learning_rate)
        return sgd

    def decay_learning_rate(self, optimizer, *_):
        optimizer.param_groups[0]["lr"] = 0.1 / 2**self.step_count
        self.step_count += 1

    def state_dict(self):
        return {"schedule.step_count": torch.tensor(self.step_count)}

    def load_state_dict(self, state):
        self.step_count = int(state["schedule.step_count"])

    def get_metrics(self, totals):
        return {"train/sgd_steps": self.step_count}


def test_defense_name_lists_the_registry_keys():
    assert get_args(DefenseName) == tuple(DEFENSES)


@pytest.mark.parametrize("name", DEFENSES)
def test_create_defenses_instantiates_each_registered_class(name):
    defenses = create_defenses(create_training_config(defense=name))
    assert [isinstance(defense, Defense) for defense in defenses] == [True] * len(DEFENSES[name].class_paths)


def test_finetune_uses_optimizer_and_state_of_registered_defense_when_resumed(
    ddpm, tmp_path, monkeypatch, isolated_home, capsys
):
    # The valid names are fixed when the settings are imported, so the toy defense replaces an existing entry.
    monkeypatch.setitem(DEFENSES, "augment", DefenseInfo((f"{__name__}:DecayingSgdDefense",), "A toy defense."))
    settings = {"base": ddpm.base, "data": ddpm.members, "defense": "augment", "steps": 4, "device": "cpu"}
    expected_directory = noiseprobe.finetune(**settings, out=tmp_path / "uninterrupted")

    interrupt_at_first_checkpoint(noiseprobe.finetune, **settings, out=tmp_path / "resumed", checkpoint_steps=2)
    checkpoint = load_file(tmp_path / "resumed" / CHECKPOINT_FILE)
    assert checkpoint["defense.0.schedule.step_count"] == 2
    assert {key for key in checkpoint if key.startswith("0.")} == {"0.weight", "0.momentum_buffer"}

    resumed_directory = noiseprobe.finetune(**settings, out=tmp_path / "resumed")
    assert "resuming from step 2" in capsys.readouterr().err
    assert get_latest_run(isolated_home)[1].data.metrics["train/sgd_steps"] == 4
    assert find_changed_weights(resumed_directory, ddpm.base)
    assert not find_changed_weights(resumed_directory, expected_directory)
