"""Redaction hooks for the messages of a pod's processes."""

import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import TracebackType

from noiseprobe.utils.path_aliases import apply_path_aliases
from noiseprobe.utils.progress import set_message_handler
from noiseprobe.utils.redaction import LOG_DIRECTORY_VARIABLE, format_public_error, redact_message

WORKER_MESSAGES_FILE = "worker-messages.txt"


def forward_worker_messages() -> None:
    """In a subprocess of a pod, send redacted messages to the pod's log. It has no effect elsewhere."""
    if directory := os.environ.get(LOG_DIRECTORY_VARIABLE):
        path = Path(directory, WORKER_MESSAGES_FILE)
        install_redaction(path.open("a", buffering=1, encoding="utf-8", errors="backslashreplace").write)


def install_redaction(write_public: Callable[[str], object]) -> None:
    """Redact `log_message` and uncaught exceptions. Their full text goes to standard error, which is redirected."""

    def handle_message(message: str) -> None:
        public_message = redact_message(message)
        if public_message != message:
            print(apply_path_aliases(message), file=sys.stderr)
            if error := sys.exception():
                traceback.print_exception(error)
        write_public(f"{apply_path_aliases(public_message)}\n")

    def handle_exception(_type: type[BaseException], error: BaseException, _traceback: TracebackType | None) -> None:
        traceback.print_exception(error)
        write_public(f"error: {format_public_error(error)}\n")

    set_message_handler(handle_message)
    sys.excepthook = handle_exception
