"""Run the compare-defenses pipeline with kfp.local, on a tiny Stable Diffusion and synthetic images.

    python -m benchmarks.defenses DIRECTORY

It demonstrates the pipeline and MLflow's comparison view. It does not measure the defenses' effect on a real model.
"""

import os
import sys
from pathlib import Path

from kfp import components, local

from tests.support import tiny

PIPELINE_PATH = Path(__file__).parent.parent / "pipelines" / "compiled" / "compare-defenses.yaml"


def main() -> None:
    directory = Path(sys.argv[1]).resolve()
    base = tiny.save_stable_diffusion(directory / "base", version=1)
    data_directory = tiny.write_dataset(
        directory / "images", tiny.generate_images(200, seed=31), tiny.generate_captions(200, seed=31)
    )
    os.environ["NOISEPROBE_STORE"] = str(directory / "store")
    os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{directory}/mlflow.db"
    local.init(local.SubprocessRunner(use_venv=False), pipeline_root=str(directory / "runs"))
    components.load_component_from_file(PIPELINE_PATH)(
        base=str(base),
        data=str(data_directory),
        training="{epochs: 120, learning_rate: 0.002}",
        settings="{attack: [probe, loss-ratio], inversion_steps: 20, sampling_steps: 20}",
    )
    print(next(directory.glob("runs/*/finish-comparison/summary")).read_text())


if __name__ == "__main__":
    main()
