"""An unavailable service or device is retried, and is never recorded as a model error."""

import errno
import json
import os
import secrets
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import diffusers
import pytest
import torch
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.http_artifact_repo import HttpArtifactRepository

from noiseprobe.config.spec import InspectionSpec
from noiseprobe.errors import InfrastructureError, InputError
from noiseprobe.jobs import prepare_new_models, run_generation_worker
from noiseprobe.jobs.job import JobHandle
from noiseprobe.jobs.run_results import collect_run_results
from noiseprobe.jobs.workers import MODEL_ERROR_STEP
from noiseprobe.models.hub import locate_model
from noiseprobe.models.resolver import ModelResolver
from noiseprobe.steps.inputs.extractor import resolve_optional_extractor
from noiseprobe.store.downloads import DownloadCache
from noiseprobe.store.locations import copy_directory
from noiseprobe.store.s3 import S3Directory
from noiseprobe.tracking.registry import ModelRegistry
from tests.support import tiny
from tests.support.servers import find_free_port

SETTINGS = {"attack": "loss-ratio", "inversion_steps": 10, "sampling_steps": 10}
PASS_TAGS = {"noiseprobe.verdict": "pass", "noiseprobe.verdict.weights": "pass", "noiseprobe.audited_for": "key"}


@pytest.fixture(autouse=True)
def shorten_retry_timeout(monkeypatch):
    monkeypatch.setattr("noiseprobe.utils.retries.RETRY_TIMEOUT_SECONDS", 0.2)


@pytest.fixture
def model_name(ddpm, s3, mlflow_server):
    """The name of a model whose version 1 has a pass and the alias `passed-weights`. Its holdout is on S3."""
    name = secrets.token_hex(4)
    for part in ("target", "holdout"):
        copy_directory(getattr(ddpm, part), f"{s3}/{part}")
    inputs = {"base": ddpm.base, "members": ddpm.members, "holdout": f"{s3}/holdout"}
    mlflow_server.create_registered_model(name)
    tags = {f"noiseprobe.{part}": str(location) for part, location in inputs.items()}
    mlflow_server.create_model_version(name, f"{s3}/target", tags=tags | PASS_TAGS)
    mlflow_server.set_registered_model_alias(name, "passed-weights", "1")
    return name


def get_tags_and_aliases(client, model_name):
    version = client.get_model_version(model_name, "1")
    return version.tags, list(version.aliases)


@contextmanager
def serve_status(status):
    """Yield a loopback URL that responds to every request with `status`, and the list of the requested paths."""
    paths = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path)
            self.send_error(status)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", paths
        finally:
            server.shutdown()


def test_schedule_changes_tags_only_for_invalid_input(model_name, mlflow_server, tmp_path, s3, monkeypatch):
    def run_schedule():
        pipeline_run, summary_path = secrets.token_hex(4), tmp_path / "summary.md"
        job_refs = prepare_new_models(pipeline_run, 1, model_name, json.dumps(SETTINGS), summary_path)
        _, verdict = collect_run_results("audit-new-models", pipeline_run, "SUCCEEDED", None)
        assert (job_refs, verdict) == ([], "error")
        return summary_path.read_text()

    monkeypatch.setenv("NOISEPROBE_STORE", str(tmp_path / "store"))
    for is_holdout_on_s3 in (True, False):  # the first S3 request lists the holdout, or downloads the model
        if not is_holdout_on_s3:
            mlflow_server.set_model_version_tag(model_name, "1", "noiseprobe.holdout", str(tmp_path / "missing"))
        initial_state = get_tags_and_aliases(mlflow_server, model_name)
        for variable, value in [
            ("NOISEPROBE_S3_ENDPOINT", f"http://127.0.0.1:{find_free_port()}"),
            ("NOISEPROBE_S3_SECRET_KEY", "expired"),
        ]:
            with monkeypatch.context() as patch:
                patch.setenv(variable, value)
                assert "POSTPONED" in run_schedule()
            assert get_tags_and_aliases(mlflow_server, model_name) == initial_state

    mlflow_server.set_model_version_tag(model_name, "1", "noiseprobe.holdout", f"{s3}/holdout")
    target = S3Directory(f"{s3}/target")
    target.delete("unet/diffusion_pytorch_model.safetensors")
    assert "ERROR" in run_schedule()
    tags, aliases = get_tags_and_aliases(mlflow_server, model_name)
    assert (tags["noiseprobe.verdict"], tags["noiseprobe.verdict.weights"], aliases) == ("error", "error", [])


