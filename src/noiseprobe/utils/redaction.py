"""Redaction of a pod's log, which is readable by more people than the data.

Text from other libraries can quote anything, so it is always withheld. noiseprobe's own messages quote an image name
or a caption only after the path of its dataset, so they are withheld if they contain a value given to `mark_private`.
"""

import json
import os
import re
import sys
import traceback
from pathlib import Path

from noiseprobe.errors import InfrastructureError, InputError, NoiseprobeError

# Set only in a pod. Its processes share their state through the files in this directory.
LOG_DIRECTORY_VARIABLE = "NOISEPROBE_POD_LOG_DIRECTORY"
PRIVATE_VALUES_FILE = "private-values.jsonl"
WITHHELD_TEXT = "[withheld because it may contain private data]"
# Problems with a dataset as a whole, which quote nothing from inside it. `data` and `store` raise them.
PUBLIC_DATASET_PROBLEM = re.compile(
    r"(s3://)?[^\n:]*: "
    r"(directory not found( or empty)?|no images found(; it is empty)?|https?://\S+ returned the S3 error \w+: .*"
    r"|cannot be extracted: .*)"
)


def mark_private(*values: str) -> None:
    """Withhold from the pod's log each later error that contains one of `values`. It has no effect outside a pod."""
    if directory := os.environ.get(LOG_DIRECTORY_VARIABLE):
        with Path(directory, PRIVATE_VALUES_FILE).open("a", encoding="utf-8") as file:
            file.writelines(json.dumps(value) + "\n" for value in values if value)


def redact_message(message: str) -> str:
    """Return the public form of a log message, which may quote the exception that is being handled."""
    if error := sys.exception():
        public_text = redact_error(error)
        if public_text != str(error) and str(error):
            message = message.replace(repr(error), public_text).replace(str(error), public_text)
    return WITHHELD_TEXT if _contains_private_value(message, followed_by="/") else message


def redact_error(error: BaseException) -> str:
    """Return the public form of `str(error)`."""
    if isinstance(error, InputError):
        public_problems = [
            problem
            for problem in error.problems
            if not _contains_private_value(problem, "/" if PUBLIC_DATASET_PROBLEM.fullmatch(problem) else "")
        ]
        if withheld_count := len(error.problems) - len(public_problems):
            public_problems.insert(0, f"{withheld_count:,} problem(s) with the data or settings {WITHHELD_TEXT}")
        return str(InputError(*public_problems))
    if isinstance(error, NoiseprobeError):
        # An outage names the dataset's location, and is public unless it also names a file inside.
        is_private = _contains_private_value(str(error), "/" if isinstance(error, InfrastructureError) else "")
        return WITHHELD_TEXT if is_private else str(error)
    if isinstance(error, OSError) and isinstance(error.errno, int) and error.errno > 0:
        return f"{os.strerror(error.errno)} {WITHHELD_TEXT}"
    return WITHHELD_TEXT if str(error) else ""


def format_public_error(error: BaseException) -> str:
    """Return the type and public text of `error`. An unexpected error also gets its stack, without any values."""
    frames = [] if isinstance(error, NoiseprobeError) else list(traceback.walk_tb(error.__traceback__))
    stack = [f'  File "{frame.f_code.co_filename}", line {line}, in {frame.f_code.co_name}' for frame, line in frames]
    return "\n".join([f"{type(error).__name__}: {redact_error(error)}", *stack])


def _contains_private_value(text: str, followed_by: str = "") -> bool:
    """With `followed_by="/"`, match only a path inside a private directory, not the directory itself."""
    directory = os.environ.get(LOG_DIRECTORY_VARIABLE)
    if not directory or not (path := Path(directory, PRIVATE_VALUES_FILE)).exists():
        return False
    values = map(json.loads, set(path.read_text(encoding="utf-8").splitlines()))
    # Whole names only: the dataset `photos` must not hide errors about the model `photos-v2`.
    suffix = re.escape(followed_by) or r"(?![\w-])"
    return any(re.search(rf"(?<![\w-]){re.escape(value)}{suffix}", text) for value in values)
