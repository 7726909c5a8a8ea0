"""Tiny models of the real architectures, pretrained without noiseprobe's code, and synthetic datasets."""

import json
import shutil
import string

import numpy as np
import torch
import transformers
from diffusers import (
    AutoencoderKL,
    DDPMPipeline,
    DDPMScheduler,
    PNDMScheduler,
    StableDiffusionPipeline,
    UNet2DConditionModel,
    UNet2DModel,
)
from PIL import Image
from safetensors.torch import load_file, save_file
from scipy import ndimage
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

IMAGE_SIZE = 16
WORDS = ["red", "fox", "old", "bridge", "at", "dawn", "in", "snow", "my", "garden"]


def generate_images(count, seed, size=IMAGE_SIZE):
    """Return random 8-bit RGB images that have both coarse structure and fine detail, like photographs."""
    rng = np.random.default_rng(seed)
    layers = (
        weight * ndimage.gaussian_filter(rng.normal(size=(count, size, size, channels)), (0, blur, blur, 0))
        for weight, blur, channels in ((220, 3, 3), (110, 1, 1))
    )
    return np.clip(128 + sum(layers), 0, 255).astype(np.uint8)


def generate_captions(count, seed):
    rng = np.random.default_rng(seed)
    return [" ".join(rng.choice(WORDS, 4)) for _ in range(count)]


def write_dataset(directory, images, captions=None, names=None, **columns):
    """Write an image directory, with a metadata.jsonl if there are `captions` or other `columns`."""
    directory.mkdir(parents=True)
    names = names or [f"{index:03}.png" for index in range(len(images))]
    for name, image in zip(names, images, strict=True):
        (directory / name).parent.mkdir(exist_ok=True)
        Image.fromarray(image).save(directory / name)
    columns |= {"text": captions} if captions else {}
    if columns:
        rows = [
            {"file_name": name, **{key: values[index] for key, values in columns.items()}}
            for index, name in enumerate(names)
        ]
        (directory / "metadata.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return directory


def convert_to_tensor(images):
    return torch.tensor(images).permute(0, 3, 1, 2).contiguous() / 255 * 2 - 1


def train_network(network, compute_loss, steps):
    """Minimize `compute_loss`, which takes a batch of indices into 512 training samples."""
    optimizer = torch.optim.AdamW(network.parameters(), lr=3e-3)
    lr_scheduler = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.05, steps)
    for _ in range(steps):
        compute_loss(torch.randint(512, (16,))).backward()
        optimizer.step()
        optimizer.zero_grad()
        lr_scheduler.step()


def pretrain_unet(unet, scheduler, latents, text_embeddings=None, steps=300):
    noise_scheduler = DDPMScheduler.from_config(scheduler.config)

    def compute_loss(rows):
        noise, timesteps = torch.randn_like(latents[rows]), torch.randint(1000, (len(rows),))
        is_v_prediction = noise_scheduler.config.prediction_type == "v_prediction"
        target = noise_scheduler.get_velocity(latents[rows], noise, timesteps) if is_v_prediction else noise
        text_args = () if text_embeddings is None else (text_embeddings[rows],)
        noisy_latents = noise_scheduler.add_noise(latents[rows], noise, timesteps)
        return (unet(noisy_latents, timesteps, *text_args).sample - target).square().mean()

    train_network(unet, compute_loss, steps)


def create_pixel_unet(channels=3):
    return UNet2DModel(
        sample_size=IMAGE_SIZE,
        in_channels=channels,
        out_channels=channels,
        block_out_channels=(16, 32),
        layers_per_block=1,
        norm_num_groups=4,
        attention_head_dim=None,
        down_block_types=("DownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "UpBlock2D"),
    )


def save_ddpm(directory):
    torch.manual_seed(0)
    unet, scheduler = create_pixel_unet(), DDPMScheduler()
    pretrain_unet(unet, scheduler, convert_to_tensor(generate_images(512, seed=0)), steps=400)
    DDPMPipeline(unet, scheduler).save_pretrained(directory)
    return directory


def create_vocabulary():
    tokens = [*string.ascii_lowercase, *(f"{letter}</w>" for letter in string.ascii_lowercase)]
    return {token: token_id for token_id, token in enumerate([*tokens, "<|startoftext|>", "<|endoftext|>"])}


def create_clip_tokenizer():
    return CLIPTokenizer(vocab=create_vocabulary(), merges=[], model_max_length=24)


def create_clip_config(**settings):
    vocabulary = create_vocabulary()
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2, "max_position_embeddings": 24}
    special_token_ids = {"bos_token_id": vocabulary["<|startoftext|>"], "eos_token_id": vocabulary["<|endoftext|>"]}
    return CLIPTextConfig(vocab_size=len(vocabulary), **sizes, **special_token_ids, **settings)


