"""Time each command and pipeline on a small and a large dataset. A tiny model exposes noiseprobe's own overhead.

python -m benchmarks.scale [IMAGES ...]
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np

REPOSITORY_ROOT = Path(__file__).parents[2]
DEFAULT_IMAGE_COUNTS = 100, 10_000
SCORE_COUNTS = 100, 1_000_000
AUDIT_SETTINGS = {"attack": "probe", "inversion_steps": 4, "sampling_steps": 4, "reference_models": 0}
VERDICT_EXIT_STATUSES = 0, 3, 4
CLI_ARGUMENTS = "-m", "noiseprobe"
# kfp.local raises an error when the gate step fails, but such a run has finished and has a verdict.
PIPELINE_SCRIPT = """
from kfp import components, local
local.init(local.SubprocessRunner(use_venv=False))
try:
    components.load_component_from_file({path!r})(**{parameters!r})
except RuntimeError as error:
    assert "gate" in str(error), error
"""


def time_python(
    title: str, directory: Path, *arguments: object, store_name: str | None = None, cwd: Path | None = None
) -> None:
    """Run Python in `cwd` or `directory`, and print its wall time and peak memory. The default store is a new one."""
    environment = {
        "NOISEPROBE_STORE": str(directory / store_name) if store_name else tempfile.mkdtemp(dir=directory),
        "MLFLOW_TRACKING_URI": f"sqlite:///{directory}/mlflow.db",
        "XDG_DATA_HOME": str(directory / "home"),
    }
    command, log_path = [sys.executable, *map(str, arguments)], directory / "log"
    start_time = time.perf_counter()
    with log_path.open("w") as log:
        process = subprocess.Popen(command, cwd=cwd or directory, env=os.environ | environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in VERDICT_EXIT_STATUSES:
        sys.exit(log_path.read_text())
    print(f"{title:<44}{time.perf_counter() - start_time:6.1f} s {usage.ru_maxrss / 1024:6.0f} MB", flush=True)


def format_options(settings: Mapping[str, object]) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]


def time_image_workflows(directory: Path, count: int) -> None:
    """Time every command and pipeline that takes images, on the dataset of `count` images."""

    def time_command(name: str, *arguments: object, suffix: str = "", store_name: str | None = None) -> None:
        time_python(f"{name}{suffix}, {count:,}", directory, *CLI_ARGUMENTS, name, *arguments, store_name=store_name)

    def time_pipeline(name: str, suffix: str = "", **parameters: object) -> None:
        script = PIPELINE_SCRIPT.format(
            path=str(REPOSITORY_ROOT / f"pipelines/compiled/{name}.yaml"),
            parameters=parameters | {"settings": json.dumps(AUDIT_SETTINGS)},
        )
        time_python(f"pipeline {name}{suffix}, {count:,}", directory, "-c", script)

    members, holdout, target = f"data{count}/members", f"data{count}/holdout", f"model{count}"
    inputs = {"base": "base", "target": target, "members": members, "holdout": holdout}
    model_name, store_name = f"registered{count}", f"store{count}"
    training = {"base": "base", "data": members, "holdout": holdout, "register_as": model_name}
    time_command("split", f"photos{count}", f"--out=data{count}")
    time_command("finetune", *format_options(training), f"--out={target}", "--epochs=1")
    time_command("inspect", *format_options(inputs))
    for suffix in ("", " repeated"):
        time_command(
            "audit", *format_options(inputs | AUDIT_SETTINGS), "--out=out", suffix=suffix, store_name=store_name
        )
    time_command("publish", "out")
    time_command("purge", f"--data=data{count}", "--yes", store_name=store_name)
    (directory / "study.json").write_text(json.dumps(inputs | AUDIT_SETTINGS))
    time_command("study", "sweep", "--vary=distance=l2,l1", "--config=study.json", "--out=study")
    script = f"import noiseprobe; noiseprobe.audit(out='out', **{inputs | AUDIT_SETTINGS})"
    time_python(f"audit from Python, {count:,}", directory, "-c", script)
    time_pipeline("audit", **inputs)

    unrecorded_inputs = inputs | {"target": f"unrecorded{count}"}
    shutil.copytree(directory / target / "unet", directory / unrecorded_inputs["target"] / "unet")
    time_command("audit", *format_options(unrecorded_inputs | AUDIT_SETTINGS), "--out=out", suffix=" without a record")
    time_pipeline("audit", suffix=" without a record", **unrecorded_inputs)
    time_pipeline("audit-new-models", models=model_name)
    for name in ("finetune-and-audit", "compare-defenses"):
        time_pipeline(name, base="base", data=f"photos{count}", training="{epochs: 1}")
    startup_arguments = "-m", "benchmarks.scale.pod_startup", directory / "base", directory / target
    time_python("startup of a generate pod", directory, *startup_arguments, cwd=REPOSITORY_ROOT)


def time_evaluate(directory: Path, count: int) -> None:
    scores_path = directory / f"scores{count}.csv"
    table = np.column_stack([np.random.default_rng(0).normal(size=count), np.arange(count) % 2])
    np.savetxt(scores_path, table, ("%.6f", "%d"), ",", header="score,member", comments="")
    time_python(f"evaluate, {count:,} scores", directory, *CLI_ARGUMENTS, "evaluate", scores_path, "--out=out")


def run_benchmark(directory: Path, image_counts: list[int]) -> None:
    # A child process's peak memory starts at its parent's, so this process must not import torch.
    subprocess.run([sys.executable, "-m", "benchmarks.scale.inputs", directory, *map(str, image_counts)], check=True)
    time_python("--help", directory, *CLI_ARGUMENTS, "--help")
    for count in image_counts:
        time_image_workflows(directory, count)
    for count in SCORE_COUNTS:
        time_evaluate(directory, count)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        run_benchmark(Path(temporary_directory), [int(count) for count in sys.argv[1:] or DEFAULT_IMAGE_COUNTS])
