"""Running noiseprobe in subprocesses, to limit their resources or send them signals."""

import itertools
import multiprocessing
import os
import pkgutil
import resource
import signal
import subprocess
import sys
import tempfile

from noiseprobe.config import defaults
from tests.support.controls import MIN_EXTRACTION_SAMPLES

# Processes that are forked from this server do not import the libraries again.
FORK_SERVER = multiprocessing.get_context("forkserver")
FORK_SERVER.set_forkserver_preload(
    ["noiseprobe.workflows.audit", "noiseprobe.models.runtime.networks", "diffusers.models.unets"]
)


def start_cli(*arguments, limit=None, env=None, **options):
    """Start a command. `limit` is a pair of a `resource.RLIMIT_*` constant and its value."""
    if arguments[0] == "audit":
        options = {"extraction-samples": MIN_EXTRACTION_SAMPLES} | options
    flags = (f"--{name}={value}" for name, value in options.items())
    return subprocess.Popen(
        [sys.executable, "-m", "noiseprobe", *arguments, *flags],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=limit and (lambda: resource.setrlimit(limit[0], (limit[1], limit[1]))),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"} | (env or {}),
    )


def run_interrupted_audit(*arguments):
    """Run `_audit_until_signal` in a subprocess, and return its exit status."""
    process = FORK_SERVER.Process(target=_audit_until_signal, args=(dict(os.environ), *arguments))
    process.start()
    process.join()
    return process.exitcode


def _audit_until_signal(env, settings, function_path, call_number, signal_number, counter_file, temporary_directory):
    """Send `signal_number` at that call of the function. `counter_file` grows by one byte for each computed shard."""
    import noiseprobe

    def count_shard():
        with counter_file.open("a") as file:
            file.write(".")

    _set_environment(env, temporary_directory)
    call_numbers = itertools.count(1)
    _add_pre_call_hook(function_path, lambda: next(call_numbers) == call_number and os.kill(os.getpid(), signal_number))
    _add_pre_call_hook("noiseprobe.measurements.executor:MeasurementExecutor._compute_outputs", count_shard)
    noiseprobe.audit(**settings)


def _add_pre_call_hook(function_path, hook):
    module, _, qualified_name = function_path.partition(":")
    owner, _, name = qualified_name.rpartition(".")
    original = pkgutil.resolve_name(function_path)

    def call_with_hook(*args, **kwargs):
        hook()
        return original(*args, **kwargs)

    setattr(pkgutil.resolve_name(f"{module}:{owner}"), name, call_with_hook)


def run_audit_command(env, options, temporary_directory):
    """Run the `audit` command. Pass it as the target of a `FORK_SERVER.Process`."""
    from noiseprobe.cli import app

    _set_environment(env, temporary_directory)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits SIG_IGN
    app(["audit", *(f"--{name}={value}" for name, value in options.items())])


def _set_environment(env, temporary_directory):
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = str(temporary_directory)
    defaults.MIN_EXTRACTION_SAMPLES = MIN_EXTRACTION_SAMPLES
