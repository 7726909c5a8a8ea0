"""The `--json` output of every command, and the options that set the policy's limits."""

import json
import secrets
import subprocess
import sys
from types import SimpleNamespace

import pytest
from mlflow import MlflowClient

import noiseprobe
from noiseprobe.config.settings import Policy, list_overridden_limits
from noiseprobe.jobs.preparation import build_spec_from_parameters
from noiseprobe.steps.inputs.audit_scope import build_audit_scope
from noiseprobe.steps.inputs.registered import apply_team_policy, build_audit_spec, load_settings
from noiseprobe.tracking.registry import ModelRegistry
from tests.support import tiny
from tests.support.kubeflow_api import serve_kubeflow_api

# Runs `purge` after replacing it with a function that writes to stdout in each way that a library can.
NOISY_COMMAND_SCRIPT = """
import atexit, ctypes, subprocess, sys, types
import noiseprobe
from noiseprobe.cli import app

def purge(**settings):
    print("from print")
    sys.__stdout__.write("from a cached stream\\n")
    subprocess.run(["echo", "from a subprocess"])
    ctypes.CDLL(None).puts(b"from libc")
    atexit.register(print, "from an exit handler")
    return types.SimpleNamespace(store="store", files=0, size=0, removed=False)

noiseprobe.purge = purge
app(["purge", "--json"])
"""


@pytest.fixture
def scores_path(tmp_path):
    """A table with an AUC of 0.5, which is large enough to pass the default policy."""
    (tmp_path / "scores.csv").write_text("score,member\n" + "".join(f"{row},{row % 2}\n" for row in range(1800)))
    return tmp_path / "scores.csv"


@pytest.fixture
def registered_target():
    """The URI of a version in the local registry, whose team policy is stricter than the default."""
    client, name = ModelRegistry().client, secrets.token_hex(4)
    client.create_registered_model(name, {"noiseprobe.policy": "{max_auc: 0.55, max_tpr: 0.03}"})
    client.create_model_version(name, "s3://bucket/model", tags={"noiseprobe.holdout": "holdout"})
    return f"models:/{name}/1"


def test_json_stdout_excludes_library_and_subprocess_output():
    process = subprocess.run([sys.executable, "-c", NOISY_COMMAND_SCRIPT], capture_output=True, text=True, check=True)
    assert json.loads(process.stdout)["format_version"] == 1
    assert process.stderr.count("from ") == 5


def test_json_stdout_is_empty_when_command_fails(cli, tmp_path):
    output = cli("evaluate", tmp_path / "missing.csv", "--json", out=tmp_path)
    assert (output.exit_code, output.stdout) == (2, "")
    assert "missing.csv" in output.stderr


def test_evaluate_and_publish_print_result_file(cli, scores_path, tmp_path):
    for arguments in (["evaluate", scores_path, "--max-auc", 0.501, "--out"], ["publish"]):
        output = cli(*arguments, tmp_path / "out", "--json")
        assert (output.exit_code, output.stdout) == (4, (tmp_path / "out" / "result.json").read_text())


def test_demo_prints_result_and_exits_with_zero(cli, scores_path, tmp_path, monkeypatch):
    result = noiseprobe.evaluate(scores_path, out=tmp_path / "evaluation", max_auc=0.501)
    monkeypatch.setattr("noiseprobe.workflows.demo.run_demo", lambda _: result)
    output = cli("demo", "--json", out=tmp_path / "demo")
    assert (output.exit_code, output.stdout) == (0, (tmp_path / "evaluation" / "result.json").read_text())


def test_audit_limits_reach_json_report_and_mlflow(cli, ddpm, tmp_path):
    limits = {"min_auc": 0.43, "max_auc": 0.57, "max_tpr": 0.3, "fpr": 0.2}
    output = cli("audit", "--json", **vars(ddpm), **limits, attack="loss-ratio", out=tmp_path)
    assert (output.exit_code, output.stdout) == (3, (tmp_path / "result.json").read_text())
    result = json.loads(output.stdout)
    assert result["policy"] == limits
    assert all(text in (tmp_path / "report.html").read_text() for text in ("0.43", "0.57", "30%", "20%"))
    run = result["provenance"]["mlflow"]
    parameters = MlflowClient(run["tracking_uri"]).get_run(run["run_id"]).data.params
    assert {name: float(parameters[f"policy.{name}"]) for name in limits} == limits


def test_study_prints_study_file_and_applies_limit_to_every_row(cli, ddpm, tmp_path):
    options = {"vary": "distance=l1,l2", "attack": "loss-ratio", "max_auc": 0.57}
    output = cli("study", "sweep", "--json", **vars(ddpm), **options, out=tmp_path)
    assert (output.exit_code, output.stdout) == (0, (tmp_path / "study.json").read_text())
    policies = [json.loads(path.read_text())["policy"] for path in tmp_path.glob("audits/*/result.json")]
    assert policies == [Policy(max_auc=0.57).model_dump()] * 2


