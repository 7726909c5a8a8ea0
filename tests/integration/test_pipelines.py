"""The committed YAML files, run by kfp.local against real MinIO and MLflow servers, with at least two shards.

finetune-and-audit, which uses the most components, starts a new interpreter for each task. The tasks of the other
pipelines are forked from a process that has already imported the libraries.
"""

import json
import os
import secrets
import shutil
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pyarrow.parquet as pq
import pytest
from kfp import components, local

import noiseprobe
from noiseprobe.jobs.publishing import publish_job
from noiseprobe.store.codecs import unpack_table
from noiseprobe.store.locations import copy_directory, list_file_versions, read_file
from tests.support import hardening, stock, tiny
from tests.support.adapter_files import attach_lycoris, save_tensors
from tests.support.compiled_pipelines import COMPILED_DIRECTORY, disable_kfp_stack_inspection
from tests.support.fork_server import start_fork_server
from tests.support.kubeflow_api import serve_kubeflow_api

SETTINGS = {"inversion_steps": 10, "sampling_steps": 10, "shard_images": 24, "extraction_samples": 8, "device": "cpu"}
LENIENT_POLICY = {"policy": {"min_auc": 0.1, "max_auc": 0.9, "max_tpr": 0.9, "fpr": 0.2}}


@dataclass
class LocalRun:
    """The files that kfp.local wrote for one pipeline run, and its error message if it failed."""

    root: Path
    error: str | None

    def read_outputs(self, task_name):
        return [json.loads(path.read_text()) for path in sorted(self.root.glob(f"*/{task_name}/executor_output.json"))]

    def read_artifact(self, task_name, artifact_name):
        (path,) = self.root.glob(f"*/{task_name}/{artifact_name}")
        return path.read_text()

    def list_tasks(self):
        return sorted(path.parent.name for path in self.root.glob("*/**/executor_output.json"))


@pytest.fixture(autouse=True)
def fast_compiler(monkeypatch):
    disable_kfp_stack_inspection(monkeypatch)


@pytest.fixture(scope="module")
def run_forked_task():
    with start_fork_server() as run_task:
        yield run_task


@pytest.fixture
def forked_tasks(run_forked_task, monkeypatch):
    monkeypatch.setattr("kfp.local.subprocess_task_handler.run_local_subprocess", run_forked_task)


@pytest.fixture
def run_pipeline(s3, mlflow_server, tmp_path):
    def run(name, **parameters):
        root = tmp_path / f"run-{secrets.token_hex(4)}"
        local.init(local.SubprocessRunner(use_venv=False), pipeline_root=str(root))
        try:
            components.load_component_from_file(COMPILED_DIRECTORY / f"{name}.yaml")(**parameters)
        except RuntimeError as error:
            return LocalRun(root, str(error))
        finally:
            local.config.LocalExecutionConfig.instance = None
        return LocalRun(root, None)

    return run


@pytest.fixture
def upload_inputs(s3):
    """Return a function that copies directories to S3, and returns their URIs under the same keywords."""

    def upload(**directories):
        for name, directory in directories.items():
            copy_directory(directory, f"{s3}/{name}")
        return {name: f"{s3}/{name}" for name in directories}

    return upload


@pytest.fixture
def assert_matches_cli(cli, tmp_path, monkeypatch):
    """Return a function that repeats an MLflow run's audit with the CLI, in a separate store and experiment."""

    def compare_results(run, settings, **inputs):
        config_path, output_directory = tmp_path / "settings.json", tmp_path / "cli"
        config_path.write_text(json.dumps(settings))
        with monkeypatch.context() as patch:
            patch.setenv("MLFLOW_EXPERIMENT_NAME", "cli")
            cli("audit", **inputs, out=output_directory, store=tmp_path / "cli-store", config=config_path)
        pipeline_scores = unpack_table(read_output_file(run, "scores.parquet"))
        cli_scores = pq.read_table(output_directory / "scores.parquet")
        key_columns = ["file", "group", "attack"]
        assert pipeline_scores.select(key_columns) == cli_scores.select(key_columns)
        assert np.abs(np.asarray(pipeline_scores["score"]) - np.asarray(cli_scores["score"])).max() < 1e-4
        cli_result = json.loads((output_directory / "result.json").read_text())
        assert cli_result["verdict"] == run.data.tags["noiseprobe.verdict"]

    return compare_results


