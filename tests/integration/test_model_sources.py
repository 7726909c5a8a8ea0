"""Adapters and single files through the CLI, S3 and MLflow."""

import mlflow
import pytest

import noiseprobe
from noiseprobe.store.locations import copy_directory
from tests.support import stock
from tests.support.loaders import load_local_model, measure_difference_to_stock
from tests.support.lora_files import create_lora_pipeline, save_diffusers_lora
from tests.support.single_files import save_single_file


def test_inspect_shows_assumed_scale_when_lora_records_none(cli, sd1, tmp_path):
    target = save_diffusers_lora(*create_lora_pipeline(sd1.base), tmp_path, include_config=False)
    output = cli("inspect", **vars(sd1) | {"target": target}).output
    assert "rank 2; scale 1 (assumed)" in output
    assert "pass it as --lora-scale" in output


def test_audit_of_single_files_on_s3_matches_local_pipelines(audit, read_scores, sd1, s3, tmp_path):
    audit(sd1, attack="loss-ratio")
    expected = read_scores("loss-ratio")
    (tmp_path / "files").mkdir()
    for role in ("base", "target"):
        save_single_file(stock.load_pipeline(getattr(sd1, role)), tmp_path / "files" / f"{role}.safetensors")
    copy_directory(tmp_path / "files", s3)
    uris = {role: f"{s3}/{role}.safetensors" for role in ("base", "target")}
    audit(sd1, attack="loss-ratio", **uris, base_config=sd1.base)
    assert read_scores("loss-ratio") == pytest.approx(expected, abs=1e-5)


def test_mlflow_diffusers_flavor_provides_base_and_matches_stock(sd1, mlflow_server, tmp_path):
    pipeline, state_dicts = create_lora_pipeline(sd1.base)
    with mlflow.start_run(experiment_id=mlflow_server.create_experiment("flavor")):
        model_info = mlflow.diffusers.log_model(
            adapter_path=str(save_diffusers_lora(pipeline, state_dicts, tmp_path / "lora")),
            base_model=str(sd1.base),
            name="model",
            pip_requirements=[],
            registered_model_name="flavored",
        )
    mlflow_server.set_registered_model_alias("flavored", "champion", 1)
    for uri in (model_info.model_uri, "models:/flavored@champion"):
        inspection = noiseprobe.inspect(target=uri, members=sd1.members, holdout=sd1.holdout)
        assert inspection.problems == []
        assert (inspection.base["name"], inspection.target["lora"]["scales"]) == (str(sd1.base), [4])
    mlflow.artifacts.download_artifacts(model_info.model_uri, dst_path=tmp_path / "download")
    model = load_local_model(next((tmp_path / "download").rglob("MLmodel")).parent)
    assert measure_difference_to_stock(model, pipeline) < 1e-4
