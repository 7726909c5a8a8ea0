"""Detection of out-of-memory, disk and I/O failures that a library has wrapped in another exception."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager

from noiseprobe.errors import InfrastructureError, NoiseprobeError

RESOURCE_ERRNOS = (
    errno.ENOMEM,
    errno.ENOSPC,
    errno.EDQUOT,
    errno.EFBIG,
    errno.EMFILE,
    errno.ENFILE,
    errno.EIO,
    errno.ESTALE,
)
# torch and safetensors report these failures as text, without an errno.
RESOURCE_MESSAGES = ("out of memory", "can't allocate memory", "CUDA error", *map(os.strerror, RESOURCE_ERRNOS))


def iter_causes(error: BaseException | None) -> Iterator[BaseException]:
    """Yield `error` and the exceptions that led to it, including those suppressed by `raise ... from None`."""
    visited_ids = set()
    while error and id(error) not in visited_ids:
        visited_ids.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


@contextmanager
def detect_resource_errors() -> Iterator[None]:
    """Replace any exception that a resource failure caused with `InfrastructureError`."""
    try:
        yield
    except InfrastructureError:
        raise
    except Exception as error:
        if cause := next(filter(_is_resource_error, iter_causes(error)), None):
            raise InfrastructureError(f"cannot read a model on this machine: {cause!r}") from None
        raise


def _is_resource_error(error: BaseException) -> bool:
    if isinstance(error, OSError) and error.errno:
        return error.errno in RESOURCE_ERRNOS
    if isinstance(error, NoiseprobeError):
        return False
    return isinstance(error, MemoryError) or any(message in str(error) for message in RESOURCE_MESSAGES)