@pytest.fixture
def canaries(s3, mlflow_server, mlflow_service, monkeypatch, capfd, tmp_path):
    """A dataset and credentials with unique markers, and functions that search for those markers."""
    file_prefix, caption_word, password = (secrets.token_hex(8) for _ in range(3))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_service.uri.replace("//", f"//pod:{password}@"))
    markers = {
        "file name": file_prefix.encode(),
        "caption": caption_word.encode(),
        "password": password.encode(),
        "access key": os.environ["NOISEPROBE_S3_ACCESS_KEY"].encode(),
        "secret key": os.environ["NOISEPROBE_S3_SECRET_KEY"].encode(),
        "image": b"\x89PNG\r\n",
        "inline image": b"image/png;base64",
    }

    def find_markers(*contents):
        return {kind for kind, marker in markers.items() if any(marker in content for content in contents)}

    def find_leaks(local_run):
        """Search everything that users without access to the store can read: logs, task outputs and MLflow."""
        log = "".join(capfd.readouterr())
        assert "fine-tuning" in log  # proves that the pods' output was captured
        roots = (local_run.root, mlflow_service.directory)
        paths = [path for root in roots for path in root.rglob("*") if path.is_file()]
        return find_markers(log.encode(), *map(Path.read_bytes, paths), *map(bytes, paths))

    captions = [f"{caption} {caption_word}" for caption in tiny.generate_captions(32, seed=1)]
    file_names = [f"{file_prefix}{index}.png" for index in range(32)]
    dataset = tiny.write_dataset(tmp_path / "data", tiny.generate_images(32, seed=1), captions, file_names)
    return SimpleNamespace(dataset=dataset, find_markers=find_markers, find_leaks=find_leaks)


def read_output_file(run, file_name):
    return read_file(f"{run.data.tags['noiseprobe.files']}/{file_name}")


def read_inversion_counts(run):
    return json.loads(read_output_file(run, "result.json"))["provenance"]["work"]["invert"]


@pytest.mark.usefixtures("forked_tasks")
def test_audit_pipeline_publishes_and_fails_gate_when_model_leaks(
    run_pipeline, upload_inputs, assert_matches_cli, mlflow_server, cli, ddpm, tmp_path
):
    inputs = upload_inputs(**vars(ddpm))
    local_run = run_pipeline("audit", **inputs, settings=json.dumps(SETTINGS))
    assert "gate" in local_run.error
    (run,) = mlflow_server.runs()
    assert read_inversion_counts(run) == {"computed": 2 * 3, "reused": 0}  # shards x queries
    assert local_run.read_outputs("list-workers")[0]["parameterValues"]["Output"] == ["0", "1"]

    assert not any("references" in task for task in local_run.list_tasks())  # a clear fail starts no further GPU pod

    # The UI gets every artifact although the gate failed.
    (publish_outputs,) = local_run.read_outputs("publish")
    metadata = {name: value["artifacts"][0]["metadata"] for name, value in publish_outputs["artifacts"].items()}
    assert publish_outputs["parameterValues"]["Output"] == "fail"
    assert metadata["metrics"]["loss-ratio/auc"] == run.data.metrics["loss-ratio/auc"] > 0.9
    curve = [(point["falsePositiveRate"], point["recall"]) for point in metadata["roc"]["confidenceMetrics"]]
    assert np.trapezoid(*np.transpose(curve)[::-1]) == pytest.approx(run.data.metrics["loss-ratio/auc"])
    assert local_run.read_artifact("publish", "summary").startswith("## FAIL")
    assert "What to do" in local_run.read_artifact("publish", "report")
    assert not any(b"000.png" in path.read_bytes() for path in local_run.root.rglob("*") if path.is_file())

    publish_job(local_run.read_outputs("prepare")[0]["parameterValues"]["Output"])  # simulates a retry
    assert [mlflow_run.info.run_id for mlflow_run in mlflow_server.runs()] == [run.info.run_id]

    with serve_kubeflow_api() as api:
        api.run_id, api.run_states = run.data.tags["noiseprobe.pipeline_run"], ["FAILED"]
        cli("pipeline", "upload", host=api.host)
        result = cli("pipeline", "submit", "audit", "--wait", host=api.host, param="target=x", out=tmp_path / "ci")
    assert result.exit_code == 3
    assert ElementTree.parse(tmp_path / "ci" / "junit.xml").find("*/*/failure").get("type") == "fail"
    assert_matches_cli(run, SETTINGS, **inputs)


