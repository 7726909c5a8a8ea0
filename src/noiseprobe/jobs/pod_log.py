"""Restricting a pod's log to noiseprobe's redacted messages, and sending all other output to the store.

File descriptors 1 and 2 are redirected, which covers warnings, loggers, threads, native code and subprocesses.
"""

import atexit
import faulthandler
import logging
import os
import shutil
import signal
import sys
import tempfile
import threading
from pathlib import Path
from typing import BinaryIO

from noiseprobe.store import open_store  # imported here because its libraries cannot be imported during shutdown
from noiseprobe.utils.pod_messages import WORKER_MESSAGES_FILE, install_redaction
from noiseprobe.utils.progress import log_message
from noiseprobe.utils.redaction import LOG_DIRECTORY_VARIABLE

RELAY_INTERVAL_SECONDS = 1
MAX_STORED_BYTES = 16 * 2**20  # longer output is truncated at its start


def protect_pod_log() -> None:
    """Redirect and redact all output until the process exits. Call once, from a pod's main thread."""
    # At INFO, Kubeflow's executor logs the step's parameters, which may contain a prompt.
    logging.getLogger().setLevel(logging.WARNING)
    sys.stdout.flush()
    pod_log = os.fdopen(os.dup(2), "w", buffering=1, encoding="utf-8", errors="backslashreplace")
    directory = Path(tempfile.mkdtemp(prefix="noiseprobe-log-"))
    os.environ[LOG_DIRECTORY_VARIABLE] = str(directory)
    private_output = tempfile.TemporaryFile("a+b")  # noqa: SIM115 - open until the process exits
    for descriptor in (1, 2):
        os.dup2(private_output.fileno(), descriptor)
    faulthandler.enable(pod_log)  # a native crash skips `finalize_log`; this prints stack frames, but no values
    install_redaction(pod_log.write)

    worker_messages = (directory / WORKER_MESSAGES_FILE).open("a+", encoding="utf-8", errors="replace")
    stop_event = threading.Event()

    def relay_worker_messages() -> None:
        while not stop_event.wait(RELAY_INTERVAL_SECONDS):
            pod_log.write(worker_messages.read())
        pod_log.write(worker_messages.read())

    def finalize_log() -> None:
        stop_event.set()
        relay_thread.join()
        try:
            _store_output(private_output)
        finally:
            shutil.rmtree(directory)

    relay_thread = threading.Thread(target=relay_worker_messages, daemon=True)
    relay_thread.start()
    atexit.register(finalize_log)
    # The default action of SIGTERM would skip `finalize_log`.
    signal.signal(signal.SIGTERM, lambda signal_number, _frame: sys.exit(128 + signal_number))


def _store_output(private_output: BinaryIO) -> None:
    """Store `private_output` as an artifact that no record refers to, so that every `purge --data` removes it."""
    sys.stdout.flush()
    sys.stderr.flush()
    if size := private_output.seek(0, os.SEEK_END):
        private_output.seek(max(0, size - MAX_STORED_BYTES))
        content = private_output.read()
        try:
            store = open_store()
            log_message(f"This step's full output, which is private, is in {store.get_uri(store.put(content))}")
        except Exception as error:
            log_message(f"This step's full output could not be stored: {type(error).__name__}: {error}")
