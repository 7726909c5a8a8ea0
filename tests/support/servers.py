"""Real servers on loopback, as fixtures."""

import os
import secrets
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
from mlflow import MlflowClient

REPOSITORY_ROOT = Path(__file__).parents[2]
MLFLOW_OFFLINE_ENV = {
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_DISABLE_TELEMETRY": "true",
}
MINIO_OFFLINE_ENV = {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off", "MINIO_CALLHOME_ENABLE": "off"}


def find_executable(name):
    """Return the path of the program `name`. If it is missing, skip the test, or fail it in CI."""
    path = shutil.which(name, path=os.pathsep.join([str(REPOSITORY_ROOT / ".tools" / "bin"), os.environ["PATH"]]))
    if not path:
        abort_test = pytest.fail if os.environ.get("CI") else pytest.skip
        abort_test(f"requires `{name}`: put it on PATH, or install it with `make servers`, which uses micromamba")
    return path


def find_free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@contextmanager
def run_server(command, health_url, log_path, env=None, token=None):
    """Start `command`, wait until `health_url` (if set) responds, yield the process, and kill its process group."""
    options = {"env": os.environ | (env or {}), "start_new_session": True}
    with log_path.open("a") as log, subprocess.Popen(command, stdout=log, stderr=log, **options) as process:
        try:
            deadline = time.monotonic() + 120
            while health_url and not _is_healthy(health_url, token):
                assert process.poll() is None and time.monotonic() < deadline, log_path.read_text()
                time.sleep(0.2)
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def _is_healthy(url, token):
    request = urllib.request.Request(url, headers={"Authorization": f"Bearer {token}"} if token else {})
    ssl_context = ssl.create_default_context()  # unverified, because kube-apiserver's certificate is self-signed
    ssl_context.check_hostname, ssl_context.verify_mode = False, ssl.CERT_NONE
    with suppress(OSError), urllib.request.urlopen(request, timeout=2, context=ssl_context):
        return True
    return False


class MinioServer:
    """A MinIO server that can be restarted with the same data, port and credentials. `env` configures a client."""

    def __init__(self, directory):
        self.directory, self.port = directory, find_free_port()
        (directory / "data" / "bucket").mkdir(parents=True)
        self.env = {
            "NOISEPROBE_S3_ENDPOINT": f"http://127.0.0.1:{self.port}",
            "NOISEPROBE_S3_ACCESS_KEY": secrets.token_hex(8),
            "NOISEPROBE_S3_SECRET_KEY": secrets.token_hex(16),
        }

    def start_process(self):
        endpoint, user, password = self.env.values()
        address = f"127.0.0.1:{self.port}"
        command = [find_executable("minio"), "server", self.directory / "data", "--address", address, "--quiet"]
        env = MINIO_OFFLINE_ENV | {
            "MINIO_ROOT_USER": user,
            "MINIO_ROOT_PASSWORD": password,
            "HOME": str(self.directory),
        }
        return run_server(command, f"{endpoint}/minio/health/cluster", self.directory / "log", env)


@pytest.fixture(scope="session")
def minio_service(tmp_path_factory):
    server = MinioServer(tmp_path_factory.mktemp("minio"))
    with server.start_process():
        yield server


@pytest.fixture
def s3(minio_service, monkeypatch):
    """The URI of a new directory on MinIO. Its subdirectory `store` is the default store."""
    location = f"s3://bucket/{secrets.token_hex(4)}"
    for name, value in (minio_service.env | {"NOISEPROBE_STORE": f"{location}/store"}).items():
        monkeypatch.setenv(name, value)
    return location


@pytest.fixture(scope="session")
def mlflow_service(tmp_path_factory):
    directory, port = tmp_path_factory.mktemp("mlflow"), find_free_port()
    command = [sys.executable, "-m", "mlflow", "server", "--host=127.0.0.1", f"--port={port}", "--workers=1"]
    command += [
        f"--backend-store-uri=sqlite:///{directory}/mlflow.db",
        f"--artifacts-destination={directory}/artifacts",
    ]
    with run_server(command, f"http://127.0.0.1:{port}/health", directory / "log", MLFLOW_OFFLINE_ENV):
        yield SimpleNamespace(uri=f"http://127.0.0.1:{port}", directory=directory)


@pytest.fixture
def mlflow_server(mlflow_service, monkeypatch):
    """An MLflow client. noiseprobe logs to a new experiment on its server, whose runs the client's `runs()` returns."""
    client, experiment_name = MlflowClient(mlflow_service.uri), secrets.token_hex(4)
    experiment_id = client.create_experiment(experiment_name)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_service.uri)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", experiment_name)
    client.runs = lambda: client.search_runs([experiment_id], order_by=["start_time"])
    return client