@pytest.mark.usefixtures("forked_tasks")
def test_audit_pipeline_reads_stacked_adapters_a_zip_and_a_dataset_config(
    run_pipeline, upload_inputs, assert_matches_cli, mlflow_server, sd1, tmp_path
):
    files = tmp_path / "files"
    shutil.make_archive(str(files / "members"), "zip", tiny.write_dataset(tmp_path / "a", tiny.generate_images(4, 1)))
    tiny.write_dataset(files / "holdout" / "images", tiny.generate_images(4, 2))
    (files / "holdout" / "dataset.toml").write_text('[[datasets]]\n[[datasets.subsets]]\nimage_dir = "images"\n')
    pipeline = stock.load_pipeline(sd1.base)
    attach_lycoris(pipeline, files / "loha.safetensors", algo="loha")
    save_tensors(files / "zork.safetensors", {"emb_params": pipeline.text_encoder.get_input_embeddings().weight[:2]})
    locations = upload_inputs(base=sd1.base, files=files)
    inputs = {
        "base": locations["base"],
        "target": "{files}/loha.safetensors + {files}/zork.safetensors".format_map(locations),
        "members": f"{locations['files']}/members.zip",
        "holdout": f"{locations['files']}/holdout/dataset.toml",
    }
    settings = SETTINGS | {"attacks": ["loss-ratio"], "prompt": "a zork", "reference_models": 0}
    assert "gate" in run_pipeline("audit", **inputs, settings=json.dumps(settings)).error
    (run,) = mlflow_server.runs()
    assert run.data.params["target.layout"] == "LyCORIS LoHa + textual inversion"
    assert_matches_cli(run, settings, **inputs)


def test_finetune_and_audit_pipeline_registers_and_audits_model(
    run_pipeline, upload_inputs, assert_matches_cli, mlflow_server, ddpm
):
    model_name, settings = secrets.token_hex(4), SETTINGS | LENIENT_POLICY | {"shard_images": 50}
    local_run = run_pipeline(
        "finetune-and-audit",
        **upload_inputs(base=ddpm.base),
        model_name=model_name,
        training="{steps: 5}",
        settings=json.dumps(settings),
    )
    assert local_run.error is None
    (run,) = mlflow_server.runs()
    assert {"train/loss", "probe-plus/auc"} <= run.data.metrics.keys()
    assert (run.data.params["counts.members"], read_inversion_counts(run)["computed"]) == ("50", 2 * 3)
    assert {"reference-loss/auc", "reference-probe/positive_control_auc"} <= run.data.metrics.keys()
    # Two full fine-tunes and the positive control's model; then two shards and the positive control.
    tasks = local_run.list_tasks()
    assert (tasks.count("train-references"), tasks.count("query-references")) == (3, 3)
    version = mlflow_server.get_model_version(model_name, "1")
    assert (run.data.tags["noiseprobe.verdict"], version.run_id) == ("pass", run.info.run_id)
    # A pass with fewer steps and a lenient policy satisfies this run's gate, but is not recorded on the version.
    assert ("pass" in version.tags.values(), version.aliases) == (False, [])
    assert_matches_cli(run, settings, target=f"models:/{model_name}/1")


