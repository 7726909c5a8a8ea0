"""The entry points of pods, called directly, for the cases that would take minutes through kfp.local."""

import json
import secrets
import shutil
import subprocess
import sys

import pytest

from noiseprobe import InputError, NoiseprobeError
from noiseprobe.data import shards
from noiseprobe.jobs import check_training_inputs, list_worker_ids, prepare_job, prepare_new_models
from noiseprobe.store.locations import copy_directory
from tests.support import tiny
from tests.support.jobs import run_job

SETTINGS = {"attack": "loss-ratio", "inversion_steps": 10, "sampling_steps": 10, "shard_images": 10}


@pytest.fixture
def locations(ddpm):
    return {name: str(path) for name, path in vars(ddpm).items()}


def test_job_is_inconclusive_when_worker_did_not_run(locations, mlflow_server):
    job_ref = prepare_job(secrets.token_hex(4), 2, json.dumps(SETTINGS), **locations)
    assert list_worker_ids(job_ref) == ["0", "1"]
    published_result = run_job(job_ref, worker_ids=["0"])
    assert published_result.verdict == "inconclusive"
    assert "28 of 48 images" in published_result.markdown


@pytest.mark.parametrize(("shard_size", "expected_ids"), [(12, ["0"]), (3, ["0", "1"]), (1, ["0", "1", "2", "3"])])
def test_prepare_job_limits_workers_by_shard_count(locations, mlflow_server, monkeypatch, shard_size, expected_ids):
    monkeypatch.setattr(shards, "MAX_SHARD_IMAGES", shard_size)
    assert list_worker_ids(prepare_job(secrets.token_hex(4), 4, "{}", **locations)) == expected_ids


def test_prepare_job_rejects_unresolved_run_id(locations):
    with pytest.raises(NoiseprobeError, match="does not resolve the run ID"):
        prepare_job("{{$.pipeline_job_uuid}}", 1, "{}", **locations)


def test_schedule_tracks_data_and_policy_and_continues_after_invalid_model(ddpm, s3, mlflow_server, tmp_path):
    model_name, holdout = secrets.token_hex(4), shutil.copytree(ddpm.holdout, tmp_path / "holdout")
    tags = {
        "noiseprobe.base": str(ddpm.base),
        "noiseprobe.members": str(ddpm.members),
        "noiseprobe.holdout": str(holdout),
    }
    # Its configs are valid, so only the GPU step detects the missing weight.
    invalid_model = tiny.copy_modified_model(
        ddpm.target, tmp_path / "invalid", "unet", lambda weights: dict(list(weights.items())[1:])
    )
    mlflow_server.create_registered_model(model_name)
    for index, model in enumerate([invalid_model, ddpm.target]):
        copy_directory(model, f"{s3}/{index}")
        mlflow_server.create_model_version(model_name, f"{s3}/{index}", tags=tags)

    def run_schedule(**overrides):
        settings = json.dumps(SETTINGS | overrides)
        job_refs = prepare_new_models(secrets.token_hex(4), 1, model_name, settings, tmp_path / "summary.md")
        return sorted(run_job(job_ref).verdict for job_ref in job_refs)

    assert run_schedule() == ["error", "fail"]
    assert mlflow_server.get_model_version(model_name, "1").tags["noiseprobe.verdict"] == "error"
    mlflow_server.set_registered_model_alias(model_name, "passed-weights", "2")  # a stale alias on a failed version
    assert run_schedule() == run_schedule(batch_size=3) == []
    assert mlflow_server.get_registered_model(model_name).aliases == {}
    assert run_schedule(policy={"max_auc": 0.55}) == ["error", "fail"]
    (holdout / "000.png").unlink()
    assert run_schedule(policy={"max_auc": 0.55}) == ["error", "fail"]
    with pytest.raises(InputError, match="unknown setting 'polcy'"):
        run_schedule(polcy={})
    with pytest.raises(InputError, match="as its own tags describe it"):
        run_schedule(holdout=str(holdout))


@pytest.mark.parametrize(
    ("defense", "training", "expected_message"),
    [
        ("ss-e", "{}", "takes no captions"),
        ("none", "{epoch: 3}", "did you mean 'epochs'"),
        ("none", "{epochs: 1,000}", "contains a comma"),
        ("none", "{resolution: 8}", "belongs in the parameter `settings`"),
    ],
)
def test_check_training_inputs_rejects_invalid_settings(ddpm, defense, training, expected_message):
    with pytest.raises(InputError, match=expected_message):
        check_training_inputs(str(ddpm.base), defense, "name", training, "{}")


@pytest.mark.parametrize(
    ("entry_points", "unused_modules"),
    [
        ("enforce_verdict, list_worker_ids", {"torch", "mlflow"}),
        ("split_data, start_comparison_run", {"torch"}),
        ("run_inversion_worker, score_job", {"mlflow", "diffusers", "noiseprobe.steps.invert"}),
    ],
)
def test_entry_points_do_not_import_other_steps(entry_points, unused_modules):
    program = f"import sys; from noiseprobe.jobs import {entry_points}; print(*sys.modules)"
    imported_modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert unused_modules.isdisjoint(imported_modules)
