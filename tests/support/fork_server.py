"""A fork server for kfp.local tasks, which would otherwise spend most of their time importing the same libraries.

Each task is still a separate process that runs the compiled program under Kubeflow's executor and exits normally, so
log redaction and exit handlers work as in a pod. multiprocessing's fork server would skip those handlers.
"""

import gc
import importlib
import os
import pkgutil
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Client, Connection
from pathlib import Path

from noiseprobe.config import defaults

EXECUTOR_MODULE = "kfp.dsl.executor_main"
# noiseprobe.jobs must not be preloaded, because importing it under the executor configures the task as a pod.
PRELOADED_PACKAGES = ["noiseprobe.models", "noiseprobe.steps", "noiseprobe.training"]
PRELOADED_LIBRARIES = [
    "cv2",
    "diffusers.models.autoencoders",
    "diffusers.models.unets",
    "kfp.dsl.executor",
    "matplotlib.backends.backend_svg",
    "skimage.feature",
    "sklearn.linear_model",
    "transformers.models.auto.tokenization_auto",
    "transformers.models.clip.modeling_clip",
]


@contextmanager
def start_fork_server():
    """Yield a replacement for kfp.local's `run_local_subprocess` that forks each task from a preloaded process."""
    with tempfile.TemporaryDirectory() as directory:
        address = f"{directory}/socket"
        # The server inherits a listening socket, so a client can connect before the imports have finished.
        with socket.create_server(address, family=socket.AF_UNIX) as listener:
            server = subprocess.Popen(
                [sys.executable, "-P", __file__, str(defaults.MIN_EXTRACTION_SAMPLES)],
                stdin=listener,
                env=os.environ | {"_KFP_RUNTIME": "true"},
                start_new_session=True,
            )
        try:
            yield partial(_run_task, address)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()


def _run_task(address, full_command, env_vars=None):
    """Do what the container command's shell script does, print the task's log, and return its exit status."""
    _shell, _flags, script, program, *arguments = full_command
    assert f"-m {EXECUTOR_MODULE}" in script
    with tempfile.TemporaryDirectory() as directory, Client(address) as connection:
        program_path, log_path = Path(directory, "ephemeral_component.py"), Path(directory, "log")
        program_path.write_text(program)
        environment = os.environ | (env_vars or {}) | {"_KFP_RUNTIME": "true"}
        connection.send((["--component_module_path", str(program_path), *arguments], environment, log_path))
        exit_status = connection.recv()
        print(log_path.read_text())
    return exit_status


def _preload_modules():
    for package in map(importlib.import_module, PRELOADED_PACKAGES):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)
    for name in PRELOADED_LIBRARIES:
        importlib.import_module(name)
    assert "noiseprobe.jobs" not in sys.modules


def _fork_task(listener):
    """Serve requests forever. Return only in a task's process, with the request that it must run."""
    while True:
        with Connection(listener.accept()[0].detach()) as connection:
            if os.fork() == 0:  # this supervisor reports the task's exit status, so that tasks can run concurrently
                request = connection.recv()
                if (task_pid := os.fork()) == 0:
                    return request
                connection.send(os.waitstatus_to_exitcode(os.waitpid(task_pid, 0)[1]))
                os._exit(0)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:  # reap the supervisors that have exited
                pass


def main():
    defaults.MIN_EXTRACTION_SAMPLES = int(sys.argv[1])  # as in the test process
    gc.disable()
    _preload_modules()
    gc.freeze()
    gc.enable()
    with socket.socket(fileno=os.dup(0)) as listener:
        arguments, environment, log_path = _fork_task(listener)
    os.environ.clear()
    os.environ.update(environment)
    with log_path.open("w") as log_file:
        for descriptor in (1, 2):
            os.dup2(log_file.fileno(), descriptor)
    sys.argv[1:] = arguments
    runpy.run_module(EXECUTOR_MODULE, run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main()