def test_worker_records_no_model_error_when_resource_is_unavailable(model_name, mlflow_server, tmp_path, monkeypatch):
    def prepare_scheduled_job(**overrides):
        settings = json.dumps(SETTINGS | overrides)
        (job_ref,) = prepare_new_models(secrets.token_hex(4), 1, model_name, settings, tmp_path / "summary.md")
        return job_ref

    def exhaust_memory(*_, **__):
        torch.empty(2**58)

    def exhaust_disk(*_, **__):
        try:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        except OSError:
            raise OSError("Unable to load weights from checkpoint file") from None

    initial_state = get_tags_and_aliases(mlflow_server, model_name)
    cpu_job_ref = prepare_scheduled_job()
    for load_weights in (exhaust_memory, exhaust_disk):
        monkeypatch.setattr(diffusers.UNet2DModel, "from_pretrained", load_weights)
        with pytest.raises(InfrastructureError, match="cannot read a model on this machine"):
            run_generation_worker(cpu_job_ref, "0")
    cuda_job_ref = prepare_scheduled_job(device="cuda:99")
    with pytest.raises(InfrastructureError, match="CUDA devices") as error_info:
        run_generation_worker(cuda_job_ref, "0")
    assert error_info.value.exit_status == 2
    for job_ref in (cpu_job_ref, cuda_job_ref):
        assert JobHandle.load(job_ref).find_step_output(MODEL_ERROR_STEP) is None
    assert get_tags_and_aliases(mlflow_server, model_name) == initial_state


@pytest.mark.parametrize(
    ("status", "is_retried", "is_infrastructure", "exit_status"),
    [(503, True, True, 1), (429, True, True, 1), (401, False, True, 2), (404, False, False, 2)],
)
def test_locate_model_classifies_hub_errors_by_status(
    monkeypatch, tmp_path, status, is_retried, is_infrastructure, exit_status
):
    with serve_status(status) as (url, paths):
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", url)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        with pytest.raises((InputError, InfrastructureError), match="Hugging Face Hub") as error_info:
            locate_model("team/model", ["unet"])
    assert isinstance(error_info.value, InfrastructureError) == is_infrastructure
    assert error_info.value.exit_status == exit_status
    assert (len([path for path in paths if "team/model" in path]) > 1) == is_retried


def test_optional_extractor_is_not_retried_and_needs_no_request_once_cached(audit, ddpm, monkeypatch, tmp_path):
    spec, commit = InspectionSpec(extractor="team/encoder"), "a" * 40
    with serve_status(503) as (url, paths), DownloadCache() as downloads:
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", url)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        assert resolve_optional_extractor(spec, ModelResolver(downloads)) is None
        tiny.save_extractor(tmp_path / "models--team--encoder" / "snapshots" / commit)
        (tmp_path / "models--team--encoder" / "refs").mkdir()
        (tmp_path / "models--team--encoder" / "refs" / "main").write_text(commit)
        extractor = resolve_optional_extractor(spec, ModelResolver(downloads))
        assert extractor.source == f"team/encoder@{commit}"
        result = audit(
            ddpm, attack="loss-ratio", reference_models=0, extractor="team/encoder", store=tmp_path / "store"
        )
        assert result.utility.extractor_digest == extractor.digest
        assert len([path for path in paths if "team/encoder" in path]) == 1


def test_registry_download_distinguishes_outage_from_missing_artifact(mlflow_server, tmp_path, monkeypatch):
    def fail_download(*_):
        raise MlflowException("too many 503 error responses")

    registry = ModelRegistry()
    run_id = mlflow_server.create_run(registry.tracking_server.experiment_id).info.run_id
    mlflow_server.log_text(run_id, "weights", "model/lora.safetensors")
    with pytest.raises(InputError, match="not found in MLflow"):
        registry.download(f"runs:/{run_id}/missing", tmp_path)
    monkeypatch.setattr(HttpArtifactRepository, "_download_file", fail_download)
    for path in ("model", "model/lora.safetensors"):
        with pytest.raises(InfrastructureError, match="exists, but the download"):
            registry.download(f"runs:/{run_id}/{path}", tmp_path)
