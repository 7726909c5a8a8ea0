"""Time the merging of an adapter into Stable Diffusion 1.4's UNet, against the library that saved the adapter.

python -m benchmarks.adapters

Each time covers reading the adapter, matching its layers and merging them in float32, but not loading the base.
"""

import copy
import tempfile
import time
from functools import partial
from pathlib import Path

import torch
from diffusers import StableDiffusionPipeline
from lycoris import LycorisNetwork, create_lycoris, create_lycoris_from_weights
from peft import LoraConfig, get_peft_model_state_dict

from noiseprobe.models.adapters.merging import merge_adapters
from tests.support import sd14
from tests.support.loaders import resolve_model_ref
from tests.support.lora_files import ATTENTION_MODULES

RANK = 16
REPETITION_COUNT = 3


def copy_pipeline(pipeline):
    return StableDiffusionPipeline(**pipeline.components | {"unet": copy.deepcopy(pipeline.unet)})


def save_diffusers_lora(pipeline, path):
    pipeline.unet.add_adapter(LoraConfig(r=RANK, lora_alpha=RANK, target_modules=ATTENTION_MODULES))
    pipeline.save_lora_weights(path.parent, get_peft_model_state_dict(pipeline.unet), weight_name=path.name)


def merge_with_diffusers(pipeline, path):
    pipeline.load_lora_weights(path.parent, weight_name=path.name)
    pipeline.fuse_lora()
    pipeline.unload_lora_weights()


def save_lycoris(algorithm, pipeline, path):
    LycorisNetwork.apply_preset({"target_module": ["Transformer2DModel"], "target_name": []})
    network = create_lycoris(pipeline.unet, 1, RANK, RANK, algo=algorithm)
    network.apply_to()
    network.save_weights(str(path), torch.float32, None)


def merge_with_lycoris(pipeline, path):
    create_lycoris_from_weights(1, str(path), pipeline.unet)[0].merge_to(1)


def merge_with_noiseprobe(ref, pipeline, _path):
    merge_adapters(ref, {"unet": pipeline.unet})


def time_merge(merge, pipeline, path):
    pipeline = copy_pipeline(pipeline)
    start_time = time.perf_counter()
    with torch.no_grad():
        merge(pipeline, path)
    return time.perf_counter() - start_time


def compare_merges(directory):
    pipeline = sd14.create_random_pipeline()
    pipeline.save_pretrained(directory / "base")
    for name, save_adapter, merge_with_stock in (
        ("LoRA, diffusers", save_diffusers_lora, merge_with_diffusers),
        ("LoHa, LyCORIS", partial(save_lycoris, "loha"), merge_with_lycoris),
        ("LoKr, LyCORIS", partial(save_lycoris, "lokr"), merge_with_lycoris),
    ):
        save_adapter(copy_pipeline(pipeline), path := directory / "adapter.safetensors")
        merges = merge_with_stock, partial(merge_with_noiseprobe, resolve_model_ref(path, directory / "base"))
        stock_seconds, seconds = (
            min(time_merge(merge, pipeline, path) for _ in range(REPETITION_COUNT)) for merge in merges
        )
        print(f"{name}: stock {stock_seconds:.2f} s, noiseprobe {seconds:.2f} s", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        compare_merges(Path(temporary_directory))