@pytest.mark.usefixtures("forked_tasks")
def test_compare_defenses_pipeline_shares_inversions_and_leaks_no_private_data(
    run_pipeline, upload_inputs, assert_matches_cli, mlflow_server, canaries, sd1
):
    model_name, settings = secrets.token_hex(4), SETTINGS | {"shard_images": 16}
    local_run = run_pipeline(
        "compare-defenses",
        **upload_inputs(base=sd1.base, data=canaries.dataset),
        model_name=model_name,
        training="{steps: 12, ss_threshold: 0.08}",
        settings=json.dumps(settings),
    )
    assert local_run.error is None
    assert canaries.find_leaks(local_run) == set()

    parent_run, *runs = mlflow_server.runs()
    runs_by_defense = {run.info.run_name: run for run in runs}
    assert sorted(run.info.run_name for run in runs) == ["augment", "none", "ss-e", "ss-e+augment"]
    assert {run.info.status for run in (parent_run, *runs)} == {"FINISHED"}
    for defense, run in runs_by_defense.items():
        assert run.data.tags["mlflow.parentRunId"] == parent_run.info.run_id
        assert run.data.params["training.defense"] == defense
        # Only the runs that reach the second stage have `references.*`.
        assert all(name.startswith("references.") for name in run.data.params.keys() ^ runs[0].data.params.keys())
        assert ("train/dropped_share" in run.data.metrics) == ("ss-e" in defense)
        assert f"| {defense} | " in local_run.read_artifact("finish-comparison", "summary")
    assert len({run.data.params["data_fingerprint"] for run in runs}) == 1
    assert len({run.data.params["target.digest"] for run in runs}) == 4
    assert [task for task in local_run.list_tasks() if task.startswith("invert")] == ["invert"] * 2  # one per shard
    assert read_inversion_counts(runs[0])["computed"] == 2 * 3
    assert canaries.find_markers(read_output_file(runs[0], "gallery.html")) == {"file name", "caption", "inline image"}

    (version,) = mlflow_server.search_model_versions(f"run_id = '{runs_by_defense['ss-e'].info.run_id}'")
    assert_matches_cli(runs_by_defense["ss-e"], settings, target=f"models:/{model_name}/{version.version}")


@pytest.mark.usefixtures("forked_tasks")
def test_audit_new_models_pipeline_audits_each_tagged_version_once(
    run_pipeline, upload_inputs, assert_matches_cli, mlflow_server, ddpm, s3, tmp_path
):
    model_name, settings = secrets.token_hex(4), SETTINGS | {"attack": "loss-ratio"}
    invalid_model_name = f"{model_name}-invalid"
    inputs = upload_inputs(**vars(ddpm))
    tags = {f"noiseprobe.{name}": inputs[name] for name in ("base", "members", "holdout")}

    def register_version(steps):
        locations = {"base": inputs["base"], "data": inputs["members"], "holdout": inputs["holdout"]}
        noiseprobe.finetune(**locations, register_as=model_name, steps=steps, out=tmp_path / f"model-{steps}")

    def run_schedule():
        """Return the pipeline run, and the MLflow runs that it created by model version."""
        previous_run_count = len(mlflow_server.runs())
        local_run = run_pipeline("audit-new-models", models=f"{model_name}*", settings=json.dumps(settings))
        assert local_run.error is None
        new_runs = mlflow_server.runs()[previous_run_count:]
        return local_run, {run.info.run_name.removeprefix("audit models:/"): run for run in new_runs}

    register_version(steps=2)
    mlflow_server.create_model_version(model_name, inputs["target"], tags=tags)
    # `prepare` rejects version 1 of this model. Version 2 has no noiseprobe tags, so it must be skipped.
    mlflow_server.create_registered_model(invalid_model_name)
    mlflow_server.create_model_version(invalid_model_name, f"{s3}/missing", tags=tags)
    mlflow_server.create_model_version(invalid_model_name, f"{s3}/a-classifier")

    _, first_runs = run_schedule()
    assert {version: run.data.tags["noiseprobe.verdict"] for version, run in first_runs.items()} == {
        f"{model_name}/1": "inconclusive",
        f"{model_name}/2": "fail",
        f"{invalid_model_name}/1": "error",
    }
    assert mlflow_server.get_model_version(model_name, "2").tags["noiseprobe.verdict"] == "fail"
    assert mlflow_server.get_model_version(invalid_model_name, "2").tags == {}

    local_run, second_runs = run_schedule()
    assert (second_runs, local_run.list_tasks()) == ({}, ["find-new-models"])

    register_version(steps=3)
    _, third_runs = run_schedule()
    assert list(third_runs) == [f"{model_name}/3"]
    assert_matches_cli(first_runs[f"{model_name}/2"], settings, **inputs)


