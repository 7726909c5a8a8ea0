"""Models and images whose bytes are the same on every CPU: all values come from SHAKE-256, and nothing is trained."""

import hashlib
import json
import math
import os
import shutil
import string

import diffusers
import numpy as np
import transformers
from PIL import Image
from safetensors.numpy import save_file

RESOLUTION = 16
MODIFIED_TIME = 1_700_000_000  # `noiseprobe.audited_for` hashes each file's size and modification time
WORDS = ["red", "fox", "old", "bridge", "at", "dawn", "in", "snow"]
TOKENS = [*string.ascii_lowercase, *(f"{c}</w>" for c in string.ascii_lowercase), "<|startoftext|>", "<|endoftext|>"]
BLOCKS = {"block_out_channels": [8, 8], "layers_per_block": 1, "norm_num_groups": 2}
ENCODER = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}


def generate_bytes(label, shape):
    return np.frombuffer(hashlib.shake_256(label.encode()).digest(math.prod(shape)), np.uint8).reshape(shape)


def generate_weight(label, shape):
    """Uniform values, scaled by a power of two near 1 / sqrt(fan_in), so that float32 holds them exactly."""
    scale = 2 ** (math.prod(shape[1:]).bit_length() // 2) if len(shape) > 1 else 8
    return (generate_bytes(label, shape).astype(np.float32) - 128) / (128 * scale)


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


def write_network(directory, network_class, config, perturbation=0):
    if issubclass(network_class, diffusers.ModelMixin):
        write_json(directory / "config.json", config | {"_class_name": network_class.__name__})
        network, file_name = network_class(**config), "diffusion_pytorch_model.safetensors"
    else:
        identity = {"architectures": [network_class.__name__], "model_type": network_class.config_class.model_type}
        write_json(directory / "config.json", config | identity)
        network = network_class(network_class.config_class.from_pretrained(directory))
        file_name = "model.safetensors"
    weights = {}
    for name, tensor in network.state_dict().items():
        shape = tuple(tensor.shape)
        is_norm_gain = len(shape) == 1 and name.endswith("weight")
        weights[name] = generate_weight(name, shape) + is_norm_gain + perturbation * generate_weight(f"{name}+", shape)
    save_file(weights, directory / file_name, metadata={"format": "pt"})


def write_stable_diffusion(directory, perturbation=0):
    unet = BLOCKS | {"sample_size": RESOLUTION // 2, "cross_attention_dim": 8, "attention_head_dim": 2}
    unet |= {"in_channels": 4, "out_channels": 4}
    unet |= {"down_block_types": ["CrossAttnDownBlock2D", "DownBlock2D"], "up_block_types": ["UpBlock2D"] * 2}
    write_network(directory / "unet", diffusers.UNet2DConditionModel, unet | {"mid_block_type": None}, perturbation)
    vae = BLOCKS | {"down_block_types": ["DownEncoderBlock2D"] * 2, "up_block_types": ["UpDecoderBlock2D"] * 2}
    write_network(directory / "vae", diffusers.AutoencoderKL, vae | {"latent_channels": 4, "scaling_factor": 4.0})
    text_encoder = ENCODER | {"vocab_size": len(TOKENS), "max_position_embeddings": 16}
    text_encoder |= {"bos_token_id": len(TOKENS) - 2, "eos_token_id": len(TOKENS) - 1}
    write_network(directory / "text_encoder", transformers.CLIPTextModel, text_encoder)
    write_json(directory / "tokenizer/vocab.json", {token: index for index, token in enumerate(TOKENS)})
    write_json(directory / "tokenizer/tokenizer_config.json", {"model_max_length": 16})
    (directory / "tokenizer/merges.txt").write_text("#version: 0.2\n")
    scheduler = {"_class_name": "PNDMScheduler", "beta_start": 0.00085, "beta_end": 0.012, "steps_offset": 1}
    scheduler |= {"beta_schedule": "scaled_linear", "skip_prk_steps": True}
    write_json(directory / "scheduler/scheduler_config.json", scheduler)
    write_json(directory / "model_index.json", {"_class_name": "StableDiffusionPipeline"})


def write_pixel_model(directory):
    unet = BLOCKS | {"sample_size": RESOLUTION, "in_channels": 3, "out_channels": 3, "add_attention": False}
    unet |= {"down_block_types": ["DownBlock2D"] * 2, "up_block_types": ["UpBlock2D"] * 2}
    write_network(directory / "unet", diffusers.UNet2DModel, unet)
    write_json(directory / "scheduler/scheduler_config.json", {"_class_name": "DDPMScheduler"})
    write_json(directory / "model_index.json", {"_class_name": "DDPMPipeline"})


def write_extractor(directory):
    config = ENCODER | {"hidden_size": 4, "image_size": RESOLUTION, "patch_size": 4}
    write_network(directory, transformers.Dinov2Model, config)
    processor = {"image_processor_type": "ViTImageProcessor", "size": RESOLUTION}
    write_json(directory / "preprocessor_config.json", processor | {"image_mean": [0.5] * 3, "image_std": [0.25] * 3})


def write_captioner(directory):
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    text = ENCODER | {"vocab_size": len(vocabulary), "bos_token_id": 2, "sep_token_id": 3, "encoder_hidden_size": 8}
    vision = ENCODER | {"image_size": RESOLUTION, "patch_size": 8}
    config = {"text_config": text | {"tie_word_embeddings": False}, "vision_config": vision}
    write_network(directory, transformers.BlipForConditionalGeneration, config | {"tie_word_embeddings": False})
    processor = {"image_processor_type": "BlipImageProcessor", "size": {"height": RESOLUTION, "width": RESOLUTION}}
    write_json(directory / "preprocessor_config.json", processor)
    write_json(directory / "tokenizer_config.json", {"tokenizer_class": "BertTokenizer"})
    (directory / "vocab.txt").write_text("\n".join(vocabulary))


def write_adapters(directory):
    """A LoRA with its PEFT config, a single-file checkpoint's header, and a pipeline that encodes its empty prompt."""
    layer = "unet.down_blocks.0.attentions.0.transformer_blocks.0.attn1.to_q"
    shapes = {f"{layer}.lora_A.weight": (2, 8), f"{layer}.lora_B.weight": (8, 2)}
    write_json(directory / "lora/adapter_config.json", {"peft_type": "LORA", "r": 2, "lora_alpha": 4})
    weights = {name: generate_weight(name, shape) for name, shape in shapes.items()}
    save_file(weights, directory / "lora/adapter_model.safetensors")
    name = "model.diffusion_model.input_blocks.0.0.weight"
    save_file({name: generate_weight(name, (8, 4, 3, 3))}, directory / "single.safetensors")
    shutil.copytree(directory / "base", directory / "empty-prompt")
    index = {"_class_name": "StableDiffusionPipeline", "force_zeros_for_empty_prompt": False}
    write_json(directory / "empty-prompt/model_index.json", index)


def write_images(directory, count, captioned=True):
    """BMP files, whose size does not depend on a compression library. Each pair of images shares a `person`."""
    directory.mkdir(parents=True)
    rows = []
    for index in range(count):
        label = f"{directory.name} {index}"
        coarse = generate_bytes(f"{label} coarse", (4, 4, 3)).repeat(4, axis=0).repeat(4, axis=1)
        pixels = coarse // 2 + generate_bytes(label, (RESOLUTION, RESOLUTION, 3)) // 2
        Image.fromarray(pixels).save(directory / f"{index:02}.bmp")
        caption = " ".join(WORDS[value % len(WORDS)] for value in generate_bytes(f"{label} caption", (3,)))
        rows.append({"file_name": f"{index:02}.bmp", "text": caption, "person": f"{directory.name} {index // 2}"})
    if captioned:
        (directory / "metadata.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    for path in directory.iterdir():
        os.utime(path, (MODIFIED_TIME, MODIFIED_TIME))


def write_inputs(directory):
    write_stable_diffusion(directory / "base")
    write_stable_diffusion(directory / "target", perturbation=0.5)
    write_pixel_model(directory / "pixel")
    write_extractor(directory / "extractor")
    write_captioner(directory / "captioner")
    write_adapters(directory)
    for name, count in {"members": 5, "holdout": 5, "candidates": 2, "aux": 16, "photos": 24}.items():
        write_images(directory / name, count)
    for name in ("uncaptioned-members", "uncaptioned-holdout"):
        write_images(directory / name, 2, captioned=False)
