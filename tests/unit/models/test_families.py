"""Comparison of SDXL, SD3 and Flux with their stock pipelines, and attacks across families."""

import json
import shutil

import numpy as np
import pytest
import torch

import noiseprobe
from noiseprobe.config.sizes import Size
from noiseprobe.diffusion.settings import InversionConfig, SamplingConfig
from noiseprobe.models.runtime.loading import load_trainable_model
from tests.support import stock, tiny
from tests.support.loaders import PROMPTS, load_local_model, measure_difference_to_stock

FAMILY_NAMES = ["sdxl", "sd3", "flux"]
IMAGES = tiny.generate_images(2, seed=5)


@pytest.fixture
def datasets(tmp_path):
    return {
        name: tiny.write_dataset(tmp_path / name, tiny.generate_images(6, seed), tiny.generate_captions(6, seed))
        for seed, name in enumerate(("members", "holdout"), start=1)
    }


@pytest.mark.parametrize("name", FAMILY_NAMES)
@pytest.mark.parametrize(("size", "guidance"), [((16, 16), 3.5), ((24, 16), 1)])
def test_generate_matches_stock(get_family_base, name, size, guidance):
    model, pipeline = load_local_model(get_family_base(name)), stock.load_pipeline(get_family_base(name))
    assert measure_difference_to_stock(model, pipeline, size, guidance) < 1e-4


def test_sd3_without_t5_matches_stock(get_family_base, tmp_path):
    pipeline = stock.load_pipeline(get_family_base("sd3"))
    pipeline.register_modules(text_encoder_3=None, tokenizer_3=None)
    pipeline.save_pretrained(tmp_path)
    assert measure_difference_to_stock(load_local_model(tmp_path), pipeline) < 1e-4
    assert measure_difference_to_stock(load_local_model(get_family_base("sd3")), pipeline) > 1e-4


@pytest.mark.parametrize("name", FAMILY_NAMES)
def test_inversion_reconstructs_image_better_with_more_steps(get_family_base, name):
    directory = get_family_base(name)
    model, vae = load_local_model(directory), stock.load_pipeline(directory).vae
    with torch.inference_mode():
        vae_images = vae.decode(vae.encode(tiny.convert_to_tensor(IMAGES)).latent_dist.mean).sample
        expected = (vae_images / 2 + 0.5).permute(0, 2, 3, 1).clamp(0, 1)

        def measure_error(noise, steps):
            return float((model.generate(noise, PROMPTS, SamplingConfig(steps, 1, "own")) - expected).abs().mean())

        coarse_noise, fine_noise = (model.invert(IMAGES, PROMPTS, InversionConfig(steps, 1)) for steps in (5, 40))
        fine_error = measure_error(fine_noise, 40)
        assert fine_error < measure_error(coarse_noise, 5) / 2
        assert fine_error < measure_error(fine_noise.flip(0), 40) / 5


@pytest.mark.parametrize("name", FAMILY_NAMES)
def test_finetuned_lora_loads_in_diffusers_and_passes_controls(get_family_base, name, datasets, tmp_path):
    settings = {"lora_rank": 4, "steps": 30, "learning_rate": 0.01, "resolution": 16, "device": "cpu"}
    target = noiseprobe.finetune(
        base=get_family_base(name), data=datasets["members"], out=tmp_path / "lora", **settings
    )
    assert {path.name for path in target.iterdir()} == {"noiseprobe.json", "pytorch_lora_weights.safetensors"}
    pipeline, model = stock.load_pipeline(get_family_base(name)), load_local_model(target)
    assert measure_difference_to_stock(model, pipeline) > 0.01
    pipeline.load_lora_weights(target)
    assert measure_difference_to_stock(model, pipeline) < 1e-4

    steps = {"inversion_steps": 15, "sampling_steps": 15}
    result = noiseprobe.audit(target=target, **datasets, **steps, out=tmp_path / "out", device="cpu")
    assert [control.detail for control in result.controls if control.held is False] == []
    assert (result.provenance["base"]["name"], result.provenance["target"]["family"]) == (
        str(get_family_base(name)),
        name,
    )
    assert (result.provenance["target"]["terminal_snr"] == 0) == (name != "sdxl")


