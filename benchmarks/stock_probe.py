"""Compute the `probe` scores with stock diffusers. `benchmarks.speed` times this module as a process."""

import argparse
from pathlib import Path

import numpy as np
import torch

from tests.support import stock
from tests.support.loaders import load_dataset, preprocess_image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--base", "--target"):
        parser.add_argument(name, required=True)
    for name in ("--members", "--holdout", "--scores"):
        parser.add_argument(name, type=Path, required=True)
    for name in ("--inversion-steps", "--sampling-steps", "--batch-size"):
        parser.add_argument(name, type=int, required=True)
    arguments = parser.parse_args()

    base, target = stock.load_pipeline(arguments.base), stock.load_pipeline(arguments.target)
    if torch.cuda.is_available():
        base, target = (pipeline.to("cuda", torch.float16) for pipeline in (base, target))
    resolution = target.unet.config.sample_size * getattr(target, "vae_scale_factor", 1)
    entries = [
        entry
        for directory in (arguments.members, arguments.holdout)
        for entry in load_dataset(directory, captioned=hasattr(target, "vae")).entries
    ]
    images = [preprocess_image(entry.path, resolution) for entry in entries]
    captions = [entry.caption for entry in entries]
    scores = stock.compute_probe_scores(
        base,
        target,
        images,
        captions,
        arguments.inversion_steps,
        arguments.sampling_steps,
        batch_size=arguments.batch_size,
    )
    np.save(arguments.scores, scores)


if __name__ == "__main__":
    main()
