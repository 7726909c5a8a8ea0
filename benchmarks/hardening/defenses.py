"""Each defense at the same step count on the development photos: its cost, its gain, and its leak to two attackers.

python -m benchmarks.hardening.defenses CIFAR WORK
"""

import argparse
import shutil
import time
from pathlib import Path

import noiseprobe
from benchmarks.hardening.data import get_narrowed_task, get_photo_task
from noiseprobe.report.messages import format_auc
from noiseprobe.report.utility import format_loss_gain
from noiseprobe.utils.process import configure_process

STEP_COUNT = 100
LEARNING_RATES = {"none": 5e-4, "bias-only": 5e-3, "distill": 5e-4, "distill-samples": 5e-4}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    arguments = parser.parse_args()
    configure_process()
    task = get_narrowed_task(get_photo_task(arguments.data, arguments.work, "development"))
    directory = arguments.work / "defenses"
    shutil.rmtree(directory, ignore_errors=True)
    split = noiseprobe.split(task.data, out=directory / "data")
    settings = {"base": task.base, "store": directory / "store"}
    noiseprobe.finetune(**settings, data=split.members, steps=1, out=directory / "warm-up")

    def audit_model(model):
        return noiseprobe.audit(
            **settings,
            target=model,
            members=split.members,
            holdout=split.holdout,
            attack="reference-loss",
            extraction_samples=0,
            out=directory / "audit",
        )

    for defense, learning_rate in LEARNING_RATES.items():
        start_time = time.process_time()
        training = {"defense": defense, "learning_rate": learning_rate, "steps": STEP_COUNT, "ema": True}
        model = noiseprobe.finetune(**settings, **training, data=split.members, out=directory / defense)
        seconds = time.process_time() - start_time
        informed_result = audit_model(model)
        (model / "noiseprobe.json").unlink()
        aucs = [format_auc(result.attacks["reference-loss"]) for result in (informed_result, audit_model(model))]
        print(
            "", defense, f"{seconds:.0f} s", format_loss_gain(informed_result.utility), *aucs, "", sep=" | ", flush=True
        )


if __name__ == "__main__":
    main()
