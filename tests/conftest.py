"""Fixtures that unit and integration tests share."""

import os
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest
import torch
from filelock import FileLock
from huggingface_hub.constants import HF_HOME
from typer.testing import CliRunner

import noiseprobe
from noiseprobe.cli import app
from noiseprobe.config import defaults
from noiseprobe.steps.inputs.extractor import DEFAULT_EXTRACTOR_VARIABLE
from tests.support import tiny, tiny_families
from tests.support.attack_references import CAPTIONS, IMAGES
from tests.support.controls import MIN_EXTRACTION_SAMPLES

pytest_plugins = ["tests.support.servers"]

# One thread for each worker: tests run in parallel, and trained weights must not depend on the core count.
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)

defaults.MIN_EXTRACTION_SAMPLES = MIN_EXTRACTION_SAMPLES

FAST_SETTINGS = {"inversion_steps": 20, "sampling_steps": 20, "reference": {"epochs": 1}}


def pytest_collection_modifyitems(items):
    """Schedule the slowest file first, so that the workers finish at about the same time."""
    items.sort(key=lambda item: item.path.name != "test_pipelines.py")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session", autouse=True)
def isolated_home(tmp_path_factory):
    """Redirect the default store and MLflow database to a temporary directory. The Hub cache stays shared."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name, directory in {
            "HF_HOME": HF_HOME,
            "XDG_CACHE_HOME": home / "cache",
            "XDG_DATA_HOME": home / "data",
        }.items():
            patch.setenv(name, str(directory))
        for name in [
            name
            for name in os.environ
            if name.startswith(("MLFLOW_TRACKING", "MLFLOW_EXPERIMENT", "NOISEPROBE_", "AWS_", "KF_"))
        ]:
            patch.delenv(name)
        yield home


@pytest.fixture(scope="session", autouse=True)
def tiny_default_extractor(isolated_home, get_shared_directory):
    """Replace the default extractor, in subprocesses too. The real one would dominate the time of every audit."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(DEFAULT_EXTRACTOR_VARIABLE, str(get_shared_directory("default extractor", tiny.save_extractor)))
        yield


@pytest.fixture(scope="session")
def get_shared_directory(tmp_path_factory, worker_id):
    """Return a function that creates a named directory with `populate`, once for all workers."""
    shared_root = tmp_path_factory.getbasetemp()
    shared_root = shared_root if worker_id == "master" else shared_root.parent

    def get_directory(name, populate):
        with FileLock(shared_root / f"{name}.lock"):
            if not (shared_root / name).exists():
                (shared_root / name).mkdir()
                populate(shared_root / name)
        return shared_root / name

    return get_directory


def create_subject(get_shared_directory, name, save_base, image_count, **training):
    """Return a base, members and a holdout of `image_count` images each, and a target that overfits the members."""

    def populate(root):
        for seed, part in enumerate(("members", "holdout"), start=1):
            captions = None if name == "ddpm" else tiny.generate_captions(image_count, seed)
            tiny.write_dataset(root / part, tiny.generate_images(image_count, seed), captions)
        base = save_base(root / "base")
        noiseprobe.finetune(base=base, data=root / "members", out=root / "target", device="cpu", **training)

    root = get_shared_directory(name, populate)
    return SimpleNamespace(**{part: root / part for part in ("base", "target", "members", "holdout")})


@pytest.fixture(scope="session")
def ddpm(get_shared_directory):
    return create_subject(get_shared_directory, "ddpm", tiny.save_ddpm, 24, steps=700, learning_rate=2e-3)


@pytest.fixture(scope="session")
def sd1(get_shared_directory):
    return create_subject(
        get_shared_directory,
        "sd1",
        lambda directory: tiny.save_stable_diffusion(directory, 1),
        16,
        steps=400,
        learning_rate=2e-3,
    )


@pytest.fixture(scope="session")
def sd2(get_shared_directory):
    return create_subject(
        get_shared_directory,
        "sd2",
        lambda directory: tiny.save_stable_diffusion(directory, 2),
        16,
        steps=120,
        learning_rate=1e-3,
    )


@pytest.fixture(scope="session")
def get_family_base(get_shared_directory):
    """Return a function that returns the directory of a tiny model of a family from "sdxl" onward."""
    return lambda name: get_shared_directory(name, lambda root: tiny_families.save_family(root / "base", name)) / "base"


@pytest.fixture
def audit(tmp_path):
    """Return a function that audits a subject on the CPU in few steps. Keywords override its settings."""

    def audit_subject(subject, **settings):
        return noiseprobe.audit(**vars(subject) | FAST_SETTINGS | {"out": tmp_path / "out", "device": "cpu"} | settings)

    return audit_subject


@pytest.fixture
def train_briefly(tmp_path_factory):
    """Return a function that creates a subject whose target is trained for too few steps to leak."""

    def train_subject(subject, members, holdout):
        target = tmp_path_factory.mktemp("brief") / "target"
        noiseprobe.finetune(base=subject.base, data=members, out=target, steps=2, learning_rate=2e-4, device="cpu")
        return SimpleNamespace(base=subject.base, target=target, members=members, holdout=holdout)

    return train_subject


@pytest.fixture
def read_scores(tmp_path):
    """Return a function that reads an attack's scores from the last audit: members, then holdout, by file name."""

    def read_column(attack, column="score"):
        rows = [
            row for row in pq.read_table(tmp_path / "out" / "scores.parquet").to_pylist() if row["attack"] == attack
        ]
        return [row[column] for row in sorted(rows, key=lambda row: (row["group"] != "member", row["file"]))]

    return read_column


@pytest.fixture
def cli():
    def invoke_cli(*arguments, **options):
        flags = [part for name, value in options.items() for part in (f"--{name.replace('_', '-')}", value)]
        return CliRunner().invoke(app, [str(argument) for argument in (*arguments, *flags)], catch_exceptions=False)

    return invoke_cli


@pytest.fixture
def three_image_sets(tmp_path):
    return {
        "members": tiny.write_dataset(tmp_path / "members", IMAGES[:2], CAPTIONS[:2]),
        "holdout": tiny.write_dataset(tmp_path / "holdout", IMAGES[2:], CAPTIONS[2:]),
    }


@pytest.fixture
def unseen_sets(tmp_path):
    """Members and a holdout that no shared target was trained on."""
    return {
        name: tiny.write_dataset(tmp_path / name, tiny.generate_images(24, seed), tiny.generate_captions(24, seed))
        for name, seed in (("members", 21), ("holdout", 22))
    }
