"""`--out`: no stale verdict after a failure, no lost user file, and one run at a time."""

import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import noiseprobe
from noiseprobe import InputError
from noiseprobe.report.output_directory import LOCK_FILE, MANIFEST_FILE
from noiseprobe.schemas.file_names import AUDIT_FILES, STUDY_FILES
from noiseprobe.workflows import evaluate_file
from tests.support.kubeflow_api import serve_kubeflow_api
from tests.support.processes import start_cli

RELEASED_DIRECTORY = Path(__file__).parents[1] / "golden/released"


@pytest.fixture(scope="module")
def scores_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("scores") / "scores.csv"
    path.write_text("score,member\n" + "".join(f"{index},{index % 2}\n" for index in range(60)))
    return path


@pytest.fixture(scope="module")
def finished_directory(scores_path, tmp_path_factory):
    directory = tmp_path_factory.mktemp("finished")
    noiseprobe.evaluate(scores_path, out=directory)
    return directory


@pytest.fixture
def output_directory(finished_directory, tmp_path):
    return shutil.copytree(finished_directory, tmp_path / "out")


@pytest.fixture(autouse=True)
def skip_plots(monkeypatch, finished_directory):
    """Plots take most of the time of `evaluate`, so they are drawn only for `finished_directory`."""
    monkeypatch.setattr(evaluate_file, "render_plots", lambda *_: {})


