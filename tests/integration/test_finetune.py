"""Fine-tuning from the command line, and in a process that is killed."""

import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import torch

import noiseprobe
from tests.support import stock
from tests.support.training import find_changed_weights, get_latest_run


def test_finetune_saves_lora_as_adapter_and_merged_pipeline(cli, sd1, tmp_path, isolated_home):
    output_directory = tmp_path / "lora"
    result = cli(
        "finetune", base=sd1.base, data=sd1.members, out=output_directory, lora_rank=2, steps=10, learning_rate=0.01
    )
    assert result.exit_code == 0
    assert {name.rsplit(".attn", 1)[1][2:] for name in find_changed_weights(output_directory, sd1.base)} == {
        f"{projection}.weight" for projection in ("to_q", "to_k", "to_v", "to_out.0")
    }
    noise, adapter_pipeline = torch.randn(1, 4, 8, 8), stock.load_pipeline(sd1.base)
    adapter_pipeline.load_lora_weights(output_directory)
    base_images, merged_images, adapter_images = (
        pipeline("red fox", latents=noise, num_inference_steps=5, output_type="np").images
        for pipeline in (stock.load_pipeline(sd1.base), stock.load_pipeline(output_directory), adapter_pipeline)
    )
    assert np.abs(merged_images - adapter_images).max() < 1e-4 < 1e-2 < np.abs(merged_images - base_images).max()

    client, run = get_latest_run(isolated_home)
    assert (run.data.params["training.lora_rank"], run.info.status) == ("2", "FINISHED")
    assert [point.step for point in client.get_metric_history(run.info.run_id, "train/loss")] == list(range(1, 11))


def test_finetune_saves_no_model_when_loss_diverges(cli, ddpm, tmp_path):
    result = cli("finetune", base=ddpm.base, data=ddpm.members, out=tmp_path / "model", steps=5, learning_rate=1e30)
    assert (result.exit_code, "the loss became NaN" in result.output) == (1, True)
    assert not (tmp_path / "model" / "model_index.json").exists()


@pytest.mark.parametrize(
    ("stop_signal", "expected_status", "overrides"),
    [(signal.SIGKILL, -9, {}), (signal.SIGTERM, 143, {"lora_rank": 2, "defense": "augment"})],
    ids=["sigkill-full", "sigterm-lora-augment"],
)
def test_finetune_resumes_to_identical_weights_when_killed(
    sd1, tmp_path, capsys, stop_signal, expected_status, overrides
):
    settings = {"base": str(sd1.base), "data": str(sd1.members), "steps": 60, "checkpoint_steps": 7, "device": "cpu"}
    settings |= overrides
    resumed_directory = tmp_path / "resumed"
    script = f"import noiseprobe; noiseprobe.finetune(out={str(resumed_directory)!r}, **{settings!r})"
    with subprocess.Popen([sys.executable, "-c", script]) as process:
        while not (resumed_directory / "checkpoint.safetensors").exists() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(stop_signal)
    assert process.returncode == expected_status

    with pytest.raises(noiseprobe.InputError, match="different data or settings"):
        noiseprobe.finetune(out=resumed_directory, **settings, seed=1)
    noiseprobe.finetune(out=resumed_directory, **settings)
    assert "resuming from step" in capsys.readouterr().err
    expected_directory = noiseprobe.finetune(out=tmp_path / "uninterrupted", **settings)
    assert not find_changed_weights(resumed_directory, expected_directory)
    assert {path.name for path in resumed_directory.iterdir()} == {path.name for path in expected_directory.iterdir()}
