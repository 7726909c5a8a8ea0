"""Registering models, and auditing them by their MLflow names."""

import json
import secrets
import shutil
import subprocess
import time
from pathlib import Path

import psutil
import pytest
import torch
from safetensors.torch import load_file

import noiseprobe
from noiseprobe.config.spec import AuditSpec
from noiseprobe.jobs.training import finetune_model
from noiseprobe.steps.inputs.registered import apply_team_policy, build_audit_spec
from noiseprobe.store.locations import copy_directory, list_file_versions
from noiseprobe.store.s3 import S3Directory
from noiseprobe.tracking.runs import Run
from tests.support import tiny

FAST_AUDIT_SETTINGS = {"attack": "loss-ratio", "inversion_steps": 10, "sampling_steps": 10}
LENIENT_SETTINGS = {"policy": {"min_auc": 0.05, "max_auc": 0.95, "max_tpr": 0.99, "fpr": 0.2}}


@pytest.fixture
def model_name():
    """A unique name with a quote and a space, which must not break a registry query."""
    return f"it's {secrets.token_hex(4)}"


def test_audit_sets_alias_only_when_full_and_under_team_policy(sd1, mlflow_server, model_name, tmp_path, capsys):
    noiseprobe.finetune(
        base=sd1.base, data=sd1.members, holdout=sd1.holdout, out=tmp_path / "model", steps=2, register_as=model_name
    )

    def run_audit(**settings):
        verdict = noiseprobe.audit(target=f"models:/{model_name}/latest", out=tmp_path / "out", **settings).verdict
        recorded_verdict = mlflow_server.get_model_version(model_name, "1").tags.get("noiseprobe.verdict")
        return verdict, recorded_verdict, sorted(mlflow_server.get_registered_model(model_name).aliases)

    assert run_audit(**LENIENT_SETTINGS) == ("pass", None, [])
    assert "'policy' is not at least as strict as the team policy" in capsys.readouterr().err
    mlflow_server.set_registered_model_tag(model_name, "noiseprobe.policy", json.dumps(LENIENT_SETTINGS["policy"]))
    assert run_audit(attack="loss-ratio") == ("pass", None, [])
    assert run_audit() == ("pass", "pass", ["passed-api", "passed-prompt", "passed-weights"])
    # A verdict on images other than the version's tagged ones is not recorded.
    other_members = tiny.write_dataset(
        tmp_path / "other_members", tiny.generate_images(4, seed=21), tiny.generate_captions(4, seed=21)
    )
    assert run_audit(**FAST_AUDIT_SETTINGS, members=other_members, policy={}) == (
        "inconclusive",
        "pass",
        ["passed-api", "passed-prompt", "passed-weights"],
    )
    assert run_audit(policy={}) == ("inconclusive", "inconclusive", [])


def test_tagged_settings_apply_when_target_is_in_config_file(mlflow_server, model_name, tmp_path):
    mlflow_server.create_registered_model(model_name, {"noiseprobe.policy": "{max_auc: 0.55}"})
    tags = {"noiseprobe.holdout": "holdout", "noiseprobe.settings": "{group_by: person, resolution: 16}"}
    mlflow_server.create_model_version(model_name, "s3://bucket/model", tags=tags)
    (config := tmp_path / "config.json").write_text(
        json.dumps({"target": f"models:/{model_name}/latest", "resolution": 32})
    )
    spec = build_audit_spec(config=config, target=None, out=tmp_path)
    assert (spec.target, spec.group_by, spec.holdout) == (f"models:/{model_name}/1", "person", "holdout")
    assert (spec.resolution, spec.policy.max_auc) == (32, 0.55)
    assert apply_team_policy(AuditSpec.build(target=spec.target, holdout="holdout", out=tmp_path)).policy == spec.policy
    mlflow_server.set_registered_model_tag(model_name, "noiseprobe.policy", "{max_acu: 0.55}")
    with pytest.raises(noiseprobe.InputError, match=r"tag noiseprobe\.policy: unknown setting 'max_acu'"):
        build_audit_spec(config=config, out=tmp_path)


