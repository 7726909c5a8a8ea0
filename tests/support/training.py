"""Helpers that configure, interrupt and inspect fine-tunes."""

import pytest
import torch
from mlflow import MlflowClient
from safetensors.torch import load_file

from noiseprobe.config.sizes import Size
from noiseprobe.data.preprocessing import ImagePreprocessor
from noiseprobe.training.checkpoints import Checkpoint
from noiseprobe.training.config import TrainingConfig

PREPROCESSOR = ImagePreprocessor((Size(16, 16),))


def create_training_config(**overrides):
    defaults = {
        "resolution": 16,
        "steps": 6,
        "batch_size": 4,
        "processes": 1,
        "learning_rate": 1e-5,
        "lora_rank": None,
        "defense": "none",
        "ss_threshold": None,
        "seed": 0,
    }
    return TrainingConfig(**defaults | overrides)


def interrupt_at_first_checkpoint(finetune, *arguments, **settings):
    """Call `finetune` with these arguments, and abort it as soon as it has saved a checkpoint."""

    def save_and_raise(self, *save_arguments, save=Checkpoint.save):
        save(self, *save_arguments)
        raise TimeoutError

    with pytest.MonkeyPatch.context() as patch, pytest.raises(TimeoutError):
        patch.setattr(Checkpoint, "save", save_and_raise)
        finetune(*arguments, **settings)


def load_unet_weights(model_directory):
    return load_file(model_directory / "unet" / "diffusion_pytorch_model.safetensors")


def find_changed_weights(model_directory, reference_directory):
    """Return the names of the UNet tensors that are not bit-identical in the two models."""
    weights, reference_weights = load_unet_weights(model_directory), load_unet_weights(reference_directory)
    return {name for name, tensor in weights.items() if not torch.equal(tensor, reference_weights[name])}


def get_latest_run(isolated_home):
    """Return a client of the default MLflow database, and its most recent run."""
    client = MlflowClient(f"sqlite:///{isolated_home}/data/noiseprobe/mlflow.db")
    return client, client.search_runs([client.get_experiment_by_name("noiseprobe").experiment_id], max_results=1)[0]
