"""The package as users install it, outside this checkout."""

import json
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest

from tests.support.compiled_pipelines import COMPILED_DIRECTORY

REPOSITORY_ROOT = Path(__file__).parents[2]


def run_command(*command, **options):
    return subprocess.run([str(argument) for argument in command], check=True, **options)


def test_pyproject_lists_every_package():
    """An editable install also finds an unlisted package, but a wheel omits it."""
    config = tomllib.loads((REPOSITORY_ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    source_packages = {
        ".".join([*filter(None, [prefix]), *path.parent.relative_to(REPOSITORY_ROOT / directory).parts])
        for prefix, directory in config["package-dir"].items()
        for path in (REPOSITORY_ROOT / directory).rglob("*.py")
    }
    assert set(config["packages"]) == source_packages


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_package_runs_audit(ddpm, tmp_path, source):
    project = tmp_path / "project"
    shutil.copytree(
        REPOSITORY_ROOT,
        project,
        ignore=shutil.ignore_patterns(".git", ".venv", ".tools", ".*_cache", "*.egg-info", "build", "*-demo"),
    )
    pip = [sys.executable, "-m", "pip", "--quiet"]
    offline_options = ["--no-deps", "--no-index", "--no-build-isolation", "--wheel-dir", tmp_path]
    if source == "git":
        git = ["git", "-C", project, "-c", "user.name=test", "-c", "user.email=test@example.com"]
        run_command(*git, "init", "--quiet")
        run_command(*git, "add", ".")
        run_command(*git, "commit", "-qm", "all")
    run_command(*pip, "wheel", *offline_options, f"git+{project.as_uri()}" if source == "git" else project)
    shutil.rmtree(project)

    # The new environment reuses this one's libraries. It does not see the editable install, which is a .pth file.
    environment = tmp_path / "env"
    python, executable = environment / "bin" / "python", environment / "bin" / "noiseprobe"
    venv.create(environment)
    run_command(*pip, "--python", python, "install", "--no-deps", "--no-index", *tmp_path.glob("*.whl"))
    (next(environment.glob("lib/*/site-packages")) / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    program = "import noiseprobe; print(noiseprobe.__file__)"
    package_path = run_command(python, "-c", program, capture_output=True, text=True, cwd=tmp_path).stdout
    assert package_path.startswith(str(environment))

    options = [f"--{name}={value}" for name, value in vars(ddpm).items()]
    command = [
        executable,
        "audit",
        *options,
        "--out=out",
        "--inversion-steps=5",
        "--sampling-steps=5",
        "--extraction-samples=8",
    ]
    assert subprocess.run(command, cwd=tmp_path).returncode == 3
    assert json.loads((tmp_path / "out" / "result.json").read_text())["attacks"]["loss-ratio"]["auc"] > 0.8
    assert "What to do" in (tmp_path / "out" / "report.html").read_text()
    run_command(executable, "pipeline", "compile", "--out=compiled", cwd=tmp_path)
    assert (tmp_path / "compiled" / "audit.yaml").read_text() == (COMPILED_DIRECTORY / "audit.yaml").read_text()


@pytest.mark.parametrize("command", [[], ["audit"]])
def test_help_imports_no_large_library(command):
    process = run_command(
        sys.executable, "-X", "importtime", "-m", "noiseprobe", *command, "--help", capture_output=True, text=True
    )
    imported_modules = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "typer" in imported_modules
    assert not imported_modules & {"torch", "numpy", "mlflow", "scipy", "diffusers"}
