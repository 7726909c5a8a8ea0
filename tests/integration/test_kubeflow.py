"""The `pipeline` commands, run against a fake Kubeflow API."""

import json
import secrets
from xml.etree import ElementTree

import pytest
from noiseprobe.pipelines.kubeflow import connect_to_kubeflow

from noiseprobe import NoiseprobeError
from noiseprobe.jobs import finish_comparison_run
from noiseprobe.jobs.job import create_run_identity
from noiseprobe.tracking.pipeline_results import record_expected_audits
from tests.support.compiled_pipelines import COMPILED_DIRECTORY, disable_kfp_stack_inspection
from tests.support.kubeflow_api import serve_kubeflow_api
from tests.support.servers import REPOSITORY_ROOT, find_free_port


@pytest.fixture
def empty_api(monkeypatch):
    disable_kfp_stack_inspection(monkeypatch)
    monkeypatch.setattr("noiseprobe.pipelines.kubeflow.time.sleep", lambda _: None)
    with serve_kubeflow_api() as api:
        monkeypatch.setenv("KF_PIPELINES_ENDPOINT", api.host)
        yield api


@pytest.fixture
def api(empty_api):
    """A fake API that has the committed pipelines, which saves compiling them for each test."""
    with connect_to_kubeflow(empty_api.host, None) as client:
        for path in COMPILED_DIRECTORY.glob("*.yaml"):
            client.upload_pipeline(path.stem, path)
    return empty_api


def test_upload_and_schedule_change_only_what_differs(cli, empty_api, tmp_path):
    def run_setup(*upload_options):
        """Return the number of uploaded pipelines, and whether the schedule was set."""
        output = cli("pipeline", "upload", *upload_options).output
        output += cli("pipeline", "schedule", param="models=faces-*").output
        (run,) = empty_api.recurring_runs
        latest_version = [version for version in empty_api.versions if "new-models" in version["display_name"]][-1]
        assert run["pipeline_version_reference"]["pipeline_version_id"] == latest_version["pipeline_version_id"]
        return output.count(": uploaded"), "schedule: set" in output

    assert cli("pipeline", "upload").output.count(": uploaded") == 6
    assert [run_setup(), run_setup()] == [(0, True), (0, False)]
    assert empty_api.recurring_runs[0]["trigger"]["cron_schedule"]["cron"] == "0 0 2 * * *"
    assert empty_api.recurring_runs[0]["runtime_config"]["parameters"] == {"models": "faces-*"}
    (tmp_path / "new.yaml").write_text("image: noiseprobe:next")
    assert run_setup("--platform", tmp_path / "new.yaml") == (6, True)  # an upgrade
    assert run_setup() == (6, True)  # a rollback
    assert len(empty_api.pipelines) == 6
    assert "schedule: removed" in cli("pipeline", "schedule", "--remove").output
    assert empty_api.recurring_runs == []


def test_submit_validates_and_converts_parameters(cli, api, monkeypatch):
    result = cli("pipeline", "submit", "audit", param="traget=x")
    assert (result.exit_code, api.runs) == (2, [])
    assert "no parameter 'traget'" in result.output
    assert "requires --param target=" in result.output
    monkeypatch.setenv("KF_PIPELINES_TOKEN", "abc")
    result = cli("pipeline", "submit", "finetune-and-audit", "-p", "holdout_fraction=0.3", "-p", "data=s3://b/a=1")
    assert result.exit_code == 0
    assert api.runs[0]["runtime_config"]["parameters"] == {"holdout_fraction": 0.3, "data": "s3://b/a=1"}
    assert "Bearer abc" in api.authorization_headers


