"""The `inspect` command."""

import json
import shutil

import diffusers
import pytest
import torch

import noiseprobe
from tests.support import tiny


def test_inspect_describes_inputs_without_loading_weights(cli, sd2, monkeypatch):
    monkeypatch.delattr("noiseprobe.models.runtime.networks.load_networks")
    invocation = cli("inspect", target=sd2.target, members=sd2.members, holdout=sd2.holdout)
    assert invocation.exit_code == 0
    for expected_text in (
        "16 images, layout imagefolder",
        "16 captions, from the column 'text'",
        f"{sd2.base}: diffusers pipeline",
        "stable-diffusion, prediction type v_prediction",
        "too small to pass",
        "No problems found",
    ):
        assert expected_text in invocation.output


def test_inspect_json_reports_all_problems(cli, sd1, tmp_path):
    holdout = tiny.write_dataset(tmp_path / "holdout", [tiny.generate_images(16, 1)[0], *tiny.generate_images(2, 9)])
    (holdout / "000.txt").write_text("a copy of a member")
    (holdout / "001.txt").write_text("damaged")
    (holdout / "001.png").write_bytes(b"no image")
    (holdout / "notes.pdf").touch()
    invocation = cli("inspect", "--json", **vars(sd1) | {"holdout": holdout, "target": tmp_path / "typo"})
    inspection = json.loads(invocation.stdout)
    assert invocation.exit_code == 2
    assert (inspection["members"]["count"], inspection["members"]["captioned"], inspection["holdout"]["captioned"]) == (
        16,
        16,
        2,
    )
    assert inspection["holdout"]["skipped"] == [{"file": "notes.pdf", "reason": "neither an image nor a caption"}]
    causes = ["no such model directory", "002.txt is missing", "001.png: cannot be read", "near-duplicate"]
    assert all(cause in problem for cause, problem in zip(causes, inspection["problems"], strict=True))


def test_denoiser_call_estimate_matches_audit(audit, sd1, tmp_path):
    settings = {"inversion_steps": 5, "sampling_steps": 4, "scheduler": "ddim", "preset": "thorough"}
    settings |= {"reference_models": 0}  # test_second_stage.py covers the second stage
    calls = []

    def record_call(module, inputs, _):
        if isinstance(module, diffusers.UNet2DConditionModel):
            calls.append(len(inputs[0]))

    with torch.nn.modules.module.register_module_forward_hook(record_call):
        audit(sd1, **settings, store=tmp_path / "store")
    inspection = noiseprobe.inspect(**vars(sd1), **settings)
    estimates = inspection.denoiser_calls, inspection.extraction_calls, inspection.utility_calls
    assert sum(calls) == sum(sum(call_counts.values()) for call_counts in estimates)


@pytest.mark.parametrize(("group_by", "is_large_enough"), [(None, True), ("person", False)])
def test_inspect_reports_whether_sample_can_pass(tmp_path, group_by, is_large_enough):
    sets = {
        name: tiny.write_dataset(
            tmp_path / name, tiny.generate_images(300, seed), person=[name + str(index % 20) for index in range(300)]
        )
        for seed, name in enumerate(("members", "holdout"))
    }
    inspection = noiseprobe.inspect(**sets, group_by=group_by)
    assert (inspection.large_enough_to_pass, inspection.members.independent) == (
        is_large_enough,
        300 if is_large_enough else 20,
    )


def test_inspect_detects_corrupt_weights(sd1, tmp_path):
    weights = shutil.copytree(sd1.target, tmp_path / "target") / "unet" / "diffusion_pytorch_model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    (problem,) = noiseprobe.inspect(**vars(sd1) | {"target": tmp_path / "target"}).problems
    assert problem.startswith(f"{weights}: cannot be loaded")
