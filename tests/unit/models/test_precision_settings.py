"""Process-wide precision settings."""

import pytest
import torch

import noiseprobe
from tests.golden.inputs import write_images, write_pixel_model
from tests.support.loaders import load_local_model


@pytest.fixture
def pixel_model(tmp_path):
    write_pixel_model(tmp_path / "base")
    return tmp_path / "base"


def test_float32_denoiser_runs_without_tf32_and_restores_setting(pixel_model):
    model, tf32_flags = load_local_model(pixel_model), []
    model.denoiser.register_forward_hook(lambda *_: tf32_flags.append(torch.backends.cudnn.allow_tf32))
    model.predict(torch.zeros(1, 3, 16, 16), torch.tensor(500), {})
    assert (tf32_flags, torch.backends.cudnn.allow_tf32) == ([False], True)


def test_one_process_can_finetune_in_two_precisions(pixel_model, tmp_path):
    write_images(tmp_path / "data", 2)
    settings = {"base": pixel_model, "data": tmp_path / "data", "steps": 2, "device": "cpu"}
    models = [noiseprobe.finetune(**settings, precision=name, out=tmp_path / name) for name in ("bf16", "fp32")]
    assert len({(model / "unet/diffusion_pytorch_model.safetensors").read_bytes() for model in models}) == 2
