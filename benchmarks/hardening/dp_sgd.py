"""Measure the step time of dp-sgd and its gain over the base on held-out images, beside a plain fine-tune.

    python -m benchmarks.hardening.dp_sgd BASE DATA

A quarter of DATA is held out. The gain is the relative decrease of its denoising loss, with a 95% interval over the
images. The plain fine-tune has the default batch size and learning rate, and the same number of epochs.
"""

import argparse
import json
import os
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

import noiseprobe
from benchmarks.hardening.data import write_dataset
from noiseprobe.training.losses import TrainingBatch, draw_denoiser_inputs, run_forward_pass
from noiseprobe.utils.process import configure_process
from tests.support.loaders import load_dataset, load_local_model, preprocess_image

HOLDOUT_FRACTION = 0.25
EVALUATION_DRAWS = 4


@torch.no_grad()
def compute_losses(model_directory, pixels, captions):
    """Return the mean training loss of each image. Every model gets the same timesteps and noise."""
    model, batch = load_local_model(model_directory), TrainingBatch(0, pixels, captions, range(len(pixels)))
    passes = (run_forward_pass(model, draw_denoiser_inputs(model, batch, seed)) for seed in range(EVALUATION_DRAWS))
    return torch.stack([forward_pass.losses for forward_pass in passes]).mean(dim=0).cpu().numpy()


def run_timed_finetune(**settings):
    """Return the training record, and the mean CPU seconds of the last half of the steps, whose latents are cached."""
    times = []
    with register_optimizer_step_post_hook(lambda *_: times.append(time.process_time())):
        directory = noiseprobe.finetune(device="cpu", **settings)
    return json.loads((directory / "noiseprobe.json").read_text()), np.diff(times[len(times) // 2 :]).mean()


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("base", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--epsilons", nargs="+", type=float, default=[0, 1, 4], help="0 is a plain fine-tune")
    parser.add_argument("--ranks", nargs="+", type=int, default=[8, 0], help="0 is a full fine-tune")
    parser.add_argument("--learning-rates", nargs="+", type=float, default=[None])
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--noise-draws", type=int, default=2)
    parser.add_argument("--resolution", type=int, default=32)
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    configure_process()
    entries = load_dataset(arguments.data).entries
    entries = [entries[index] for index in np.random.default_rng(0).permutation(len(entries))]
    holdout_count = round(HOLDOUT_FRACTION * len(entries))
    pixels = np.stack([preprocess_image(entry.path, arguments.resolution) for entry in entries[:holdout_count]])
    captions = [entry.caption for entry in entries[:holdout_count]]
    base_losses = compute_losses(arguments.base, pixels, captions)
    with tempfile.TemporaryDirectory() as root:
        os.environ.update(NOISEPROBE_STORE=f"{root}/store", MLFLOW_TRACKING_URI=f"sqlite:///{root}/mlflow.db")
        write_dataset(entries[holdout_count:], Path(root, "members"))
        runs = product(arguments.ranks, arguments.epsilons, arguments.learning_rates)
        for index, (rank, epsilon, learning_rate) in enumerate(runs):
            output_directory = Path(root, str(index))
            record, step_seconds = run_timed_finetune(
                base=arguments.base,
                data=Path(root, "members"),
                out=output_directory,
                resolution=arguments.resolution,
                lora_rank=rank or None,
                epochs=arguments.epochs,
                learning_rate=learning_rate,
                **({"defense": "dp-sgd", "epsilon": epsilon, "noise_draws": arguments.noise_draws} if epsilon else {}),
            )
            losses = compute_losses(output_directory, pixels, captions)
            gains = (base_losses - losses) / base_losses.mean()
            row_count = record["batch_size"] * (arguments.noise_draws if epsilon else 1)
            print(
                f"{f'LoRA {rank}' if rank else 'full'}, {f'epsilon {epsilon:g}' if epsilon else 'plain'}: "
                f"gain {gains.mean():.2%} +- {1.96 * gains.std(ddof=1) / np.sqrt(len(gains)):.2%}, "
                f"{record['steps']} steps of {record['batch_size']} at {record['learning_rate']:g}, "
                f"{step_seconds:.3f} s per step, {1000 * step_seconds / row_count:.1f} ms per denoiser row",
                flush=True,
            )


if __name__ == "__main__":
    main()