def test_sdxl_vae_stays_in_float32_when_precision_is_fp16(get_family_base, tmp_path):
    def amplify_first_layer(weights):
        return weights | {key: weights[key] * 1e6 for key in ("decoder.conv_in.weight", "decoder.conv_in.bias")}

    directory = tiny.copy_modified_model(get_family_base("sdxl"), tmp_path / "model", "vae", amplify_first_layer)
    noise = torch.randn(2, 4, 8, 8)
    assert not stock.load_pipeline(directory).vae.half().decode(noise.half()).sample.isfinite().any()
    with torch.inference_mode():
        fp16_images, fp32_images = (
            load_local_model(directory, precision=precision).generate(noise, PROMPTS, SamplingConfig(3, 1, "own"))
            for precision in ("fp16", "fp32")
        )
    assert (fp16_images - fp32_images).abs().mean() < 0.01


@pytest.mark.parametrize(
    ("config_file", "overrides", "message"),
    [
        ("unet/config.json", {"in_channels": 9}, "inpainting"),
        ("model_index.json", {"unet": ["my_unet", "UNet2DConditionModel"]}, "must be a .* model code is never run"),
        ("model_index.json", {"_class_name": ["pipeline", "Mine"]}, "not supported, .* model code is never run"),
    ],
    ids=["inpainting", "custom-network", "custom-pipeline"],
)
def test_load_rejects_unsupported_pipeline(get_family_base, tmp_path, config_file, overrides, message):
    path = shutil.copytree(get_family_base("sdxl"), tmp_path / "model") / config_file
    path.write_text(json.dumps(json.loads(path.read_text()) | overrides))
    with pytest.raises(noiseprobe.InputError, match=message):
        load_local_model(tmp_path / "model")


def test_audit_with_inversion_model_matches_stock(audit, read_scores, sd1, sd2):
    result = audit(sd1, inversion_model=sd2.base, attack="probe", exposure="api", scheduler="ddim")
    images, captions = tiny.generate_images(16, 1), tiny.generate_captions(16, 1)
    pipelines = stock.load_pipeline(sd2.base), stock.load_pipeline(sd1.target, "ddim")
    expected = stock.compute_probe_scores(*pipelines, images, captions, 20, 20, batch_size=16)
    assert read_scores("probe")[:16] == pytest.approx(expected, abs=2e-4)
    assert any("without the true base" in text for text in (*result.reasons, *result.notices))


@pytest.mark.parametrize(("name", "expected_family"), [("sd3", "sd3"), ("ddpm", "pixel")])
def test_audit_accepts_inversion_model_with_different_latent_shape(
    audit, read_scores, sd1, get_base, name, expected_family
):
    result = audit(sd1, inversion_model=get_base(name), attack="probe")
    assert np.isfinite(read_scores("probe")).all()
    assert result.provenance["base"]["family"] == expected_family


@pytest.mark.parametrize("name", [*FAMILY_NAMES, "sd1", "ddpm", "qwen-image", "flux2", "sana"])
def test_use_float32_matches_denoiser_converted_to_float32(get_base, name):
    model = load_local_model(get_base(name), precision="bf16")
    reference_model = load_trainable_model(model.ref, model.device_config)
    reference_model.denoiser.float()
    with torch.inference_mode():
        latents, timesteps = torch.randn(2, *model.get_noise_shape(Size(16, 16))), torch.tensor([100.0] * 2)
        text_embeddings = model.embed(PROMPTS)
        float32_embeddings = {
            key: tensor if key == "mask" else tensor.float() for key, tensor in text_embeddings.items()
        }
        expected = reference_model.forward(latents, timesteps, float32_embeddings)
        with model.use_float32():
            float32_prediction = model.predict(latents, timesteps, text_embeddings)
        bfloat16_prediction = model.predict(latents, timesteps, text_embeddings)
    assert (float32_prediction - expected).norm() < (bfloat16_prediction - expected).norm() / 5
