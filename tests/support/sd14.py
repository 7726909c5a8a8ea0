"""Stable Diffusion 1.4's architecture with random weights, for speed and memory measurements."""

import gc

import torch
from diffusers import AutoencoderKL, PNDMScheduler, StableDiffusionPipeline, UNet2DConditionModel
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

from tests.support import tiny


def create_random_pipeline():
    vae = AutoencoderKL(
        block_out_channels=(128, 256, 512, 512),
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        layers_per_block=2,
    )
    text_encoder = CLIPTextModel(CLIPTextConfig(hidden_size=768, intermediate_size=3072, num_attention_heads=12))
    tokenizer = CLIPTokenizer(vocab=tiny.create_vocabulary(), merges=[], model_max_length=77)
    unet = UNet2DConditionModel(sample_size=64, cross_attention_dim=768)
    scheduler = PNDMScheduler(
        beta_start=0.00085, beta_end=0.012, beta_schedule="scaled_linear", skip_prk_steps=True, steps_offset=1
    )
    return StableDiffusionPipeline(vae, text_encoder, tokenizer, unet, scheduler, None, None, None, False)


def write_inputs(directory, image_count):
    """Write a base, a target, and `image_count` images that are divided equally into members and holdout."""
    inputs = {name: directory / name for name in ("base", "target", "members", "holdout")}
    for seed, (role, dataset) in enumerate((("base", "members"), ("target", "holdout"))):
        torch.manual_seed(seed)
        with torch.device("cuda" if torch.cuda.is_available() else "cpu"):  # initialization is slow on a CPU
            create_random_pipeline().save_pretrained(inputs[role])
        tiny.write_dataset(
            inputs[dataset],
            tiny.generate_images(image_count // 2, seed, 512),
            tiny.generate_captions(image_count // 2, seed),
        )
    gc.collect()
    torch.cuda.empty_cache()
    return inputs
