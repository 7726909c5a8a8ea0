"""Measure the fraction of samples that SS-e drops, with its default threshold and each criterion.

python -m benchmarks.ss_threshold BASE DATA [EPOCHS]
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
from mlflow import MlflowClient

import noiseprobe


def print_latest_run(criterion: str) -> None:
    client = MlflowClient()
    (run,) = client.search_runs([client.get_experiment_by_name("noiseprobe").experiment_id], max_results=1)
    fractions = [point.value for point in client.get_metric_history(run.info.run_id, "train/dropped_share")]
    print(
        f"{criterion}: threshold {run.data.params['training.ss_threshold']}, dropped {np.mean(fractions):.0%} overall "
        f"and {np.mean(fractions[-len(fractions) // 5 :]):.0%} in the last fifth of training",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("base")
    parser.add_argument("data")
    parser.add_argument("epochs", nargs="?", type=int, default=60)
    settings = vars(parser.parse_args())
    with tempfile.TemporaryDirectory() as directory:
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{directory}/mlflow.db"
        for criterion in ("gap", "token"):
            noiseprobe.finetune(**settings, out=Path(directory, criterion), defense="ss-e", ss_criterion=criterion)
            print_latest_run(criterion)


if __name__ == "__main__":
    main()