def test_inspect_applies_limits_to_required_sample_size(cli, three_image_sets):
    default_size, strict_size = (
        json.loads(cli("inspect", "--json", **three_image_sets, **limits).stdout)["needed_to_pass"]
        for limits in ({}, {"max_auc": 0.52})
    )
    assert strict_size > default_size


def test_finetune_prints_model_and_applies_ss_threshold(cli, sd1, tmp_path):
    name = secrets.token_hex(4)
    options = {"defense": "ss-e", "ss_threshold": 123.5, "steps": 1, "register_as": name}
    output = cli("finetune", "--json", base=sd1.base, data=sd1.members, out=tmp_path / "model", **options)
    expected = {"format_version": 1, "model": str(tmp_path / "model"), "version_uri": f"models:/{name}/1"}
    assert json.loads(output.stdout) == expected
    assert json.loads((tmp_path / "model" / "noiseprobe.json").read_text())["ss_threshold"] == 123.5


def test_split_prints_absolute_paths_and_counts(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny.write_dataset(tmp_path / "photos", tiny.generate_images(8, 0))
    assert json.loads(cli("split", "photos", "--json", holdout_fraction=0.25, out="data").stdout) == {
        "format_version": 1,
        "members": str(tmp_path / "data" / "members"),
        "holdout": str(tmp_path / "data" / "holdout"),
        "member_count": 6,
        "holdout_count": 2,
    }


def test_purge_prints_counts(cli, tmp_path):
    document = json.loads(cli("purge", "--json", older_than=0, store=tmp_path).stdout)
    assert document.pop("store").startswith(str(tmp_path))
    assert document == {"format_version": 1, "files": 0, "size": 0, "removed": False}


def test_submit_prints_run_and_results(cli, scores_path, tmp_path, monkeypatch):
    result = noiseprobe.evaluate(scores_path, out=tmp_path / "out").model_dump(mode="json")
    tracking_uri, run_id = (result["provenance"]["mlflow"][key] for key in ("tracking_uri", "run_id"))
    MlflowClient(tracking_uri).set_tag(run_id, "noiseprobe.pipeline_run", run_id)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri)
    monkeypatch.setattr("noiseprobe.pipelines.kubeflow.time.sleep", lambda _: None)
    with serve_kubeflow_api() as api:
        api.run_id, api.run_states = run_id, ["SUCCEEDED", "CANCELED"]
        cli("pipeline", "upload", host=api.host)
        outputs = [
            cli("pipeline", "submit", "audit", "--json", *flags, param="target=model", host=api.host)
            for flags in ([], ["--wait"], ["--wait"])
        ]
    assert [output.exit_code for output in outputs] == [0, 0, 1]
    started_run, passed_run, canceled_run = (json.loads(output.stdout) for output in outputs)
    common_fields = {"format_version": 1, "pipeline": "audit", "run_id": run_id}
    assert started_run == common_fields | {"state": None, "verdict": None, "results": {}}
    assert list(passed_run.pop("results").values()) == [result]
    assert passed_run == common_fields | {"state": "SUCCEEDED", "verdict": "pass"}
    assert (canceled_run["verdict"], list(canceled_run["results"].values())) == ("error", [result, None])


@pytest.mark.parametrize(
    ("limit", "can_record_pass"),
    [
        ({"max_auc": 0.52}, True),
        ({"min_auc": 0.45}, True),
        ({"max_auc": 0.6}, False),
        ({"min_auc": 0.39}, False),
        ({"max_tpr": 0.05}, False),
        ({"fpr": 0.001}, False),
    ],
    ids=str,
)
def test_limit_records_pass_only_when_stricter_than_team_policy(registered_target, limit, can_record_pass):
    spec = build_audit_spec(target=registered_target, out="audit", **limit)
    assert spec.policy == Policy(**{"max_auc": 0.55, "max_tpr": 0.03} | limit)
    models = {"base": SimpleNamespace(digest="base"), "target": SimpleNamespace(source=spec.target)}
    assert build_audit_scope(spec, models, ("probe-plus", "loss-ratio")).is_full == can_record_pass


@pytest.mark.parametrize(
    "settings",
    ["{}", "max_auc: 0.52", "max_auc: 0.6", "max_auc: null", "policy: {}", "{policy: {max_auc: 0.55}, max_auc: 0.58}"],
)
def test_deferred_target_gets_same_policy_as_registered_target(registered_target, settings):
    spec = build_spec_from_parameters(settings, target="deferred", holdout="holdout")
    overridden_limits = list_overridden_limits(load_settings(settings, "settings"))
    spec = apply_team_policy(spec.model_copy(update={"target": registered_target}), overridden_limits)
    assert spec.policy == build_spec_from_parameters(settings, target=registered_target).policy


def test_pipeline_settings_override_one_team_limit(registered_target):
    spec = build_spec_from_parameters("{max_auc: 0.52}", target=registered_target)
    assert spec.policy == Policy(max_auc=0.52, max_tpr=0.03)
