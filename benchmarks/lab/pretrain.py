"""Pretrain a lab's base: a small text-to-image model with the architecture of Stable Diffusion 1 or 3.

It uses only stock diffusers. Each stage is saved, so an interrupted run repeats at most one stage.
"""

import json
from dataclasses import dataclass

import numpy as np
import torch
from diffusers import AutoencoderKL
from PIL import Image, ImageOps

from benchmarks.lab.architectures import ARCHITECTURES

PROMPTS = ["smiling face", "red heart", "woman", "up arrow", "blue square", "hand", "clock", "green leaf"]


@dataclass(frozen=True)
class PretrainingConfig:
    """The entry `pretraining` of a lab config. `vae` is a pretrained VAE; without one, a VAE is trained."""

    architecture: str = "sd1"
    resolution: int = 32
    view_count: int = 12
    vae: str | None = None
    latent_channels: int = 4
    vae_steps: int = 2500
    denoiser_steps: int = 9000


def generate_views(path, rng, config):
    """Return the image at `path` and randomly zoomed and shifted copies of it, `config.view_count` in total."""
    image = Image.open(path).convert("RGB")
    image = ImageOps.fit(image, (min(image.size),) * 2)
    views = []
    for index in range(config.view_count):
        side = image.width * (rng.uniform(0.85, 1.1) if index else 1)
        left, top = (image.width - side) / 2 + (rng.uniform(-0.05, 0.05, 2) * image.width if index else np.zeros(2))
        box = (left, top, left + side, top + side)
        view = image.transform(image.size, Image.Transform.EXTENT, box, Image.Resampling.BILINEAR, fillcolor="white")
        views.append(np.asarray(view.resize((config.resolution,) * 2, Image.Resampling.LANCZOS)))
    return views


def sample_caption(row, rng):
    """Return the image's caption, or sometimes a variant of it.

    The empty caption trains classifier-free guidance. Subsets of the words, tags and category train single words.
    """
    words, uniform_draw = row["text"].split(), rng.random()
    if uniform_draw < 0.1:
        return ""
    if uniform_draw < 0.3:
        return " ".join(word for word in words if rng.random() < 0.6)
    if uniform_draw < 0.45:
        return " ".join(rng.choice([*row.get("tags", "").split(", "), *row.get("subgroup", "").split("-")], 2))
    return row["text"]


def run_optimizer(title, parameters, compute_loss, step_count, learning_rate):
    optimizer = torch.optim.AdamW(parameters, lr=learning_rate, fused=True)
    lr_scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, learning_rate, total_steps=step_count, pct_start=0.03)
    loss_sum = 0
    for step in range(1, step_count + 1):
        loss = compute_loss()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1)
        optimizer.step()
        optimizer.zero_grad()
        lr_scheduler.step()
        loss_sum += loss.item()
        if step % 500 == 0:
            print(f"{title}: step {step} of {step_count}, loss {loss_sum / 500:.4f}", flush=True)
            loss_sum = 0


def train_vae(images, config):
    vae = AutoencoderKL(
        block_out_channels=(16, 32, 32),
        down_block_types=("DownEncoderBlock2D",) * 3,
        up_block_types=("UpDecoderBlock2D",) * 3,
        latent_channels=config.latent_channels,
        norm_num_groups=4,
        sample_size=config.resolution,
    ).to(memory_format=torch.channels_last)

    def compute_loss():
        batch = images[torch.randint(len(images), (16,))]
        posterior = vae.encode(batch).latent_dist
        error = vae.decode(posterior.sample()).sample - batch
        return error.square().mean() + 0.2 * error.abs().mean() + 3e-6 * posterior.kl().mean()

    run_optimizer("VAE", list(vae.parameters()), compute_loss, config.vae_steps, 3e-3)
    with torch.no_grad():
        vae.register_to_config(
            scaling_factor=float(1 / vae.encode(images[:: config.view_count]).latent_dist.mean.std())
        )
    return vae.to(memory_format=torch.contiguous_format)


def train_denoiser(vae, images, rows, rng, config):
    """Return a pipeline whose denoiser and text encoders are trained jointly: no pretrained CLIP is this small."""
    texts = [f"{row['text']} {row.get('tags', '')} {row.get('subgroup', '')}" for row in rows]
    with torch.no_grad():
        latents = torch.cat([vae.encode(batch).latent_dist.mean for batch in images.split(32)])
        latents *= vae.config.scaling_factor
    architecture = ARCHITECTURES[config.architecture](vae, texts, latents.shape[-1])

    def compute_loss():
        indices, timesteps = torch.randint(len(latents), (32,)), torch.randint(1000, (32,))
        prompts = [sample_caption(rows[index // config.view_count], rng) for index in indices.tolist()]
        return architecture.compute_loss(latents[indices], timesteps, prompts)

    parameters = [parameter for network in architecture.networks for parameter in network.parameters()]
    run_optimizer("denoiser", parameters, compute_loss, config.denoiser_steps, 2e-3)
    for network in architecture.networks:
        network.to(memory_format=torch.contiguous_format).eval()
    return architecture.pipeline


def save_sample_grid(pipeline, path):
    """Save a grid of generated images, with one row for each of PROMPTS."""
    pipeline.set_progress_bar_config(disable=True)
    images = pipeline(
        PROMPTS, num_images_per_prompt=4, num_inference_steps=20, guidance_scale=3.5, generator=torch.manual_seed(0)
    ).images
    grid = np.concatenate([np.concatenate(images[start : start + 4], axis=1) for start in range(0, len(images), 4)])
    Image.fromarray(grid).resize((2 * grid.shape[1], 2 * grid.shape[0]), Image.Resampling.NEAREST).save(path)


def pretrain_base(data_directory, output_directory, config):
    if (output_directory / "samples.png").exists():
        return
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    rows = [json.loads(line) for line in (data_directory / "metadata.jsonl").read_text(encoding="utf-8").splitlines()]
    pixels = np.stack([view for row in rows for view in generate_views(data_directory / row["file_name"], rng, config)])
    images = torch.tensor(pixels).permute(0, 3, 1, 2) / 127.5 - 1
    if not config.vae and not (output_directory / "vae" / "diffusion_pytorch_model.safetensors").exists():
        train_vae(images, config).save_pretrained(output_directory / "vae")
    vae = AutoencoderKL.from_pretrained(config.vae or output_directory / "vae")
    torch.manual_seed(1)
    pipeline = train_denoiser(vae, images, rows, rng, config)
    pipeline.save_pretrained(output_directory)
    save_sample_grid(pipeline, output_directory / "samples.png")
