"""Logging of audits to an MLflow server."""

import subprocess
import sys
from pathlib import Path

import pytest

from noiseprobe import NoiseprobeError
from noiseprobe.models.families.pixel import PixelModel
from tests.support.servers import find_free_port


def test_audit_logs_to_configured_server(audit, ddpm, mlflow_server, tmp_path):
    result = audit(ddpm)
    run = mlflow_server.get_run(result.provenance["mlflow"]["run_id"])
    assert run.data.metrics["loss-ratio/auc"] == result.attacks["loss-ratio"].auc
    assert (run.data.tags["noiseprobe.verdict.weights"], run.info.status) == ("fail", "FINISHED")
    assert run.data.params["training.defense"] == "none"
    artifact_directory = Path(mlflow_server.download_artifacts(run.info.run_id, "", str(tmp_path)))
    assert (artifact_directory / "report.html").read_text() == (tmp_path / "out" / "report.html").read_text()
    assert {path.name for path in (artifact_directory / "plots").iterdir()} == {
        "roc.svg",
        "probe-plus.svg",
        "loss-ratio.svg",
    }


def test_audit_stops_before_running_models_when_server_is_down(audit, ddpm, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://someone:hunter2@127.0.0.1:{find_free_port()}")
    monkeypatch.setattr(PixelModel, "forward", lambda *_: pytest.fail("a model ran"))
    with pytest.raises(NoiseprobeError, match=r"cannot use MLflow at http://127\.0\.0\.1") as error_info:
        audit(ddpm, store=tmp_path / "store")
    assert "hunter2" not in str(error_info.value)


def test_import_disables_telemetry():
    script = (
        "import noiseprobe, mlflow.telemetry.utils as mlflow_utils, huggingface_hub.constants as hub_constants;"
        "print(mlflow_utils.MLFLOW_DISABLE_TELEMETRY.get(), hub_constants.HF_HUB_DISABLE_TELEMETRY)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], env={"DO_NOT_TRACK": "0", "CI": "true"}, text=True)
    assert output.split() == ["True", "True"]