def list_files(directory):
    return sorted(path.relative_to(directory).as_posix() for path in directory.rglob("*") if path.is_file())


@pytest.mark.parametrize(("family_name", "lora_rank"), [("sd1", 2), ("sdxl", 2), ("flux", None)])
def test_register_uploads_only_saved_model(
    sd1, get_family_base, mlflow_server, model_name, tmp_path, family_name, lora_rank
):
    base = shutil.copytree(sd1.base if family_name == "sd1" else get_family_base(family_name), tmp_path / "base")
    (base / "feature_extractor").mkdir()
    (base / "feature_extractor" / "preprocessor_config.json").write_text("{}")
    settings = {"base": base, "data": sd1.members, "out": tmp_path / "model", "steps": 1, "lora_rank": lora_rank}
    output_directory = noiseprobe.finetune(**settings, batch_size=2)
    saved_files = list_files(output_directory)
    for name in (".env", "audit/gallery.html", "vae/notes.json", "tokenizer/members.txt", "vae/model.safetensors"):
        (output_directory / name).parent.mkdir(exist_ok=True)
        (output_directory / name).write_text("private")
    (output_directory / "data").symlink_to(sd1.members)
    (output_directory / "vae" / "image.png").symlink_to(sd1.members / "000.png")

    noiseprobe.finetune(**settings, batch_size=2, register_as=model_name)
    run_id = mlflow_server.get_model_version(model_name, "1").run_id
    (tmp_path / "download").mkdir()
    assert (
        list_files(Path(mlflow_server.download_artifacts(run_id, "model", str(tmp_path / "download")))) == saved_files
    )

    weights_path = next(output_directory / file for file in saved_files if file.endswith(".safetensors"))
    weights_path.unlink()
    weights_path.symlink_to(sd1.members / "000.png")
    with pytest.raises(noiseprobe.InputError, match="symbolic link"):
        noiseprobe.finetune(**settings, batch_size=2, register_as=f"{model_name} 2")


def test_failed_audit_removes_alias_of_external_s3_version(ddpm, s3, mlflow_server, model_name, tmp_path):
    copy_directory(ddpm.target, f"{s3}/model")
    mlflow_server.create_registered_model(model_name)
    tags = {f"noiseprobe.{role}": str(getattr(ddpm, role)) for role in ("base", "members", "holdout")}
    mlflow_server.create_model_version(model_name, f"{s3}/model", tags=tags)
    mlflow_server.set_registered_model_alias(model_name, "passed-weights", "1")
    result = noiseprobe.audit(
        target=f"models:/{model_name}@passed-weights", out=tmp_path / "out", **FAST_AUDIT_SETTINGS
    )
    assert (result.verdict, result.provenance["target"]["name"]) == ("fail", f"models:/{model_name}/1")
    assert mlflow_server.get_registered_model(model_name).aliases == {}
    assert (
        mlflow_server.get_model_version(model_name, "1").tags["noiseprobe.audit_run"]
        == result.provenance["mlflow"]["run_id"]
    )

    mlflow_server.set_model_version_tag(model_name, "1", "noiseprobe.settings", "{policy: {max_auc: 0.99}}")
    with pytest.raises(noiseprobe.InputError, match="cannot set policy"):
        noiseprobe.audit(target=f"models:/{model_name}/1", out=tmp_path / "out")
    with pytest.raises(noiseprobe.InputError, match="@typo: not found in MLflow"):
        noiseprobe.audit(target=f"models:/{model_name}@typo", out=tmp_path / "out")


def test_prompt_reaches_audit_but_is_not_stored_in_embedded_registry(sd1, model_name, tmp_path, isolated_home):
    settings = {"prompt": "secret fox", "store": tmp_path / "store"}
    model = noiseprobe.finetune(
        **settings,
        base=sd1.base,
        data=sd1.members,
        holdout=sd1.holdout,
        out=tmp_path / "model",
        steps=2,
        register_as=model_name,
    )
    expected = noiseprobe.audit(
        **vars(sd1) | {"target": model}, **settings, **FAST_AUDIT_SETTINGS, out=tmp_path / "out"
    )
    result = noiseprobe.audit(target=f"models:/{model_name}/1", **FAST_AUDIT_SETTINGS, out=tmp_path / "out")
    assert result.provenance["data_fingerprint"] == expected.provenance["data_fingerprint"]
    assert b"secret fox" not in (isolated_home / "data" / "noiseprobe" / "mlflow.db").read_bytes()


