"""Attack dp-sgd with canaries, with its noise intact, reduced and removed.

    python -m benchmarks.hardening.canaries BASE

BASE is a text-to-image model, such as the photo base of `benchmarks.hardening.data`.
"""

import argparse
import os
import tempfile
from pathlib import Path

from sklearn.metrics import roc_auc_score

from noiseprobe.utils.process import configure_process
from tests.support import canaries

EXPERIMENTS = {  # the function, its settings, and the factors of the noise
    "gradient": (
        canaries.run_gradient_canaries,
        {"canary_count": 4096, "lora_rank": 8, "steps": 16, "batch_size": 512},
        (1, 0.125, 0),
    ),
    "image": (
        canaries.run_image_canaries,
        {"canary_count": 256, "steps": 128, "batch_size": 32, "noise_draws": 1, "learning_rate": 1e-6},
        (0, 1),
    ),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("base", type=Path)
    parser.add_argument("--canaries", nargs="+", choices=EXPERIMENTS, default=list(EXPERIMENTS))
    parser.add_argument("--epsilon", type=float, default=1.0)
    parser.add_argument("--resolution", type=int, default=32)
    parser.add_argument("--seed", type=int, default=0, help="seeds the canaries and their inclusion")
    arguments = parser.parse_args()
    configure_process()
    with tempfile.TemporaryDirectory() as root:
        os.environ.update(NOISEPROBE_STORE=f"{root}/store", MLFLOW_TRACKING_URI=f"sqlite:///{root}/mlflow.db")
        for name in arguments.canaries:
            run_canaries, settings, noise_factors = EXPERIMENTS[name]
            settings = settings | {"size": arguments.resolution, "seed": arguments.seed, "epsilon": arguments.epsilon}
            for factor in noise_factors:
                with canaries.scale_privacy_noise(factor):
                    scores, is_included = run_canaries(arguments.base, Path(root, f"{name} {factor}"), **settings)
                bound = canaries.compute_canary_bound(scores, is_included)
                print(
                    f"{len(scores)} {name} canaries, noise x{factor}: AUC {roc_auc_score(is_included, scores):.3f}, "
                    f"epsilon >= {bound:.2f}, {'contradicts' if bound > arguments.epsilon else 'consistent with'} "
                    f"the claim of {arguments.epsilon:g}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
