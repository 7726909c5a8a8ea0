"""Reuse of stored outputs and compiled kernels, which must not change any score."""

import subprocess
import sys

import pytest
import torch

import noiseprobe
from noiseprobe import NoiseprobeError
from tests.support.processes import start_cli
from tests.support.servers import find_executable


def test_repeated_audit_imports_no_model_library(audit, ddpm, tmp_path):
    settings = {name: str(path) for name, path in vars(ddpm).items()} | {"out": str(tmp_path), "attack": "loss-ratio"}
    settings["extraction_samples"] = 8  # the subprocess does not inherit the tests' default
    first_result = noiseprobe.audit(**settings)
    script = f"import noiseprobe, sys; noiseprobe.audit(**{settings}); print(*sys.modules)"
    imported_modules = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert {"torch", "diffusers", "transformers", "sklearn", "matplotlib", "scipy.stats"} & set(imported_modules) == {
        "torch"
    }
    second_result = noiseprobe.Result.model_validate_json((tmp_path / "result.json").read_bytes())
    assert second_result.model_dump(exclude={"provenance"}) == first_result.model_dump(exclude={"provenance"})


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_compiled_audit_matches_eager_scores_and_reuses_stored_kernels(audit, read_scores, sd1, tmp_path, device):
    find_executable("g++")
    settings = {"attack": "loss-ratio", "device": device, "store": tmp_path / "store", "batch-size": 12}
    audit(sd1, **settings)
    expected = read_scores("loss-ratio")
    for seed, message in ((1, "compiling the denoiser"), (0, "loading the compiled denoiser")):
        env = {"TORCHINDUCTOR_CACHE_DIR": str(tmp_path / f"disk-{seed}"), "TORCH_LOGS": "+torch._inductor.codecache"}
        with start_cli(
            "audit", "--compile", **vars(sd1), **settings, seed=seed, out=tmp_path / "out", env=env
        ) as process:
            output = process.communicate()[0]
        assert (process.returncode, message in output, "cache hit" in output) == (3, True, seed == 0), output[-3000:]
    assert read_scores("loss-ratio") == pytest.approx(expected, abs=1e-4 if device == "cpu" else 2e-2)


@pytest.mark.parametrize("first_wrong_call", [1, 3])
def test_audit_aborts_when_compiled_denoiser_output_differs(audit, ddpm, tmp_path, monkeypatch, first_wrong_call):
    def compile_incorrectly(forward, **_):
        factors = iter([1] * (first_wrong_call - 1))
        return lambda *inputs, **keyword_inputs: (forward(*inputs, **keyword_inputs)[0] * next(factors, 1.01),)

    with monkeypatch.context() as patch, pytest.raises(NoiseprobeError, match="compiled denoiser's outputs differ"):
        patch.setattr(torch, "compile", compile_incorrectly)
        audit(ddpm, attack="loss-ratio", compile=True, store=tmp_path / "store")
    assert not (tmp_path / "out" / "result.json").exists()
