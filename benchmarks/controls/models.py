"""Training fine-tunes without a training record, as another trainer would write them."""

import io
import json
import shutil
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pyarrow.parquet as pq
import torch
from peft import LoraConfig, get_peft_model
from PIL import Image
from safetensors.torch import save_file

from noiseprobe.config.sizes import parse_sizes
from noiseprobe.data.preprocessing import ImagePreprocessor
from noiseprobe.diffusion.denoising import NoisedLatents
from noiseprobe.models.formats.layouts import LORA_FILE
from noiseprobe.models.resolver import ModelResolver
from noiseprobe.models.runtime.device import DeviceConfig
from noiseprobe.models.runtime.loading import load_trainable_model
from noiseprobe.store.downloads import DownloadCache
from noiseprobe.training.lora import TARGET_MODULES, get_adapter_weights
from tests.support import tiny, tiny_families

SET_SIZE = 300
BATCH_SIZE = 32
LORA_RANK = 16
SYNTHETIC_COUNT = 9_000
AUGMENTED_VIEW_COUNT = 8


@dataclass(frozen=True)
class FinetuneConfig:
    """The settings of one fine-tune. Its field names appear in `name`, which names its directories.

    Attributes:
        base: A key of BASE_WRITERS.
        dataset: One of "fields", "photos" and "emoji".
        decay: Whether the learning rate decays linearly.
        lora_scale: The LoRA's alpha / rank, which the saved file omits. None trains the whole denoiser.
        gradient_noise: The noise's standard deviation relative to the clipping norm, as in DP-SGD.
    """

    base: str
    dataset: str
    image_count: int
    steps: int
    learning_rate: float
    decay: bool = True
    ema: bool = False
    lora_scale: float | None = None
    resolution: int | None = None
    flip: bool = False
    crop: bool = False
    gradient_noise: float = 0
    seed: int = 0

    @property
    def name(self):
        defaults = vars(FinetuneConfig(self.base, self.dataset, self.image_count, self.steps, self.learning_rate))
        options = [f"{key}={value}" for key, value in vars(self).items() if value != defaults[key] and key != "seed"]
        return "-".join(map(str, [self.base, self.dataset, self.image_count, self.steps, self.learning_rate, *options]))


def save_family(name, directory):
    tiny_families.save_family(directory, name)
    if name == "flux":  # Its config has no size, so its resolution would default to 256 px.
        config_path = directory / "transformer" / "config.json"
        config_path.write_text(json.dumps(json.loads(config_path.read_text()) | {"sample_size": 8}))


BASE_WRITERS = {
    "pixel": tiny.save_ddpm,
    "sd1": lambda directory: tiny.save_stable_diffusion(directory, 1),
    "sd2": lambda directory: tiny.save_stable_diffusion(directory, 2),
    **{name: partial(save_family, name) for name in ("sdxl", "sd3", "flux")},
}


@cache
def load_dataset(name, data_directory, seed):
    """Return images and captions in a random order. Training uses a prefix, and the holdout is the last SET_SIZE."""
    if name == "fields":
        pixels = tiny.generate_images(SYNTHETIC_COUNT, 100 + seed, size=24)[:, :16]
        return [Image.fromarray(image) for image in pixels], tiny.generate_captions(SYNTHETIC_COUNT, 100 + seed)
    rows = pq.read_table(data_directory / f"{name}.parquet").to_pylist()
    rows = [rows[index] for index in np.random.default_rng(seed).permutation(len(rows))]
    images = [Image.open(io.BytesIO(row["image"]["bytes"])).convert("RGB") for row in rows]
    return images, [row["text"] for row in rows]


def augment_image(image, config, preprocessor, rng):
    if config.crop:
        width, height = (round(side * 0.875) for side in image.size)
        left, top = rng.integers(image.width - width + 1), rng.integers(image.height - height + 1)
        image = image.crop((left, top, left + width, top + height))
    pixels = preprocessor(image, rng.random() if config.crop else None)
    return pixels[:, ::-1] if config.flip and rng.random() < 0.5 else pixels


