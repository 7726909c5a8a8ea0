"""The lab benchmark's configs, and its entry point on a tiny model."""

import subprocess
import sys

import yaml

from benchmarks.controls.models import FinetuneConfig
from noiseprobe.config.spec import AuditSpec, FinetuneSpec
from tests.support import tiny
from tests.support.servers import REPOSITORY_ROOT

CONFIG_DIRECTORY = REPOSITORY_ROOT / "benchmarks" / "lab" / "configs"


def test_lab_configs_contain_valid_settings():
    configs = [yaml.safe_load(path.read_text(encoding="utf-8")) for path in CONFIG_DIRECTORY.iterdir()]
    for config in configs:
        AuditSpec.build(target="target", holdout="holdout", out="out", **config["audit"])
        for overrides in config["targets"].values():
            if "external" in overrides:
                FinetuneConfig("base", "data", 1, **overrides["external"])
            else:
                FinetuneSpec.build(base="base", data="data", out="out", **config["training"] | overrides)
    assert len(configs) == 9


def test_lab_run_prints_result_tables(ddpm, tmp_path):
    config = {"base": str(ddpm.base), "images": {"reporting": 16}, "training": {"steps": 2}, "targets": {"light": {}}}
    (tmp_path / "lab.yaml").write_text(
        yaml.safe_dump(config | {"audit": {"inversion_steps": 3, "sampling_steps": 3, "extraction_samples": 8}})
    )
    data_directory = tiny.write_dataset(tmp_path / "data", tiny.generate_images(20, 0))
    command = [sys.executable, "-m", "benchmarks.lab.run", tmp_path / "lab.yaml", data_directory, tmp_path / "work"]
    output = subprocess.check_output(command, cwd=REPOSITORY_ROOT, text=True)
    assert "members=8 holdout=8" in output
    assert "| secmi | 12 | 12 |" in output
