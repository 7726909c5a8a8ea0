"""Run `harden` on one task, and compare its result with the undefended model and with the paper's defenses.

python -m benchmarks.hardening {photos,emoji} {full,lora} DATA WORK [--stages harden paper]
"""

import argparse
import json
import time
from functools import partial
from pathlib import Path

import noiseprobe
from benchmarks.hardening.data import get_emoji_task, get_narrowed_task, get_photo_task
from noiseprobe.report.utility import format_estimate
from noiseprobe.schemas.hardening import Hardening
from noiseprobe.utils.process import configure_process

TRAINING = {"full": {"learning_rate": 5e-4}, "lora": {"lora_rank": 16, "learning_rate": 2e-3}}
AUDIT = {"extractor_size": 56, "extraction_samples": 256}
MAX_EPOCHS = 20
PAPER_LENGTHS = (1 / 16, 1 / 32, 1 / 64, 1 / 128)  # of the undefended model's best step count


def audit_final_split(directory, target, name, **settings):
    datasets = {"members": directory / "data/final-members", "holdout": directory / "data/holdout"}
    store = directory.parent / "store"
    return noiseprobe.audit(target=target, **datasets, out=directory / "comparison" / name, store=store, **settings)


def print_row(name, result, baseline):
    auc = max(attack.auc for attack in result.attacks.values())
    gains = []
    for field in ("loss_gain", "kid_gain"):
        gain, baseline_gain = (getattr(audit.utility, field) for audit in (result, baseline))
        fraction = f" = {gain.value / baseline_gain.value:.0%}" if gain and baseline_gain.interval[0] > 0 else ""
        gains.append(f"{field} {format_estimate(gain, '.3g')}{fraction}")
    print(f"{name}: {result.verdict}, highest AUC {auc:.3f}", *gains, sep="; ", flush=True)


def audit_undefended(directory):
    target = directory / "candidates/undefended/model"
    return audit_final_split(directory, target, "undefended", attack="loss-ratio", reference_models=0, **AUDIT)


def run_search(task, directory, training, budget):
    start_time = time.process_time()
    store = directory.parent / "store"
    hardening = noiseprobe.harden(
        **task._asdict(), **training, **AUDIT, epochs=MAX_EPOCHS, budget=budget, out=directory, store=store
    )
    print(f"harden: {time.process_time() - start_time:.0f} CPU seconds, {hardening.counts}")
    print((directory / "summary.md").read_text(encoding="utf-8"))
    baseline = audit_undefended(directory)
    print_row("undefended, loss-ratio only", baseline, baseline)
    print_row(
        hardening.outcome.name, noiseprobe.Result(**json.loads((directory / "result.json").read_text())), baseline
    )


def stop_paper_defense_early(task, directory, training):
    """Halve the steps until `reference-loss` is within the limits. Choosing on the final split favors this model."""
    best_step = Hardening.model_validate_json((directory / "harden.json").read_bytes()).candidates[0].best_step
    for length in PAPER_LENGTHS:
        step_count = max(1, round(length * best_step))
        name = f"ss-e+augment-{step_count}"
        model = noiseprobe.finetune(
            base=task.base,
            data=directory / "data/members",
            defense="ss-e+augment",
            steps=step_count,
            out=directory / "comparison" / f"{name}-model",
            store=directory.parent / "store",
            **training,
        )
        result = audit_final_split(directory, model, name, attack="reference-loss", extraction_samples=0)
        print_row(name, result, audit_undefended(directory))
        if all(attack.standing == "inside" for attack in result.attacks.values()):
            break


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=("photos", "emoji"))
    parser.add_argument("kind", choices=TRAINING)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--budget", type=int)
    parser.add_argument("--stages", nargs="+", choices=("harden", "paper"), default=("harden", "paper"))
    arguments = parser.parse_args()
    configure_process()
    get_task = partial(get_photo_task, split="reporting") if arguments.task == "photos" else get_emoji_task
    task, training = get_narrowed_task(get_task(arguments.data, arguments.work)), TRAINING[arguments.kind]
    directory = arguments.work / f"harden-{arguments.kind}"
    if "harden" in arguments.stages:
        run_search(task, directory, training, arguments.budget)
    if "paper" in arguments.stages:
        stop_paper_defense_early(task, directory, training)


if __name__ == "__main__":
    main()
