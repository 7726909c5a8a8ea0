"""Loading of diffusers pipelines, and the efficiency properties of the sampling loop."""

import json
import shutil

import numpy as np
import pytest
import torch
from diffusers import DDPMPipeline, DDPMScheduler
from PIL import Image

from noiseprobe.diffusion.settings import InversionConfig, SamplingConfig
from noiseprobe.models.runtime.device import DeviceConfig
from tests.support import stock, tiny
from tests.support.loaders import load_local_model, reconstruct_images, resolve_model_ref


def test_model_batches_guidance_and_encodes_each_prompt_once(sd1):
    model, batch_sizes, prompt_counts = load_local_model(sd1.base), [], []
    text_encoder = model.frozen_parts["text_encoder"]
    model.denoiser.register_forward_hook(lambda _module, inputs, _output: batch_sizes.append(len(inputs[0])))
    text_encoder.register_forward_hook(lambda _module, inputs, _output: prompt_counts.append(len(inputs[0])))
    reconstruct_images(model)
    assert batch_sizes == [3] * 6 + [6] * 5
    assert sum(prompt_counts) == 3  # two distinct captions and the empty prompt


@pytest.mark.parametrize("scheduler", stock.SCHEDULER_CLASSES)
def test_sampling_loop_never_reads_from_device(sd1, scheduler):
    """Tensors on the meta device have no values, so any operation that would synchronize a GPU raises an error."""
    model = load_local_model(sd1.base)
    tokens = {prompt: model.embed([prompt])["tokens"].to("meta") for prompt in ("", "red fox", "snow")}
    model.embed = lambda prompts: {"tokens": torch.cat([tokens[prompt] for prompt in prompts])}
    model.device_config = DeviceConfig(torch.device("meta"), "fp32")
    model.denoiser.to("meta")
    model.vae.to("meta")
    images = reconstruct_images(model, scheduler)
    assert (images.device.type, images.shape) == ("meta", (3, 16, 16, 3))


def test_load_accepts_layout_of_published_stable_diffusion(sd1, tmp_path):
    """It has legacy VAE attention names, a key prefix and position ids in CLIP, vocab.json, and a safety checker."""

    def convert_to_legacy_vae(weights):
        for name, legacy_name in {"to_q": "query", "to_k": "key", "to_v": "value", "to_out.0": "proj_attn"}.items():
            weights = {key.replace(name, legacy_name): value for key, value in weights.items()}
        return weights

    def convert_to_legacy_clip(weights):
        weights = {f"text_model.{key.removeprefix('text_model.')}": value for key, value in weights.items()}
        return weights | {"text_model.embeddings.position_ids": torch.arange(24)[None]}

    directory = tiny.copy_modified_model(sd1.base, tmp_path / "legacy-vae", "vae", convert_to_legacy_vae)
    directory = tiny.copy_modified_model(directory, tmp_path / "legacy", "text_encoder", convert_to_legacy_clip)
    (directory / "tokenizer" / "tokenizer.json").unlink()
    (directory / "tokenizer" / "vocab.json").write_text(json.dumps(tiny.create_vocabulary()))
    (directory / "tokenizer" / "merges.txt").write_text("#version: 0.2\n")
    index = json.loads((directory / "model_index.json").read_text())
    index["safety_checker"] = ["stable_diffusion", "StableDiffusionSafetyChecker"]
    (directory / "model_index.json").write_text(json.dumps(index))
    assert torch.equal(reconstruct_images(load_local_model(directory)), reconstruct_images(load_local_model(sd1.base)))


@pytest.mark.parametrize("save_options", [{"variant": "fp16"}, {"max_shard_size": "100KB"}], ids=["fp16", "sharded"])
def test_load_finds_variant_and_sharded_weight_files(sd1, tmp_path, save_options):
    stock.load_pipeline(sd1.base).save_pretrained(tmp_path, **save_options)
    assert not (tmp_path / "unet" / "diffusion_pytorch_model.safetensors").exists()
    assert torch.equal(reconstruct_images(load_local_model(tmp_path)), reconstruct_images(load_local_model(sd1.base)))


def test_digest_depends_on_content_but_not_location(sd1, tmp_path):
    directory = shutil.copytree(sd1.base, tmp_path / "copy")
    (directory / "README.md").write_text("notes")
    assert resolve_model_ref(directory).digest == resolve_model_ref(sd1.base).digest
    (directory / "tokenizer" / "tokenizer_config.json").write_text("{}")
    assert resolve_model_ref(directory).digest != resolve_model_ref(sd1.base).digest


def test_audit_of_grayscale_model_matches_stock(audit, read_scores, ddpm, tmp_path):
    directory = tmp_path / "grayscale"
    DDPMPipeline(tiny.create_pixel_unet(channels=1), DDPMScheduler()).save_pretrained(directory)
    audit(ddpm, base=directory, target=directory, attack="probe", inversion_steps=3, sampling_steps=3)
    image = np.asarray(Image.fromarray(tiny.generate_images(24, seed=1)[0]).convert("L"))
    pipeline = stock.load_pipeline(directory)
    (generated_image,) = stock.generate_from_noise(
        pipeline, stock.invert_images(pipeline, [image[..., None]], [""], 3), [""], 3, 1
    )
    expected = -np.sqrt(np.mean((np.asarray(generated_image) / 255 - image / 255) ** 2))
    assert read_scores("probe")[0] == pytest.approx(expected, abs=1e-4)


def test_cifar_model_from_hub_matches_stock():
    model, images = load_local_model("google/ddpm-cifar10-32"), tiny.generate_images(2, seed=5, size=32)
    with torch.inference_mode():
        noise = model.invert(images, ["", ""], InversionConfig(4, 1.0))
        actual = model.generate(noise, ["", ""], SamplingConfig(4, 3.5, "own"))
    pipeline = stock.load_pipeline(model.ref.directory)
    expected = stock.generate_from_noise(pipeline, stock.invert_images(pipeline, images, None, 4), None, 4, 1)
    assert np.abs(actual.numpy() * 255 - np.stack(expected)).max() < 0.51
    assert (model.ref.geometry.resolution, model.schedule.terminal_snr) == (32, pytest.approx(4.04e-5, rel=1e-2))