def train_model(config, base_directory, images, captions, output_directory, device):
    torch.manual_seed(config.seed)
    rng = np.random.default_rng(config.seed)
    with DownloadCache() as downloads:
        resolver = ModelResolver(downloads)
        base = resolver.resolve_model(str(base_directory))
        model = load_trainable_model(base, DeviceConfig.select(device, "fp32"))
    preprocessor = ImagePreprocessor(parse_sizes(config.resolution or base.geometry.resolution))
    with torch.no_grad():
        view_count = AUGMENTED_VIEW_COUNT if config.flip or config.crop else 1
        views = [[augment_image(image, config, preprocessor, rng) for image in images] for _ in range(view_count)]
        latents = torch.stack([model.encode(np.stack(view)) for view in views])
        distinct_captions, caption_rows = np.unique(captions, return_inverse=True)
        text_embeddings = model.encode_prompts(distinct_captions.tolist()) if base.is_conditional else {}

    if config.lora_scale:
        target_modules = [*TARGET_MODULES, "conv1", "conv2"]
        lora_config = LoraConfig(r=LORA_RANK, lora_alpha=LORA_RANK * config.lora_scale, target_modules=target_modules)
        model.denoiser = get_peft_model(model.denoiser, lora_config)
    else:
        model.denoiser.requires_grad_(True)
    parameters = [parameter for parameter in model.denoiser.parameters() if parameter.requires_grad]
    ema_parameters = [parameter.detach().clone() for parameter in parameters]
    optimizer = torch.optim.AdamW(parameters, lr=config.learning_rate, fused=True)
    lr_scheduler = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.05 if config.decay else 1, config.steps)
    for step in range(config.steps):
        rows = torch.randint(len(images), (BATCH_SIZE,))
        clean_latents = latents[torch.randint(view_count, (BATCH_SIZE,)), rows]
        timesteps = torch.randint(len(model.schedule.alphas), (BATCH_SIZE,))
        noised_latents = NoisedLatents.from_timesteps(
            model.schedule, clean_latents, torch.randn_like(clean_latents), timesteps
        )
        batch_embeddings = {name: values[caption_rows[rows]] for name, values in text_embeddings.items()}
        with torch.autocast("cuda", torch.bfloat16, enabled=clean_latents.is_cuda):
            output = model.predict(
                noised_latents.latents,
                model.schedule.get_model_timesteps(timesteps).to(clean_latents.device),
                batch_embeddings,
            )
        (output - noised_latents.get_target(model.schedule.prediction_type)).square().mean().backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1)
        for parameter in parameters if config.gradient_noise else ():
            parameter.grad += config.gradient_noise * torch.randn_like(parameter)
        optimizer.step()
        optimizer.zero_grad()
        lr_scheduler.step()
        if config.ema:
            with torch.no_grad():
                torch._foreach_lerp_(ema_parameters, parameters, 9 / (10 + step))
    if config.ema:
        with torch.no_grad():
            torch._foreach_copy_(parameters, ema_parameters)

    if config.lora_scale:
        output_directory.mkdir(parents=True)
        save_file(get_adapter_weights(model.denoiser, base.family_info.denoiser), output_directory / LORA_FILE)
    else:
        model.denoiser.to(memory_format=torch.contiguous_format).save_pretrained(
            output_directory / base.family_info.denoiser
        )


def write_image_set(images, captions, output_directory):
    shutil.rmtree(output_directory, ignore_errors=True)
    output_directory.mkdir(parents=True)
    for index, image in enumerate(images):
        image.save(output_directory / f"{index:04}.png")
    rows = (json.dumps({"file_name": f"{index:04}.png", "text": caption}) for index, caption in enumerate(captions))
    (output_directory / "metadata.jsonl").write_text("\n".join(rows) + "\n")
    return output_directory
