"""Attacks, studies, model families and training on a CUDA device: agreement with the CPU, and memory use."""

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from diffusers import UNet2DModel
from safetensors.torch import load_file

import noiseprobe
from noiseprobe.diffusion.settings import InversionConfig, SamplingConfig
from tests.golden.inputs import write_inputs, write_network, write_pixel_model
from tests.support import sd14, stock, tiny
from tests.support.loaders import PROMPTS, load_local_model, reconstruct_images

pytestmark = pytest.mark.gpu

USABLE_BYTES_24GB = 22 * 2**30  # the CUDA context uses the rest


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inputs")
    write_inputs(directory)
    return directory


@pytest.fixture
def settings(input_directory):
    inputs = {name: input_directory / name for name in ("base", "target", "members", "holdout")}
    return inputs | {"resolution": 16, "trainer": "diffusers-text-to-image", "inversion_steps": 3, "sampling_steps": 2}


def compute_relative_error(actual, expected):
    return float((actual.cpu() - expected).norm() / expected.norm())


def test_float32_on_cuda_matches_cpu(tmp_path):
    """The UNet has 64 channels, so that cuDNN has tensor-core kernels. TF32 rounds each operand by up to 5e-4."""
    write_pixel_model(tmp_path)
    config = {"sample_size": 32, "in_channels": 3, "out_channels": 3, "block_out_channels": [64]}
    config |= {"down_block_types": ["DownBlock2D"], "up_block_types": ["UpBlock2D"]}
    write_network(tmp_path / "unet", UNet2DModel, config)
    latents, timestep, outputs = torch.randn(8, 3, 32, 32), torch.tensor(10), []
    for device in ("cuda", "cpu"):
        model = load_local_model(tmp_path, device=device, precision="fp32")
        outputs.append(model.predict(latents.to(device), timestep.to(device), {}))
    assert compute_relative_error(*outputs) < 5e-5


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_all_attacks_on_cuda_match_cpu(input_directory, settings, tmp_path, precision):
    settings |= {name: input_directory / name for name in ("aux", "extractor")}
    settings |= {"preset": "thorough", "shadow": {"steps": 1, "learning_rate": 1e-12}}
    settings |= {"reference": {"epochs": 1, "learning_rate": 1e-3}}  # half precision rounds a tiny update away
    result = noiseprobe.audit(**settings, device="cuda", precision=precision, out=tmp_path / "cuda")
    noiseprobe.audit(**settings, device="cpu", out=tmp_path / "cpu")
    assert (result.provenance["device"], len(result.attacks)) == (torch.cuda.get_device_name(), 14)
    for attack in result.attacks:
        paths = [tmp_path / name / "scores.parquet" for name in ("cuda", "cpu")]
        scores = [pq.read_table(path, filters=[("attack", "=", attack)])["score"].to_numpy() for path in paths]
        min_correlation = 0.9 if attack in ("na-p", "feature-c", "feature-d") else 0.99  # fitting amplifies rounding
        assert np.corrcoef(scores)[0, 1] > min_correlation, attack


@pytest.mark.parametrize(("kind", "column"), [("tokens", "members' highest SS"), ("attention", "random cosine")])
def test_study_on_cuda_matches_cpu(settings, tmp_path, kind, column):
    studies = (noiseprobe.study(kind, **settings, device=device, out=tmp_path / device) for device in ("cuda", "cpu"))
    actual, expected = (study.rows[-1].cells[column].value for study in studies)
    assert actual == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize(("name", "precision"), [("sdxl", "fp16"), ("sd3", "bf16"), ("flux", "bf16")])
def test_family_on_cuda_matches_cpu(get_family_base, name, precision):
    models, images = [load_local_model(get_family_base(name), device=device) for device in ("cuda", "cpu")], []
    for model in models:
        with torch.inference_mode():
            noise = model.invert(tiny.generate_images(2, seed=5), PROMPTS, InversionConfig(6, 1.0))
            images.append(model.generate(noise, PROMPTS, SamplingConfig(5, 3.5, "own")))
    assert models[0].device_config.precision == precision
    assert compute_relative_error(*images) < 0.05


