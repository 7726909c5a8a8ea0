"""Time audits against stock diffusers, as whole processes on the same images.

    python -m benchmarks.speed --base MODEL --target MODEL --members DATA --holdout DATA [--steps 100 50]
    python -m benchmarks.speed --sd14 128    # on a GPU: Stable Diffusion 1.4's architecture, with 128 images

The stock loop computes only the target's scores. noiseprobe also generates with the base for the shift control, runs
the sanity controls, and writes the report and the MLflow run. On a GPU, both run in half precision.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

INPUT_TYPES = {"base": str, "target": str, "members": Path, "holdout": Path}
VERDICT_EXIT_STATUSES = (0, 3, 4)


def time_module(module: str, *options: str, **environment: str) -> float:
    """Run `python -m module`, and return its wall time in seconds, or infinity if it runs out of GPU memory."""
    start_time = time.perf_counter()
    command = [sys.executable, "-m", module, *options]
    process = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if "OutOfMemoryError" in process.stderr:
        return math.inf
    if process.returncode not in VERDICT_EXIT_STATUSES:
        sys.exit(process.stderr)
    return time.perf_counter() - start_time


def compare_with_stock(arguments: argparse.Namespace, directory: Path) -> None:
    input_options = [f"--{name}={getattr(arguments, name)}" for name in INPUT_TYPES]

    def time_audit(store_name: str, *options: str) -> float:
        return time_module(
            "noiseprobe",
            *("audit", *input_options, f"--out={directory}/out", f"--store={directory}/{store_name}", *options),
            "--reference-models=0",  # The stock loop has no counterpart to the second stage,
            "--extraction-samples=0",  # nor to the search for copies.
            MLFLOW_TRACKING_URI=f"sqlite:///{directory}/mlflow.db",
            TORCHINDUCTOR_CACHE_DIR=tempfile.mkdtemp(dir=directory),  # A new pod also starts with an empty cache.
        )

    time_audit("warmup", "--attack=pia")  # This creates MLflow's database and loads the models into the page cache.

    inversion_steps, sampling_steps = arguments.steps
    step_options = f"--inversion-steps={inversion_steps}", f"--sampling-steps={sampling_steps}"
    probe_options = "--attack=probe", *step_options
    if arguments.compile:
        print(f"probe with --compile: {time_audit('compiled', *probe_options, '--compile'):.1f} s", flush=True)
        # With another step count, the store has the compiled kernels but none of the model outputs.
        seconds = time_audit("compiled", *probe_options, f"--inversion-steps={inversion_steps - 1}", "--compile")
        print(f"probe with --compile and cached kernels: {seconds:.1f} s", flush=True)
    probe_seconds = time_audit("probe", *probe_options)
    scores = pq.read_table(directory / "out" / "scores.parquet").sort_by(
        [("group", "descending"), ("file", "ascending")]
    )
    seconds_per_image = probe_seconds / len(scores)
    print(f"probe, {len(scores)} images: {probe_seconds:.1f} s, or {seconds_per_image:.3f} s per image", flush=True)
    default_seconds = time_audit("default")
    print(f"default preset: {default_seconds:.1f} s", flush=True)
    print("default preset, repeated:", *(f"{time_audit('default'):.1f} s" for _ in range(3)), flush=True)

    for batch_size in arguments.batches:
        stock_options = *input_options, *step_options, f"--batch-size={batch_size}", f"--scores={directory}/stock.npy"
        if math.isinf(seconds := time_module("benchmarks.stock_probe", *stock_options)):
            print(f"stock, batch {batch_size}: out of memory", flush=True)
            continue
        max_error = np.abs(np.load(directory / "stock.npy") - np.asarray(scores["score"])).max()
        ratios = f"{seconds / probe_seconds:.2f}x probe, {seconds / default_seconds:.2f}x the default preset"
        print(f"stock, batch {batch_size}: {seconds:.1f} s ({ratios}), scores within {max_error:.1e}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, input_type in INPUT_TYPES.items():
        parser.add_argument(f"--{name}", type=input_type)
    parser.add_argument("--sd14", type=int, metavar="IMAGES", help="use random models and data as the four inputs")
    parser.add_argument("--steps", type=int, nargs=2, default=[100, 50], metavar=("INVERSION", "SAMPLING"))
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 32], help="the stock loop's batch sizes")
    parser.add_argument("--compile", action="store_true", help="also time noiseprobe with --compile")
    arguments = parser.parse_args()
    if not arguments.sd14 and not all(getattr(arguments, name) for name in INPUT_TYPES):
        parser.error("pass --sd14, or --base, --target, --members and --holdout")
    with tempfile.TemporaryDirectory() as directory:
        if arguments.sd14:
            from tests.support.sd14 import write_inputs

            vars(arguments).update(write_inputs(Path(directory), arguments.sd14))
        compare_with_stock(arguments, Path(directory))


if __name__ == "__main__":
    main()
