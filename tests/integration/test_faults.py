"""Signals, exhausted resources and failed uploads. No step_counts may be lost, and no result may change."""

import resource
import secrets
import shutil
import signal

import pyarrow.parquet as pq
import pytest
import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

import noiseprobe
from noiseprobe import NoiseprobeError
from noiseprobe.jobs.preparation import prepare_job
from noiseprobe.models.families.pixel import PixelModel
from noiseprobe.models.families.stable_diffusion import StableDiffusion
from noiseprobe.training.defenses import ss_e
from noiseprobe.workflows import audit as audit_workflow
from tests.support.processes import run_interrupted_audit, start_cli


def read_all_scores(output_directory):
    return pq.read_table(output_directory / "scores.parquet")["score"].to_pylist()


@pytest.fixture
def settings(ddpm, tmp_path):
    (tmp_path / "shards.yaml").write_text("shard_images: 12")
    return vars(ddpm) | {"store": tmp_path / "store", "config": tmp_path / "shards.yaml", "out": tmp_path / "out"}


@pytest.fixture(scope="module")
def expected_scores(ddpm, tmp_path_factory):
    root = tmp_path_factory.mktemp("undisturbed")
    noiseprobe.audit(**vars(ddpm), shard_images=12, store=root / "store", out=root / "out")
    return read_all_scores(root / "out")


# For each step: the function, and the number of its call at which the signal is sent.
SIGNAL_POINTS = {
    "prepare": ("noiseprobe.data.shards:Shard.pack", 3),
    "invert": ("noiseprobe.measurements.executor:MeasurementExecutor._compute_outputs", 3),
    "a write to the store": ("pathlib:Path.hardlink_to", 4),
    "generate": ("noiseprobe.measurements.executor:MeasurementExecutor._compute_outputs", 25),
    "score": ("noiseprobe.attacks.loss_ratio:LossRatioAttack.compute_scores", 2),
    "evaluate": ("noiseprobe.steps.evaluate:build_result", 1),
    "publish, between its files": ("noiseprobe.report.outputs:write_output", 2),
    "publish, during its uploads": ("noiseprobe.tracking.runs:Run.log_metrics", 1),
}