def train_vae(images, **settings):
    vae = AutoencoderKL(
        block_out_channels=(8, 16),
        down_block_types=("DownEncoderBlock2D",) * 2,
        up_block_types=("UpDecoderBlock2D",) * 2,
        norm_num_groups=2,
        **settings,
    )

    def compute_loss(rows):
        posterior = vae.encode(images[rows]).latent_dist
        return (vae.decode(posterior.sample()).sample - images[rows]).square().mean() + 1e-6 * posterior.kl().mean()

    train_network(vae, compute_loss, 150)
    return vae


def save_stable_diffusion(directory, version):
    """Save a pipeline. Version 1 predicts epsilon; version 2 predicts v, and has linear projections and GELU."""
    torch.manual_seed(version)
    tokenizer, images = create_clip_tokenizer(), convert_to_tensor(generate_images(512, seed=0))
    text_encoder = CLIPTextModel(
        create_clip_config(num_hidden_layers=1, hidden_act="quick_gelu" if version == 1 else "gelu")
    )
    vae = train_vae(images)
    unet = UNet2DConditionModel(
        sample_size=IMAGE_SIZE // 2,
        block_out_channels=(16, 32),
        layers_per_block=1,
        norm_num_groups=4,
        cross_attention_dim=16,
        attention_head_dim=2,
        use_linear_projection=version == 2,
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
    )
    scheduler = PNDMScheduler(
        beta_start=0.00085,
        beta_end=0.012,
        beta_schedule="scaled_linear",
        skip_prk_steps=True,
        steps_offset=1,
        prediction_type="epsilon" if version == 1 else "v_prediction",
    )
    with torch.no_grad():
        latents = vae.encode(images).latent_dist.mean
        vae.register_to_config(scaling_factor=float(1 / latents.std()))
        tokens = tokenizer(generate_captions(512, seed=0), padding="max_length", truncation=True, return_tensors="pt")
        text_embeddings = text_encoder(tokens.input_ids)[0]
    pretrain_unet(unet, scheduler, latents * vae.config.scaling_factor, text_embeddings)
    pipeline = StableDiffusionPipeline(vae, text_encoder, tokenizer, unet, scheduler, None, None, None, False)
    pipeline.save_pretrained(directory)
    return directory


def copy_modified_model(source, directory, part=None, transform_weights=None, **scheduler_settings):
    """Copy a model, applying `transform_weights` to the state dict of `part`, or changing its scheduler config."""
    shutil.copytree(source, directory)
    if transform_weights:
        (path,) = (directory / part).glob("*.safetensors")
        save_file(transform_weights(load_file(path)), path, metadata={"format": "pt"})
    config_path = directory / "scheduler" / "scheduler_config.json"
    if scheduler_settings:
        config_path.write_text(json.dumps(json.loads(config_path.read_text()) | scheduler_settings))
    return directory


def save_extractor(directory, architecture="deit"):
    """Save an image encoder with random weights. The DeiT has two heads, like the paper's checkpoint."""
    torch.manual_seed(0)
    sizes = {
        "hidden_size": 8,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "image_size": IMAGE_SIZE,
        "patch_size": 4,
    }
    model = {
        "deit": lambda: transformers.DeiTForImageClassificationWithTeacher(transformers.DeiTConfig(**sizes)),
        "dinov2": lambda: transformers.Dinov2Model(transformers.Dinov2Config(**sizes)),
        "clip": lambda: transformers.CLIPVisionModel(transformers.CLIPVisionConfig(**sizes)),
        "resnet": lambda: transformers.ResNetModel(transformers.ResNetConfig(hidden_sizes=[8], depths=[1])),
    }[architecture]()
    model.save_pretrained(directory)
    processor_config = {"image_processor_type": "ViTImageProcessor", "size": IMAGE_SIZE}
    processor_config |= {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.25]}
    (directory / "preprocessor_config.json").write_text(json.dumps(processor_config))
    return directory
