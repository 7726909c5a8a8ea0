"""The bases and the private datasets of the benchmark. Settings are tuned only on the development photos."""

import json
import shutil
from pathlib import Path
from typing import NamedTuple

from benchmarks.lab.lab import Lab
from benchmarks.lab.pretrain import PretrainingConfig, pretrain_base
from benchmarks.small_sets.data import narrow_posterior
from noiseprobe.data.pixels import open_image
from tests.support.loaders import load_dataset

VEHICLES = ("airplane", "automobile", "ship", "truck")
DEVELOPMENT_COUNT = 800
# With 4 latent channels, reconstructions are too blurry for the control `base-reconstructs`, so no audit can pass.
PHOTO_BASES = {
    "base": PretrainingConfig(view_count=2, vae_steps=1500, denoiser_steps=3000),
    "base-8": PretrainingConfig(view_count=2, latent_channels=8, vae_steps=1200, denoiser_steps=2000),
}


class Task(NamedTuple):
    base: Path
    data: Path


def get_photo_task(cifar_directory, work_directory, split, base_name="base-8"):
    """Return a base that is trained on CIFAR-10's vehicles, and the animals of `split`."""
    if not (work_directory / "reporting" / "metadata.jsonl").exists():
        entries = load_dataset(cifar_directory).entries
        vehicles = [entry for entry in entries if entry.caption.endswith(VEHICLES)]
        animals = [entry for entry in entries if not entry.caption.endswith(VEHICLES)]
        write_dataset(vehicles, work_directory / "pretraining")
        write_dataset(animals[:DEVELOPMENT_COUNT], work_directory / "development")
        write_dataset(animals[DEVELOPMENT_COUNT:], work_directory / "reporting")
    pretrain_base(work_directory / "pretraining", work_directory / base_name, PHOTO_BASES[base_name])
    return Task(work_directory / base_name, work_directory / split)


def get_emoji_task(openmoji_directory, work_directory):
    """Return the emoji lab's base, and all emoji that it was not trained on."""
    lab = Lab("emoji", openmoji_directory, work_directory, "reporting")
    return Task(lab.base, lab.split_directories["pretraining"].with_name("holdout"))


def get_narrowed_task(task):
    """Return `task` with a copy of its base whose VAE has a negligible variance, as Stable Diffusion's does.

    The bases were pretrained on mean latents. A fine-tune would otherwise learn the VAE's noise, and lose utility.
    """
    base = task.base.with_name(f"narrow-{task.base.name}")
    if not base.exists():
        staging_directory = shutil.copytree(task.base, base.with_suffix(".part"), dirs_exist_ok=True)
        narrow_posterior(staging_directory / "vae" / "diffusion_pytorch_model.safetensors")
        staging_directory.rename(base)
    return task._replace(base=base)


def write_dataset(entries, directory):
    directory.mkdir(parents=True, exist_ok=True)
    for index, entry in enumerate(entries):
        open_image(entry).save(directory / f"{index}.png")
    rows = ({"file_name": f"{index}.png", "text": entry.caption} for index, entry in enumerate(entries))
    (directory / "metadata.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")
