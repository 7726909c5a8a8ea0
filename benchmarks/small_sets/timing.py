"""The time of a training step of four replicas together, against one step of each alone.

python -m benchmarks.small_sets.timing [BASE] [--batches 1 2 4 16]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from noiseprobe.config.defaults import REPLICAS
from noiseprobe.models.runtime.device import DeviceConfig
from noiseprobe.models.runtime.loading import load_trainable_model
from noiseprobe.references.stacking import LoraStack
from noiseprobe.training.lora import TARGET_MODULES
from noiseprobe.training.losses import TrainingBatch, draw_denoiser_inputs, run_forward_pass
from tests.support import sd14, tiny
from tests.support.loaders import resolve_model_ref

RANK, WARMUP_STEPS, TIMED_STEPS = 16, 5, 30


def measure_step_seconds(base, pixels, replica_count, batch_size):
    """Return the median duration of one step, in which each replica gets `batch_size` images."""
    model = load_trainable_model(resolve_model_ref(base), DeviceConfig.select("auto", "fp32"))
    stack = LoraStack(model.denoiser, replica_count, RANK, TARGET_MODULES)
    model.denoiser = stack.denoiser.train().to(memory_format=torch.channels_last)
    parameters = [parameter for parameter in model.denoiser.parameters() if parameter.requires_grad]
    optimizer, rows, seconds = torch.optim.AdamW(parameters, fused=True), np.arange(replica_count * batch_size), []
    for step in range(WARMUP_STEPS + TIMED_STEPS):
        start_time = time.perf_counter()
        stack.route_rows((rows % replica_count).tolist())
        batch = TrainingBatch(step, pixels[rows % len(pixels)], ["a photo of sks"] * len(rows), rows)
        run_forward_pass(model, draw_denoiser_inputs(model, batch, step)).losses.mean().backward()
        gradient_norm = torch.nn.utils.clip_grad_norm_(parameters, 1)
        optimizer.step()
        optimizer.zero_grad()
        gradient_norm.item()  # waits for a GPU
        seconds.append(time.perf_counter() - start_time)
    return np.median(seconds[WARMUP_STEPS:])


def compare_step_times(base, batch_sizes):
    side = int(resolve_model_ref(base).geometry.resolution)
    pixels = tiny.generate_images(8, seed=0, size=side)
    for batch_size in batch_sizes:
        alone, together = (measure_step_seconds(base, pixels, count, batch_size) for count in (1, REPLICAS))
        print(
            f"batch size {batch_size}: {REPLICAS} x {1000 * alone:.0f} ms alone, {1000 * together:.0f} ms together "
            f"({together / (REPLICAS * alone):.2f})",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("base", nargs="?", help="by default, Stable Diffusion 1.4's architecture, which needs a GPU")
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 2, 4, 16])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        compare_step_times(arguments.base or sd14.write_inputs(Path(directory), 2)["base"], arguments.batches)