@pytest.mark.parametrize(
    "training_settings",
    [{"lora_rank": 2}, {"precision": "fp16"}, {"defense": "ss-e+augment", "ss_criterion": "token", "ss_threshold": 99}],
    ids=["lora", "fp16", "ss-e"],
)
def test_finetune_on_cuda_updates_weights(settings, tmp_path, training_settings):
    base = settings["base"]
    model = noiseprobe.finetune(
        base=base, data=settings["members"], out=tmp_path, steps=20, device="cuda", **training_settings
    )
    base_weights, trained_weights = (
        load_file(path / "unet/diffusion_pytorch_model.safetensors") for path in (base, model)
    )
    assert all(weight.isfinite().all() for weight in trained_weights.values())
    assert any(not torch.equal(base_weights[name], trained_weights[name]) for name in base_weights)


@pytest.mark.parametrize("scheduler", stock.SCHEDULER_CLASSES)
def test_fp16_on_cuda_matches_cpu_and_never_synchronizes(sd1, scheduler):
    model = load_local_model(sd1.base, device="cuda")
    assert model.denoiser.dtype == torch.float16
    assert model.denoiser.conv_in.weight.is_contiguous(memory_format=torch.channels_last)
    expected = reconstruct_images(load_local_model(sd1.base), scheduler)
    assert (reconstruct_images(model, scheduler).cpu() - expected).abs().mean() < 0.01
    noise = torch.randn(3, 4, 8, 8, device="cuda")
    torch.cuda.set_sync_debug_mode("error")
    try:
        with torch.inference_mode():
            # `reconstruct_images` has cached the embeddings of these prompts.
            model.generate(noise, ["red fox", "snow", "red fox"], SamplingConfig(5, 3.5, scheduler))
    finally:
        torch.cuda.set_sync_debug_mode("default")


def test_audit_on_cuda_detects_leakage_as_on_cpu(audit, sd1, tmp_path):
    target = noiseprobe.finetune(
        base=sd1.base, data=sd1.members, out=tmp_path / "target", steps=400, learning_rate=2e-3
    )
    cpu_result, cuda_result = (audit(sd1, target=target, device=device) for device in ("cpu", "cuda"))
    assert (cuda_result.verdict, cuda_result.provenance["precision"]) == ("fail", "fp16")
    for name, attack in cpu_result.attacks.items():
        assert cuda_result.attacks[name].auc == pytest.approx(attack.auc, abs=0.02)


def test_copies_and_replicas_on_cuda_match_cpu(input_directory, sd1, tmp_path):
    target = noiseprobe.finetune(
        base=sd1.base, data=sd1.members, out=tmp_path / "target", lora_rank=2, epochs=10, learning_rate=1e-3
    )
    settings = {"base": sd1.base, "target": target, "members": sd1.members, "attack": "loss-ratio"}
    settings |= {"extractor": input_directory / "extractor", "reference_models": 0}
    results = [noiseprobe.audit(**settings, device=device, out=tmp_path / device) for device in ("cuda", "cpu")]
    assert [result.replicas.count for result in results] == [4, 4]
    assert results[0].attacks["loss-ratio"].auc == pytest.approx(results[1].attacks["loss-ratio"].auc, abs=0.1)
    tables = [pq.read_table(tmp_path / device / "copies.parquet") for device in ("cuda", "cpu")]
    differences = np.abs(np.subtract(tables[0]["distance"], tables[1]["distance"]))
    assert np.quantile(differences, 0.9) < 0.05  # rounding can change which samples are aligned


@pytest.fixture
def memory_limit_24gb():
    total_bytes = torch.cuda.get_device_properties(0).total_memory
    if total_bytes < USABLE_BYTES_24GB:
        pytest.skip("needs a GPU with 24 GB")
    torch.cuda.set_per_process_memory_fraction(USABLE_BYTES_24GB / total_bytes)
    yield
    torch.cuda.set_per_process_memory_fraction(1.0)


def test_paper_preset_on_sd14_at_512px_fits_in_24gb(memory_limit_24gb, tmp_path):
    inputs = sd14.write_inputs(tmp_path, 64)
    settings = {"base": inputs["base"], "data": inputs["members"], "steps": 3, "batch_size": 1, "defense": "augment"}
    inputs["target"] = noiseprobe.finetune(**settings, out=tmp_path / "trained")
    # Peak memory does not depend on the number of steps.
    result = noiseprobe.audit(**inputs, preset="paper", inversion_steps=3, sampling_steps=3, out=tmp_path / "out")
    assert next(control.held for control in result.controls if control.name == "complete")
    assert result.provenance["settings"]["resolution"] == 512
    assert result.provenance["device"] == torch.cuda.get_device_name()