@pytest.mark.usefixtures("forked_tasks")
def test_audit_recipe_pipeline_pools_versions_without_holdout(
    run_pipeline, upload_inputs, mlflow_server, cli, ddpm, tmp_path
):
    prefix, base = secrets.token_hex(4), upload_inputs(base=ddpm.base)["base"]
    extractor = str(tiny.save_extractor(tmp_path / "extractor"))
    settings = json.dumps(SETTINGS | {"attack": "loss-ratio", "reference_models": 0, "extractor": extractor})
    for name in ("first", "second"):
        photos = tiny.write_dataset(tmp_path / name, tiny.generate_images(6, seed=len(name)))
        data = upload_inputs(**{name: photos})[name]
        noiseprobe.finetune(
            base=base,
            data=data,
            register_as=f"{prefix}-{name}",
            lora_rank=2,
            steps=8,
            learning_rate=2e-3,
            out=photos.with_suffix(".lora"),
        )

    local_run = run_pipeline("audit-recipe", models=f"{prefix}-*", settings=settings)
    assert "gate" in local_run.error
    assert [local_run.list_tasks().count(name) for name in ("extract", "train-references", "pool")] == [2, 2, 1]
    run = mlflow_server.runs()[-1]
    assert (run.info.run_name, run.data.metrics["pool/on_replicas"], run.data.params["counts.members"]) == (
        "recipe",
        2,
        "12",
    )
    assert "recipe of 2 models" in local_run.read_artifact("pool", "summary")
    assert mlflow_server.get_model_version(f"{prefix}-first", "1").tags["noiseprobe.verdict.prompt"] == "inconclusive"
    with serve_kubeflow_api() as api:
        api.run_id, api.run_states = run.data.tags["noiseprobe.pipeline_run"], ["FAILED"]
        cli("pipeline", "upload", host=api.host)
        command = cli("pipeline", "submit", "audit-recipe", "--wait", "--json", host=api.host, param="models=x")
    assert (command.exit_code, list(json.loads(command.stdout)["results"])) == (4, ["recipe"])

    # The next run audits nothing again, and reports a version that cannot be audited.
    mlflow_server.create_model_version(f"{prefix}-first", f"{base}-untagged")
    local_run = run_pipeline("audit-recipe", models=f"{prefix}-*", settings=settings)
    assert "extract" not in local_run.list_tasks()
    assert "1 of the 3 versions have no current audit" in local_run.read_artifact("pool", "summary")


@pytest.mark.usefixtures("forked_tasks")
def test_harden_pipeline_registers_model_that_passes(run_pipeline, upload_inputs, mlflow_server, cli, ddpm, tmp_path):
    inputs = upload_inputs(base=ddpm.base, data=hardening.write_shifted_dataset(tmp_path / "photos"))
    model_name = secrets.token_hex(4)
    local_run = run_pipeline(
        "harden", **inputs, model_name=model_name, budget=2, settings=json.dumps(hardening.SETTINGS)
    )
    assert local_run.error is None
    assert sum(name.startswith("train-candidate") for name in local_run.list_tasks()) == 2
    assert "is the most useful candidate that passes" in local_run.read_artifact("conclude-search", "report")

    (parent,) = (run for run in mlflow_server.runs() if run.info.run_name == "harden")
    record = json.loads(read_file(f"{parent.data.tags['noiseprobe.files']}/harden.json"))
    assert record["version_uri"] == f"models:/{model_name}/1"
    assert read_file(f"{record['model']}/noiseprobe.json")
    assert read_file(f"{record['model'].removesuffix('/model')}/final-audit/scores.parquet")
    with serve_kubeflow_api() as api:
        api.run_id, api.run_states = parent.data.tags["noiseprobe.pipeline_run"], ["SUCCEEDED"]
        cli("pipeline", "upload", host=api.host)
        command = cli(
            "pipeline", "submit", "harden", "--wait", "--json", "--param=budget=2", host=api.host, param="data=x"
        )
    assert (command.exit_code, list(json.loads(command.stdout)["results"])) == (0, ["harden"])

    noiseprobe.purge(data=inputs["data"], yes=True)
    assert not list_file_versions(parent.data.tags["noiseprobe.files"])


def test_compile_reproduces_committed_files(cli, tmp_path):
    assert cli("pipeline", "compile", out=tmp_path).exit_code == 0
    compiled_files, committed_files = (
        {path.name: path.read_text() for path in directory.iterdir()} for directory in (tmp_path, COMPILED_DIRECTORY)
    )
    assert compiled_files == committed_files, "run `make pipelines`"
