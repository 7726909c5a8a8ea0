"""`harden`, from the command line and from Python."""

import json
import shutil
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest
import yaml

import noiseprobe
from noiseprobe.errors import InputError
from tests.support import stock, tiny
from tests.support.hardening import SETTINGS, write_shifted_dataset
from tests.support.training import find_changed_weights, get_latest_run


@pytest.fixture(scope="module")
def search(ddpm, tmp_path_factory):
    """A finished search with two candidates."""
    root = tmp_path_factory.mktemp("harden")
    settings = SETTINGS | {"base": str(ddpm.base), "data": str(write_shifted_dataset(root / "photos"))}
    settings |= {"budget": 2, "store": str(root / "store")}
    hardening = noiseprobe.harden(**settings, out=root / "out", register_as="hardened")
    return SimpleNamespace(settings=settings, directory=root / "out", hardening=hardening)


def list_file_names(directory):
    return {path.name for path in directory.glob("*.png")}


def test_harden_returns_model_that_passes_on_images_that_search_never_scored(search):
    hardening, directory = search.hardening, search.directory
    assert (hardening.verdict, hardening.closest) == ("pass", None), hardening.outcome
    assert [candidate.settings["defense"] for candidate in hardening.candidates] == ["none", "bias-only"]
    assert hardening.outcome.final.loss_gain.interval[0] > 0
    assert json.loads((directory / "harden.json").read_text()) == hardening.model_dump(mode="json")

    candidate_directory = directory / "candidates" / hardening.selected
    assert not find_changed_weights(directory / "model", candidate_directory / "model")
    assert stock.load_pipeline(hardening.model).unet.config.sample_size == tiny.IMAGE_SIZE
    result = noiseprobe.Result.model_validate_json((directory / "result.json").read_text())
    assert (result.verdict, "reference-loss" in result.attacks) == ("pass", True)

    search_files, final_files = (
        set(pq.read_table(candidate_directory / name / "scores.parquet")["file"].to_pylist())
        for name in ("search-audit", "final-audit")
    )
    assert (len(search_files), len(final_files), len(search_files | final_files)) == (30, 120, 150)
    sets = {path.name: list_file_names(path) for path in (directory / "data").iterdir() if path.is_dir()}
    assert sets["members"] == sets["search-members"] | sets["final-members"]
    assert not sets["members"] & (sets["holdout"] | sets["search-holdout"])


def test_harden_logs_candidates_as_child_runs_and_registers_only_the_result(search, isolated_home):
    client, _ = get_latest_run(isolated_home)
    identifiers = search.hardening.provenance["mlflow"]
    parent = client.get_run(identifiers["run_id"])
    assert parent.data.tags["noiseprobe.verdict"] == "pass"
    assert parent.data.metrics["utility/loss_gain"] == search.hardening.outcome.final.loss_gain.value
    artifact_names = {artifact.path for artifact in client.list_artifacts(parent.info.run_id)}
    assert artifact_names >= {"harden.html", "plot.svg", "report.html", "assessment.md"}

    children = client.search_runs([identifiers["experiment_id"]], f"tags.`mlflow.parentRunId` = '{parent.info.run_id}'")
    name = search.hardening.candidates[1].name
    metrics = {run.info.run_name: run.data.metrics for run in children}
    assert metrics.keys() >= {"undefended", name, f"{search.hardening.selected} (final audit)"}
    assert metrics[name].keys() >= {"validation/loss", "reference-loss/auc", "utility/loss_gain"}
    (version,) = client.search_model_versions("name = 'hardened'")
    assert search.hardening.version_uri == f"models:/hardened/{version.version}"
    assert version.tags["noiseprobe.members"] == str(search.directory / "data" / "members")
    for name in ("harden.json", "harden.html", "summary.md"):
        assert ".png" not in (search.directory / name).read_text()


def test_harden_reuses_candidates_and_removes_model_when_stricter_policy_fails(search, cli, tmp_path):
    directory = shutil.copytree(search.directory, tmp_path / "out")
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(search.settings))
    invocation = cli("harden", config=tmp_path / "config.yaml", out=directory, min_loss_gain=0.99)
    assert invocation.exit_code == 3
    assert "FAIL: No candidate passes for weights. The closest is" in invocation.output
    assert invocation.output.count("skipping training") == 2
    assert not (directory / "model").exists()
    assert not list(directory.glob("candidates/*/final-audit/result.json"))
    assert json.loads((directory / "harden.json").read_text())["selected"] is None
    assert "<failure" in (directory / "junit.xml").read_text()


def test_harden_keeps_modified_model_and_rejects_other_images_in_same_directory(search, tmp_path):
    directory = shutil.copytree(search.directory, tmp_path / "out")
    (directory / "model" / "README.md").write_text("a model card")
    data = shutil.copytree(search.settings["data"], tmp_path / "photos")
    min(data.glob("*.png")).unlink()
    with pytest.raises(InputError, match="is not the split of these images"):
        noiseprobe.harden(**search.settings | {"data": data}, out=directory)
    assert (directory / "previous-model-1" / "README.md").read_text() == "a model card"
    assert not {"model", "harden.json", "result.json"} & {path.name for path in directory.iterdir()}


def test_purge_finds_audits_of_split_by_source_dataset(search, tmp_path):
    store = shutil.copytree(search.settings["store"], tmp_path / "store")
    noiseprobe.purge(data=tmp_path / "unrelated", store=store, yes=True)
    assert len(list(store.glob("v1/blobs/*"))) > 10
    noiseprobe.purge(data=search.settings["data"], store=store, yes=True)
    assert not list(store.glob("v1/blobs/*"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "no model can pass with 24 images in 24 independent units; harden needs about 750"),
        ({"defense": "ss-e"}, "--defense ss-e requires a text-conditional model"),
        ({"defense": "bias-only", "lora_rank": 4}, "--defense bias-only does not apply to a LoRA"),
        ({"attack": "unknown"}, "--attack unknown: no such attack"),
        ({"holdout": "other"}, "setting 'holdout': does not apply to harden"),
    ],
)
def test_harden_rejects_invalid_input_before_training(ddpm, tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        noiseprobe.harden(base=ddpm.base, data=ddpm.members, out=tmp_path / "out", **settings)
    assert not list((tmp_path / "out").glob("[!.]*"))


def test_harden_rejects_existing_model_directory(ddpm, tmp_path):
    for name in ("model", "candidates"):
        (tmp_path / name).mkdir()
    with pytest.raises(InputError, match="exists and is not an output of harden"):
        noiseprobe.harden(base=ddpm.base, data=ddpm.members, out=tmp_path)
    assert (tmp_path / "model").is_dir()
