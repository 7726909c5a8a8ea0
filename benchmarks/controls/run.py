"""Train models without a training record, and audit each with correct and with incorrect inputs.

Usage: python -m benchmarks.controls.run DATA WORK [--split report] [--shard 0/1] [--mistakes]

DATA holds photos.parquet and emoji.parquet, with the columns `image` and `text`. WORK caches models and results, so
that a run can resume. The controls' thresholds were tuned only on the development split.
"""

import argparse
import json
import os
from pathlib import Path

import torch
from filelock import FileLock

import noiseprobe
from benchmarks.controls.configs import SPLITS
from benchmarks.controls.models import BASE_WRITERS, SET_SIZE, load_dataset, train_model, write_image_set
from noiseprobe.utils.process import configure_process

BENCHMARKED_CONTROLS = ("view", "members-trained", "holdout-unseen")


def list_audits(config, *, with_mistakes):
    """Return each audit's name, its members and holdout as slices of the dataset, and its settings."""
    size = min(SET_SIZE, config.image_count)
    members, holdout, untrained_rows = slice(size), slice(-SET_SIZE, None), slice(-2 * SET_SIZE, -SET_SIZE)
    settings = {"resolution": config.resolution, "lora_scale": config.lora_scale}
    audits = [("sound", members, holdout, settings)]
    if with_mistakes and any(settings.values()):
        audits.append(("flags omitted", members, holdout, {}))
    if with_mistakes and config.image_count <= 2 * SET_SIZE:
        audits.append(("wrong members", untrained_rows, holdout, {}))
    if with_mistakes and config.image_count == 2 * SET_SIZE:
        audits.append(("holdout trained on", members, slice(SET_SIZE, 2 * SET_SIZE), {}))
    return audits


def train_and_audit(config, arguments):
    work_directory = arguments.work
    base, target = work_directory / "bases" / config.base, work_directory / "models" / config.name
    with FileLock(work_directory / f"{config.base}.lock"):
        if not base.exists():
            BASE_WRITERS[config.base](base)
    images, captions = load_dataset(config.dataset, arguments.data, config.seed)
    if not target.exists():
        count = config.image_count
        train_model(config, base, images[:count], captions[:count], target, arguments.device)
    for name, *slices, settings in list_audits(config, with_mistakes=arguments.mistakes):
        directory = work_directory / "audits" / config.name / name
        if not (directory / "result.json").exists():
            members, holdout = (
                write_image_set(images[rows], captions[rows], directory / group)
                for group, rows in zip(("members", "holdout"), slices, strict=True)
            )
            settings |= {"attacks": arguments.attacks, "device": arguments.device, "store": work_directory / "store"}
            noiseprobe.audit(base=base, target=target, members=members, holdout=holdout, out=directory, **settings)
        print_row(config, name, json.loads((directory / "result.json").read_text()))


def print_row(config, name, result):
    calibration = result["provenance"]["calibration"]
    failed_controls = [control["name"] for control in result["controls"] if not control["held"]]
    alarms = [control for control in failed_controls if control in BENCHMARKED_CONTROLS]
    other_alarms = [control for control in failed_controls if control not in BENCHMARKED_CONTROLS]
    cells = [
        config.name,
        name,
        result["verdict"],
        f"{result['attacks']['loss-ratio']['auc']:.3f}",
        " ".join(f"{step:.2f}" for step in calibration["optimal_steps"].values()),
        calibration["denoiser_calls"],
        calibration["view"],
        " ".join(alarms) or "-",
        " ".join(other_alarms) or "-",
    ]
    print(" | ".join(map(str, cells)), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--split", choices=SPLITS, default="report")
    parser.add_argument("--shard", default="0/1", help="INDEX/COUNT: run every COUNT-th model")
    parser.add_argument("--mistakes", action="store_true")
    parser.add_argument(
        "--attacks", nargs="+", default=["loss-ratio"], help="the attacks to run; they do not affect the controls"
    )
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    shard_index, shard_count = map(int, arguments.shard.split("/"))
    os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{arguments.work.resolve()}/mlflow-{shard_index}.db"
    configure_process()
    torch.set_num_threads(1)
    print("model | audit | verdict | loss-ratio AUC | optimal steps | added calls | view | alarms | other alarms")
    for config in SPLITS[arguments.split][shard_index::shard_count]:
        train_and_audit(config, arguments)


if __name__ == "__main__":
    main()
