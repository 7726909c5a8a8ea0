"""Components run by Kubeflow's executor, as in a pod. `canary` marks text that only the store may contain."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from noiseprobe.components.platform import component

import noiseprobe
from noiseprobe import components
from noiseprobe.store.locations import copy_directory, read_file
from tests.support import tiny


@pytest.fixture
def run_pod(tmp_path, monkeypatch):
    """Return a function that runs a component's container command, and returns its exit status and log."""
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))

    def run(definition, **parameters):
        command = definition.component_spec.implementation.container.command
        command = [part.replace("python3", sys.executable) for part in command]
        executor_input = {"inputs": {"parameterValues": parameters}, "outputs": {"outputFile": str(tmp_path / "out")}}
        command += ["--executor_input", json.dumps(executor_input)]
        command += ["--function_to_execute", definition.python_func.__name__]
        process = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=120)
        assert not list(tmp_path.glob("temporary/noiseprobe-*"))
        return process.returncode, process.stdout

    return run


@component
def leak_on_all_channels(data: str, caption: str) -> None:
    import logging
    import os
    import subprocess
    import sys
    import threading
    import warnings

    from pydantic import TypeAdapter

    from noiseprobe.errors import InputError
    from noiseprobe.store.downloads import DownloadCache
    from noiseprobe.utils.process import is_standalone_process
    from noiseprobe.utils.progress import log_message

    with DownloadCache() as downloads:
        directory = downloads.fetch_dataset(data)
    print(f"{caption}-print")
    os.write(2, f"{caption}-native\n".encode())
    warnings.warn(f"{caption}-warning", stacklevel=1)
    logging.getLogger("library").error(f"{caption}-logger")
    thread = threading.Thread(target=int, args=[f"{caption}-thread"])
    thread.start()
    thread.join()
    worker_program = (
        "from noiseprobe.utils.pod_messages import forward_worker_messages; forward_worker_messages(); "
        "from noiseprobe.utils.progress import log_message; "
        f"log_message('worker progress'); int('{caption}-worker')"
    )
    subprocess.run([sys.executable, "-c", worker_program])
    try:
        TypeAdapter(int).validate_python(f"{caption}-pydantic")
    except ValueError as error:
        log_message(f"model 1 cannot be audited: {error}")
    try:
        raise InputError(f"{directory}: holds {caption}-problem.png twice", "model 2: has no weights")
    except InputError as error:
        log_message(f"model 2 cannot be audited: {error}")
    log_message(f"own process: {is_standalone_process()}")
    try:
        raise KeyError(f"{caption}-cause")
    except KeyError:
        (directory / f"{caption}-oserror.png").read_bytes()


def test_pod_log_omits_private_text_from_every_channel(run_pod, tmp_path, monkeypatch):
    monkeypatch.setenv("NOISEPROBE_STORE", str(tmp_path / "store"))
    status, log = run_pod(leak_on_all_channels, data=str(tmp_path / "photos"), caption="canary")
    assert (status, "canary" in log) == (1, False), log
    for public_text in (
        "worker progress",
        "error: ValueError",
        "model 1 cannot be audited",
        "model 2: has no weights",
        "own process: True",
        "FileNotFoundError: No such file or directory",
        "in leak_on_all_channels",
    ):
        assert public_text in log
    private_path = Path(log.split()[-1])
    channels = {"print", "native", "warning", "logger", "thread", "worker", "pydantic", "problem", "cause", "oserror"}
    assert channels <= set(re.findall(r"canary-(\w+)", private_path.read_text()))
    noiseprobe.purge(data=tmp_path / "photos", yes=True)
    assert not private_path.exists()


def test_split_names_unreadable_image_only_in_store(run_pod, s3, tmp_path):
    photos = tiny.write_dataset(tmp_path / "photos", tiny.generate_images(2, 0))
    (photos / "canary.png").write_bytes(b"no image")
    copy_directory(photos, f"{s3}/photos")
    status, log = run_pod(components.split, data=f"{s3}/photos", settings="{prompt: canary}")
    assert (status, "canary" in log, "1 problem(s) with the data" in log) == (1, False, True), log
    assert f"{s3}/photos/canary.png: cannot be read".encode() in read_file(log.split()[-1])


def test_gate_logs_verdict(run_pod):
    status, log = run_pod(components.gate, verdict="fail")
    assert status == 3
    assert log.splitlines()[-1] == "The verdict is fail. See the artifacts of the publish step for the report."
