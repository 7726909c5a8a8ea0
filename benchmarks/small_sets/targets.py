"""LoRAs that are trained with stock diffusers and PEFT, and saved without any record of their recipe."""

import json

import numpy as np
import torch
from diffusers import DDPMScheduler
from peft import LoraConfig, get_peft_model_state_dict
from safetensors.torch import save_file

from noiseprobe.utils.hashing import derive_seed
from tests.support import stock
from tests.support.loaders import preprocess_image

HEAVY_RECIPE = {"lora_rank": 16, "batch_size": 16, "learning_rate": 4e-3}


def train_loras(base, image_paths, prompt, paths_by_step, resolution=32, recipe=HEAVY_RECIPE):
    """Train one LoRA on every linear and convolutional layer, and save it at each step count of `paths_by_step`."""
    if all(path.exists() for path in paths_by_step.values()):
        return
    torch.manual_seed(derive_seed([path.parts[-2:] for path in image_paths]))
    rank, batch_size = recipe["lora_rank"], recipe["batch_size"]
    pipeline = stock.load_pipeline(base).to("cuda" if torch.cuda.is_available() else "cpu")
    unet, scheduler = pipeline.unet, DDPMScheduler.from_config(pipeline.scheduler.config)
    with torch.no_grad():
        images = np.stack([preprocess_image(path, resolution) for path in image_paths])
        latents, conditioning = stock.encode_inputs(pipeline, images, [prompt] * len(images))
    layers = [name for name, module in unet.named_modules() if isinstance(module, torch.nn.Linear | torch.nn.Conv2d)]
    config = {"r": rank, "lora_alpha": rank, "target_modules": layers}
    unet.add_adapter(LoraConfig(**config, init_lora_weights="gaussian"))
    parameters = [parameter for parameter in unet.train().parameters() if parameter.requires_grad]
    unet.to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(parameters, lr=recipe["learning_rate"], fused=True)
    order = torch.cat([torch.randperm(len(latents)) for _ in range(batch_size * max(paths_by_step))])
    for step in range(1, max(paths_by_step) + 1):
        rows, timesteps = (
            order[batch_size * (step - 1) :][:batch_size],
            torch.randint(1000, (batch_size,)).to(unet.device),
        )
        noise = torch.randn_like(latents[rows])
        noisy_latents = scheduler.add_noise(latents[rows], noise, timesteps)
        output = unet(noisy_latents, timesteps, *(values[rows] for values in conditioning)).sample
        (output - noise).square().mean().backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1)
        optimizer.step()
        optimizer.zero_grad()
        if path := paths_by_step.get(step):
            weights = {f"unet.{key}": value.contiguous() for key, value in get_peft_model_state_dict(unet).items()}
            path.parent.mkdir(parents=True, exist_ok=True)
            save_file(
                weights,
                path,
                {"lora_adapter_metadata": json.dumps({f"unet.{name}": value for name, value in config.items()})},
            )