@pytest.mark.parametrize(
    ("pipeline_name", "run_states"),
    [
        ("finetune-and-audit", ["RUNNING", None, "SUCCEEDED"]),  # None makes the API return HTTP 503
        ("finetune-and-audit", ["CANCELED"]),
        ("audit-new-models", ["FAILED"]),
        ("audit-new-models", ["SUCCEEDED"]),
    ],
)
def test_wait_reports_error_when_run_has_no_verdict(cli, api, mlflow_server, tmp_path, pipeline_name, run_states):
    api.run_id, api.run_states = "without-audits", run_states
    assert cli("pipeline", "submit", pipeline_name, "--wait", out=tmp_path).exit_code == 1
    assert ElementTree.parse(tmp_path / "junit.xml").find("testsuite").get("errors") == "1"


@pytest.mark.parametrize(
    ("set_size", "run_state", "expected_status"), [(900, "SUCCEEDED", 0), (900, "FAILED", 1), (30, "FAILED", 4)]
)
def test_wait_exits_with_status_of_verdict(cli, api, mlflow_server, tmp_path, set_size, run_state, expected_status):
    rows = (f"{index},{index % 2}\n" for index in range(2 * set_size))
    (tmp_path / "scores.csv").write_text("score,member\n" + "".join(rows))
    cli("evaluate", tmp_path / "scores.csv", out=tmp_path / "out")
    api.run_id = json.loads((tmp_path / "out" / "result.json").read_text())["provenance"]["mlflow"]["run_id"]
    api.run_states = [run_state]
    mlflow_server.set_tag(api.run_id, "noiseprobe.pipeline_run", api.run_id)
    assert cli("pipeline", "submit", "audit", "--wait", param="target=x").exit_code == expected_status


def test_wait_reads_every_page_and_requires_every_audit(cli, api, mlflow_server, tmp_path, monkeypatch):
    def create_run(name, **tags):
        tags = {"noiseprobe.pipeline_run": api.run_id} | {f"noiseprobe.{key}": value for key, value in tags.items()}
        return mlflow_server.create_run(experiment_id, tags=tags, run_name=name).info.run_id

    def wait_for_run(pipeline_name, *options):
        api.run_states = ["SUCCEEDED"]
        return cli("pipeline", "submit", pipeline_name, "--wait", *options).exit_code

    def log_verdict(run_id, verdict):
        result = json.loads((REPOSITORY_ROOT / "tests/golden/released" / "result.json").read_text()) | {
            "verdict": verdict
        }
        mlflow_server.log_dict(run_id, result, "result.json")
        mlflow_server.set_tag(run_id, "noiseprobe.verdict", verdict)

    api.run_id = secrets.token_hex(4)
    experiment_id = mlflow_server.create_experiment(api.run_id)
    record_expected_audits(create_run_identity(api.run_id, "schedule"), [])
    assert wait_for_run("audit-new-models") == 0

    log_verdict(create_run("none", command="audit"), "pass")
    assert wait_for_run("compare-defenses", "--param", "data=x") == 1
    unfinished_run_id = create_run("augment", command="finetune")
    assert wait_for_run("audit-new-models") == 1
    with pytest.raises(NoiseprobeError, match="no result for augment"):
        finish_comparison_run(api.run_id, tmp_path / "summary.md")

    log_verdict(unfinished_run_id, "inconclusive")
    # MLflow lists the newest first, so the inconclusive run and its experiment are beyond the first page.
    for index in range(2):
        log_verdict(create_run(f"newer {index}", command="audit"), "pass")
        mlflow_server.create_experiment(f"{api.run_id} {index}")
    monkeypatch.setattr("noiseprobe.tracking.server.PAGE_SIZE", 2)
    assert wait_for_run("audit-new-models") == 4
    record_expected_audits(create_run_identity(api.run_id, "schedule"), ["never started"])
    assert wait_for_run("audit-new-models") == 1


def test_commands_report_invalid_setup_before_starting_run(cli, api):
    assert "set MLFLOW_TRACKING_URI" in cli("pipeline", "submit", "finetune-and-audit", "--wait").output
    assert "expected five fields" in cli("pipeline", "schedule", cron="daily").output
    assert "cannot reach Kubeflow" in cli("pipeline", "upload", host=f"http://127.0.0.1:{find_free_port()}").output
    assert api.runs == api.recurring_runs == []