def read_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file() and path.name not in (LOCK_FILE, MANIFEST_FILE))
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def write_user_files(directory, names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(f"the user's {name}")
    return {name: (directory / name).read_bytes() for name in names}


@pytest.mark.parametrize("command", [noiseprobe.audit, noiseprobe.evaluate])
@pytest.mark.parametrize("is_out_in_config", [False, True])
def test_invalid_settings_clear_outputs(output_directory, scores_path, tmp_path, command, is_out_in_config):
    expected = read_files(output_directory)
    settings = {"out": str(output_directory), "scores": str(scores_path), "exposure": "invalid"}
    (tmp_path / "config.json").write_text(json.dumps(settings))
    with pytest.raises(InputError, match="setting 'exposure'"):
        command(**{"config": tmp_path / "config.json"} if is_out_in_config else settings)
    assert read_files(output_directory) == {f"previous/{name}": content for name, content in expected.items()}


@pytest.mark.parametrize(
    "arguments",
    [
        ["audit", "--seed", "text"],
        ["audit", "--unknown-option", "1"],
        ["evaluate"],
        ["study", "unknown-kind"],
        ["study", "sweep", "--config", "missing.yaml"],
        ["pipeline", "submit", "unknown-pipeline", "--wait"],
    ],
    ids=" ".join,
)
def test_usage_error_clears_outputs(cli, output_directory, arguments):
    assert cli(*arguments, out=output_directory).exit_code == 2
    assert not (output_directory / "summary.md").exists()
    assert (output_directory / "previous" / "summary.md").exists()


def test_submit_without_tracking_uri_clears_outputs(cli, output_directory):
    with serve_kubeflow_api() as api:
        cli_result = cli("pipeline", "submit", "audit", "--wait", host=api.host, out=output_directory)
    assert "set MLFLOW_TRACKING_URI" in cli_result.output
    assert not (output_directory / "summary.md").exists()


def test_help_keeps_outputs(cli, output_directory, finished_directory):
    assert cli("audit", "--help", out=output_directory).exit_code == 0
    assert read_files(output_directory) == read_files(finished_directory)


def test_failed_study_clears_its_rows(finished_directory, tmp_path):
    row_directory = shutil.copytree(finished_directory, tmp_path / "audits" / "7")
    write_user_files(tmp_path, ["audits/8/summary.md", "tokens.parquet", "heatmaps.html"])
    with pytest.raises(InputError):
        noiseprobe.study("unknown-kind", out=tmp_path)
    assert not (row_directory / "result.json").exists()
    assert (tmp_path / "audits" / "8" / "summary.md").exists()
    assert read_files(tmp_path / "previous").keys() == {"tokens.parquet", "heatmaps.html"}


@pytest.mark.parametrize("settings", [{}, {"exposure": "invalid"}])
def test_input_scores_are_not_moved(output_directory, settings):
    expected = (output_directory / "scores.parquet").read_bytes()
    with pytest.raises(InputError):
        noiseprobe.evaluate(output_directory / "scores.parquet", out=output_directory, **settings)
    assert (output_directory / "scores.parquet").read_bytes() == expected
    assert not (output_directory / "result.json").exists()


def test_input_scores_in_previous_are_not_overwritten(output_directory, tmp_path):
    (tmp_path / "other.csv").write_text("score,member\n1,1\n2,0\n")
    noiseprobe.evaluate(tmp_path / "other.csv", out=output_directory)
    result = noiseprobe.evaluate(output_directory / "previous" / "scores.parquet", out=output_directory)
    assert result.counts.members == 30


def test_user_files_survive_repeated_runs(scores_path, tmp_path):
    user_files = write_user_files(tmp_path, [*AUDIT_FILES, *STUDY_FILES, "previous/summary.md", "previous/notes.txt"])
    file_counts = []
    for _ in range(3):
        noiseprobe.evaluate(scores_path, out=tmp_path)
        file_counts.append(len(read_files(tmp_path)))
    with pytest.raises(InputError):
        noiseprobe.study("unknown-kind", out=tmp_path)
    assert set(user_files.values()) <= set(read_files(tmp_path).values())
    assert read_files(tmp_path / "previous").keys() == {"summary.md", "notes.txt"}
    assert file_counts[1] == file_counts[2]  # noiseprobe's own outputs do not accumulate


def test_edited_output_survives(output_directory, scores_path):
    user_files = write_user_files(output_directory, ["summary.md"])
    for _ in range(2):
        noiseprobe.evaluate(scores_path, out=output_directory)
    assert (output_directory / "previous" / "summary.1.md").read_bytes() == user_files["summary.md"]


def test_file_written_during_run_survives(scores_path, tmp_path, monkeypatch):
    monkeypatch.setattr(evaluate_file, "render_plots", lambda *_: write_user_files(tmp_path, ["junit.xml"]) and {})
    noiseprobe.evaluate(scores_path, out=tmp_path)
    assert (tmp_path / "previous" / "junit.xml").read_text() == "the user's junit.xml"


def test_directory_without_manifest_keeps_using_previous(scores_path, tmp_path):
    for directory in (tmp_path, tmp_path / "previous"):
        shutil.copytree(RELEASED_DIRECTORY, directory, dirs_exist_ok=True)
    last_result = noiseprobe.publish(tmp_path)
    noiseprobe.evaluate(scores_path, out=tmp_path)
    archived_result = json.loads((tmp_path / "previous" / "result.json").read_text())
    assert archived_result["provenance"]["mlflow"] == last_result.provenance["mlflow"]
    assert (RELEASED_DIRECTORY / "result.json").read_bytes() in read_files(tmp_path).values()


def test_concurrent_runs_are_rejected(cli, scores_path, tmp_path, monkeypatch):
    written_event, finish_event = threading.Event(), threading.Event()

    def write_and_wait(*arguments, write_outputs=evaluate_file.write_outputs):
        result = write_outputs(*arguments)
        written_event.set()
        assert finish_event.wait(120)
        return result

    monkeypatch.setattr(evaluate_file, "write_outputs", write_and_wait)
    with ThreadPoolExecutor(1) as pool:
        first_run = pool.submit(noiseprobe.evaluate, scores_path, out=tmp_path)
        try:
            assert written_event.wait(120)
            expected = read_files(tmp_path)
            for arguments in (["evaluate", scores_path, "--out"], ["study", "sweep", "--out"], ["publish"]):
                cli_result = cli(*arguments, tmp_path)
                assert (cli_result.exit_code, "in use by another" in cli_result.output) == (2, True)
            assert cli("audit", seed="text", out=tmp_path).exit_code == 2
            with start_cli("audit", out=tmp_path) as process:
                assert "in use by another" in process.communicate()[0]
        finally:
            finish_event.set()
    assert first_run.result().verdict == "inconclusive"
    assert read_files(tmp_path) == expected