@pytest.mark.parametrize(("signal_number", "expected_status"), [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_audit_resumes_after_signal_in_each_step(
    settings, expected_scores, tmp_path, mlflow_server, signal_number, expected_status
):
    (temporary_directory := tmp_path / "temporary").mkdir()
    for step, (function_path, call_number) in SIGNAL_POINTS.items():
        assert (
            run_interrupted_audit(
                settings, function_path, call_number, signal_number, tmp_path / "shard_count", temporary_directory
            )
            == expected_status
        ), step
        assert (tmp_path / "out" / "result.json").exists() == ("uploads" in step)
    if signal_number == signal.SIGTERM:
        assert not any(temporary_directory.glob("noiseprobe-*"))
        assert {run.info.status for run in mlflow_server.runs()} == {"FAILED"}
    assert not any("noiseprobe.verdict" in run.data.tags for run in mlflow_server.runs())
    step_counts = noiseprobe.audit(**settings).provenance["work"].values()
    assert (read_all_scores(tmp_path / "out"), sum(step["computed"] for step in step_counts)) == (expected_scores, 0)
    # Three signals interrupt queries. Each may lose the current shard, and SIGKILL also one that is being written.
    max_lost_shards = 3 * (2 if signal_number == signal.SIGKILL else 1)
    assert (
        0
        <= len((tmp_path / "shard_count").read_text()) - sum(step["reused"] for step in step_counts)
        <= max_lost_shards
    )


def test_concurrent_audits_share_one_store(settings, expected_scores, tmp_path):
    processes = [start_cli("audit", **settings | {"out": tmp_path / name}) for name in ("one", "two")]
    assert [(process.communicate(), process.returncode)[1] for process in processes] == [3, 3]
    assert read_all_scores(tmp_path / "one") == read_all_scores(tmp_path / "two") == expected_scores


def test_audit_reports_full_disk_and_resumes(settings, expected_scores, tmp_path, mlflow_server):
    """Under this limit, the pixels can be stored and their inversions cannot."""
    (tmp_path / "shards.yaml").write_text("shard_images: 48")
    with start_cli("audit", **settings, limit=(resource.RLIMIT_FSIZE, 100_000)) as process:
        output = process.communicate()[0]
    assert (process.returncode, "Traceback" in output) == (1, False)
    assert f"{tmp_path}/store/v1/blobs/" in output
    assert not any(tmp_path.glob("store/**/*.part"))
    noiseprobe.audit(**settings)
    assert read_all_scores(tmp_path / "out") == pytest.approx(expected_scores, abs=5e-3)


def test_audit_halves_batch_when_out_of_memory(settings, expected_scores, tmp_path, monkeypatch):
    forward, sizes = PixelModel.forward, set()

    def forward_with_memory_limit(self, latents, *args):
        torch.empty(2**58 * (len(latents) > 4))
        sizes.add(len(latents))
        return forward(self, latents, *args)

    monkeypatch.setattr(PixelModel, "forward", forward_with_memory_limit)
    noiseprobe.audit(**settings)
    assert (max(sizes), read_all_scores(tmp_path / "out")) == (4, pytest.approx(expected_scores, abs=5e-3))


@pytest.mark.parametrize("defense", [{}, {"defense": "ss-e", "ss_threshold": 1e-9}])
def test_training_uses_microbatches_when_out_of_memory(sd1, tmp_path, monkeypatch, defense):
    """The allocation fails during the backward pass, after part of the gradient has been accumulated."""

    def compute_gradient(name):
        gradients = []

        def record_gradient(optimizer, *_):
            gradients.append(torch.cat([weight.grad.flatten() for weight in optimizer.param_groups[0]["params"]]))

        with register_optimizer_step_pre_hook(record_gradient):
            noiseprobe.finetune(base=sd1.base, data=sd1.members, out=tmp_path / name, steps=1, **defense)
        return gradients[0]

    def forward_with_memory_limit(self, latents, *args, forward=StableDiffusion.forward):
        def allocate_memory(gradient):
            torch.empty(2**58 * (len(gradient) > 5))
            sizes.append(len(gradient))

        if torch.is_grad_enabled():
            latents.requires_grad_().register_hook(allocate_memory)
        return forward(self, latents, *args)

    monkeypatch.setattr(ss_e, "compute_caption_gap", lambda output, _: output[:, 0, 0, 0])  # SS-e keeps about half
    full_batch_gradient, sizes = compute_gradient("whole"), []
    monkeypatch.setattr(StableDiffusion, "forward", forward_with_memory_limit)
    assert (compute_gradient("parts") - full_batch_gradient).norm() < 1e-4 * full_batch_gradient.norm()
    assert sizes == [4] * 4


@pytest.fixture
def artifact_directory(mlflow_server, monkeypatch, tmp_path):
    """The experiment's artifact directory. Replacing it with a file makes every upload fail."""
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", name := secrets.token_hex(4))
    mlflow_server.create_experiment(name, (tmp_path / "artifacts").as_uri())
    return tmp_path / "artifacts"


def test_upload_failure_is_detected_before_inference(settings, artifact_directory, ddpm, monkeypatch):
    artifact_directory.touch()
    monkeypatch.setattr(PixelModel, "forward", lambda *_: pytest.fail("a model ran"))
    with pytest.raises(NoiseprobeError, match="cannot use MLflow"):
        noiseprobe.audit(**settings)
    with pytest.raises(NoiseprobeError, match="cannot use MLflow"):
        prepare_job("run", 1, "{}", **{name: str(path) for name, path in vars(ddpm).items()})


def test_publish_logs_result_after_upload_failure(settings, artifact_directory, cli, mlflow_server, monkeypatch):
    def score_and_break_uploads(*arguments, score=audit_workflow.score):
        shutil.rmtree(artifact_directory)
        artifact_directory.touch()
        return score(*arguments)

    monkeypatch.setattr(audit_workflow, "score", score_and_break_uploads)
    with pytest.raises(NoiseprobeError, match="The result is kept"):
        noiseprobe.audit(**settings, attack="loss-ratio")
    artifact_directory.unlink()
    assert cli("publish", settings["out"]).exit_code == 3
    result = noiseprobe.publish(settings["out"])
    run = mlflow_server.get_run(result.provenance["mlflow"]["run_id"])
    assert (run.data.tags["noiseprobe.verdict"], run.data.metrics["loss-ratio/auc"]) == (
        "fail",
        result.attacks["loss-ratio"].auc,
    )
    assert len(list(artifact_directory.glob("*/artifacts/report.html"))) == 1
