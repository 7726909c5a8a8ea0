"""Train a lab's models, audit them, and print the tables of docs/lab.md. Run it again to resume.

python -m benchmarks.lab.run CONFIG DATA WORK [--split development] [--stages ...] [--targets ...]
"""

import argparse
import shutil
from functools import partial
from pathlib import Path

from PIL import Image, ImageFilter

import noiseprobe
from benchmarks.lab.cost import write_costs
from benchmarks.lab.lab import Lab
from benchmarks.lab.precision import compare_precision
from benchmarks.lab.tables import print_tables
from benchmarks.lab.transfer import run_transfer, run_transfer_null

BLUR_RADIUS_FRACTION = 1 / 32  # This is relative to the image's width.
DEFAULT_STAGES = ["attack", "cost", "tables"]
PROBE_SWEEPS = {
    "inversion": {"inversion_steps": [10, 100]},
    "sampling": {"sampling_steps": [10, 50]},
    "distance": {"distance": ["l2", "l1", "cosine"]},
}


def train_targets(lab: Lab, target_names):
    for name in target_names:
        lab.get_or_train_target(name)


def audit_targets(lab: Lab, target_names):
    for name in target_names:
        _run_all_attacks(lab, name, **lab.get_target_settings(name))


def audit_null_model(lab: Lab, target_names):
    """Audit a target of the other split, which was trained on neither this split's members nor its holdout."""
    name = "heavy" if "heavy" in target_names else target_names[0]
    _run_all_attacks(lab, "null", target=lab.get_or_train_target(name, lab.other_split), **lab.audit_settings)


def audit_blurred_members(lab: Lab, target_names):
    """Audit the first target with blurred members, which is a distribution shift that the controls must detect."""
    directory = lab.get_output_path("blurred-members")
    shutil.copytree(lab.get_or_create_datasets()["members"], directory, dirs_exist_ok=True)
    for path in (path for path in directory.rglob("*") if path.suffix in Image.registered_extensions()):
        with Image.open(path) as image:
            image.convert("RGB").filter(ImageFilter.GaussianBlur(BLUR_RADIUS_FRACTION * image.width)).save(path)
    settings = lab.audit_settings | {"members": directory, "attack": "loss-ratio"}
    target = lab.get_or_train_target(target_names[0])
    noiseprobe.audit(target=target, out=lab.get_output_path("audits", "blurred"), **settings)


def run_studies(lab: Lab, target_names):
    def run_study(kind, name=None, **settings):
        directory = lab.get_output_path("studies", name or kind)
        if not (directory / "study.json").exists():
            noiseprobe.study(kind, out=directory, **lab.audit_settings, **settings)

    heavy_target, light_target = lab.get_or_train_target("heavy"), lab.get_or_train_target("light")
    run_study("snr")
    for kind in ("checkpoints", "attention", "weights"):
        run_study(kind, models=[f"light={light_target}", f"heavy={heavy_target}"])
    for kind in ("noise", "tokens"):
        run_study(kind, target=heavy_target)
    for name, vary in PROBE_SWEEPS.items():
        run_study("sweep", f"sweep-{name}", target=heavy_target, attack="probe", vary=vary)
    run_study("sweep", "sweep-plus", target=light_target, attack="probe-plus", vary={"plus_steps": [None, 10, 50]})
    compared_names = [name for name in ("heavy", "augment", "ss-e", "ss-e+augment") if name in target_names]
    run_study("defenses", models=[f"{name}={lab.get_or_train_target(name)}" for name in compared_names])


def _run_all_attacks(lab: Lab, audit_name, **settings):
    output_directory = lab.get_output_path("audits", audit_name)
    noiseprobe.audit(out=output_directory, **settings, **lab.all_attack_settings)


STAGES = {
    "train": train_targets,
    "attack": audit_targets,
    "null": audit_null_model,
    "transfer": run_transfer,
    "transfer-null": run_transfer_null,
    "blurred": audit_blurred_members,
    "cost": write_costs,
    "studies": run_studies,
    "fp16": partial(compare_precision, precision="fp16"),
    "bf16": partial(compare_precision, precision="bf16"),
    "tables": print_tables,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("config", help="the stem of a file in configs/, or the path of another YAML file")
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--split", choices=["development", "reporting"], default="reporting")
    parser.add_argument("--stages", nargs="+", choices=STAGES, help="the stages to run (default: the config's)")
    parser.add_argument("--targets", nargs="+", help="the targets to use (default: all in the config)")
    arguments = parser.parse_args()
    lab = Lab(arguments.config, arguments.data, arguments.work.resolve(), arguments.split)
    for stage in arguments.stages or lab.config.get("stages", DEFAULT_STAGES):
        STAGES[stage](lab, arguments.targets or list(lab.config["targets"]))


if __name__ == "__main__":
    main()