def test_snapshots_are_child_runs_that_can_be_audited(audit, ddpm, mlflow_server, tmp_path):
    settings = {"base": ddpm.base, "data": ddpm.members, "lora_rank": 2}
    output_directory = noiseprobe.finetune(**settings, out=tmp_path / "model", steps=6, snapshots=2)
    parent, *children = mlflow_server.runs()
    assert [(run.data.tags["mlflow.parentRunId"], run.data.params["training.steps"]) for run in children] == [
        (parent.info.run_id, "2"),
        (parent.info.run_id, "4"),
    ]
    assert all(
        run.data.params.keys() == parent.data.params.keys() and "train/loss" in run.data.metrics for run in children
    )

    def get_audited_digest(target):
        return audit(ddpm, target=target, **FAST_AUDIT_SETTINGS).provenance["target"]["digest"]

    assert get_audited_digest(f"runs:/{children[1].info.run_id}/model") == get_audited_digest(
        noiseprobe.finetune(**settings, out=tmp_path / "4", steps=4)
    )
    assert get_audited_digest(output_directory) == get_audited_digest(
        noiseprobe.finetune(**settings, out=tmp_path / "plain", steps=6)
    )


def test_retried_pod_resumes_same_run_and_registers_once(ddpm, s3, mlflow_server, model_name, monkeypatch, capsys):
    def run_pod():
        fields = {"base": str(ddpm.base), "data": str(ddpm.members), "holdout": str(ddpm.holdout)}
        return finetune_model("run-1", "title", "auto", model_name, "{steps: 8, checkpoint_steps: 3}", "{}", **fields)

    def simulate_preemption(_run, _metrics, step):
        if step == 5:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Run, "log_curve", simulate_preemption)
        run_pod()
    assert [run_pod(), run_pod()] == [f"models:/{model_name}/1"] * 2
    assert capsys.readouterr().err.count("resuming from step 3") == 1
    assert [run.info.status for run in mlflow_server.runs()] == ["FINISHED"]
    assert S3Directory(f"{s3}/store/checkpoints").list_object_versions() == {}


def test_interrupted_launcher_stops_its_training_processes(ddpm, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    original_wait, workers = subprocess.Popen.wait, []

    def interrupt_once_started(process, *arguments, **options):
        if "torch.distributed.run" not in process.args or workers:
            return original_wait(process, *arguments, **options)
        while len(workers) < 2 and process.poll() is None:
            time.sleep(0.2)
            workers[:] = psutil.Process(process.pid).children()
        raise SystemExit(143)  # as the SIGTERM handler does

    monkeypatch.setattr(subprocess.Popen, "wait", interrupt_once_started)
    with pytest.raises(SystemExit):
        noiseprobe.finetune(base=ddpm.base, data=ddpm.members, out=tmp_path / "model", processes=2, device="cpu")
    assert [worker.is_running() for worker in workers] == [False, False]


def test_two_processes_train_one_model_in_one_run(ddpm, mlflow_server, model_name, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    settings = {"base": ddpm.base, "data": ddpm.members, "epochs": 2, "batch_size": 4, "device": "cpu"}
    output_directory = noiseprobe.finetune(**settings, out=tmp_path / "model", processes=2, register_as=model_name)
    (run,) = mlflow_server.runs()
    assert (run.data.params["training.processes"], run.data.params["training.steps"]) == ("2", "6")
    assert mlflow_server.get_model_version(model_name, "1").run_id == run.info.run_id
    trained_weights, base_weights = (
        load_file(directory / "unet" / "diffusion_pytorch_model.safetensors")
        for directory in (output_directory, ddpm.base)
    )
    assert trained_weights.keys() == base_weights.keys()
    assert not torch.equal(trained_weights["conv_in.weight"], base_weights["conv_in.weight"])
    assert "checkpoint.safetensors" not in list_file_versions(str(output_directory))
