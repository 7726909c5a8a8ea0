"""Time a fine-tuning step against a plain diffusers loop, at the same batch size and after one warm-up epoch.

python -m benchmarks.training BASE DATA [BATCH] [--steps 300]
python -m benchmarks.training --sd14    # on a GPU: Stable Diffusion 1.4's architecture, in batches of 4
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import torch
from diffusers import DDPMScheduler
from torch.optim.optimizer import register_optimizer_step_post_hook

import noiseprobe
from noiseprobe.utils.process import configure_process
from tests.support import sd14, stock
from tests.support.loaders import load_dataset, preprocess_image


def train_stock(base, entries, batch_size, step_count):
    """Run the training step of diffusers' train_text_to_image.py, in the precision that noiseprobe selects."""
    pipeline = stock.load_pipeline(base).to("cuda" if torch.cuda.is_available() else "cpu")
    unet, scheduler = pipeline.unet.train(), DDPMScheduler.from_config(pipeline.scheduler.config)
    optimizer = torch.optim.AdamW(unet.parameters(), lr=1e-5)
    resolution = unet.config.sample_size * pipeline.vae_scale_factor
    for _ in range(step_count):
        batch = [entries[index] for index in torch.randint(len(entries), (batch_size,))]
        with torch.autocast("cuda", torch.bfloat16, enabled=torch.cuda.is_available()):
            with torch.no_grad():
                images = [preprocess_image(entry.path, resolution) for entry in batch]
                latents, conditioning = stock.encode_inputs(pipeline, images, [entry.caption for entry in batch])
            noise, timesteps = torch.randn_like(latents), torch.randint(1000, (batch_size,), device=latents.device)
            output = unet(scheduler.add_noise(latents, noise, timesteps), timesteps, *conditioning).sample
            loss = (output - noise).square().mean()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(unet.parameters(), 1)
        optimizer.step()
        optimizer.zero_grad()


def measure_step_seconds(train, total_steps, timed_steps):
    """Call `train`, and return the mean duration of the last `timed_steps` of its `total_steps` optimizer steps."""
    timestamps = []

    def record_timestamp(*_):
        if torch.cuda.is_available() and len(timestamps) + 1 in (total_steps - timed_steps, total_steps):
            torch.cuda.synchronize()
        timestamps.append(time.perf_counter())

    with register_optimizer_step_post_hook(record_timestamp):
        train()
    return (timestamps[-1] - timestamps[-1 - timed_steps]) / timed_steps


def compare_step_times(base, data, batch_size, timed_steps):
    entries = load_dataset(Path(data)).entries
    total_steps = len(entries) // batch_size + 1 + timed_steps
    stock_seconds = measure_step_seconds(
        lambda: train_stock(base, entries, batch_size, total_steps), total_steps, timed_steps
    )
    with tempfile.TemporaryDirectory() as directory:
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{directory}/mlflow.db"
        settings = {"base": base, "data": data, "batch_size": batch_size, "steps": total_steps}
        configure_process()  # `noiseprobe finetune` also does this.
        seconds = measure_step_seconds(
            lambda: noiseprobe.finetune(**settings, out=f"{directory}/model"), total_steps, timed_steps
        )
    print(
        f"one step at batch size {batch_size}: noiseprobe {seconds * 1000:.0f} ms, "
        f"stock {stock_seconds * 1000:.0f} ms ({stock_seconds / seconds:.2f}x)"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("base", nargs="?")
    parser.add_argument("data", nargs="?")
    parser.add_argument("batch", nargs="?", type=int, default=16)
    parser.add_argument("--sd14", action="store_true", help="use a random model and data instead of BASE DATA BATCH")
    parser.add_argument("--steps", type=int, default=300, help="the number of timed steps")
    arguments = parser.parse_args()
    if arguments.sd14:
        with tempfile.TemporaryDirectory() as directory:
            inputs = sd14.write_inputs(Path(directory), 64)
            compare_step_times(inputs["base"], inputs["members"], 4, arguments.steps)
    elif arguments.data:
        compare_step_times(arguments.base, arguments.data, arguments.batch, arguments.steps)
    else:
        parser.error("pass --sd14, or BASE and DATA")


if __name__ == "__main__":
    main()
