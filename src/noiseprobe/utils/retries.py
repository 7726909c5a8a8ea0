"""Retrying requests to a service that is temporarily unavailable."""

import time
from collections.abc import Callable
from http import HTTPStatus
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_exponential

from noiseprobe.errors import InfrastructureError
from noiseprobe.utils.progress import log_message

RETRY_TIMEOUT_SECONDS = 60

T = TypeVar("T")


class TransientError(InfrastructureError):
    """A connection failure, a throttled request or a server error."""


def is_transient_status(status: int) -> bool:
    return status >= 500 or status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


def retry_request(request: Callable[[], T]) -> T:
    """Repeat `request` while it raises `TransientError`, for `RETRY_TIMEOUT_SECONDS` after its first failure.

    The first attempt does not count toward the timeout, so that a long transfer is retried too.
    """
    deadline = 0.0

    def start_timeout(state: RetryCallState) -> None:
        nonlocal deadline
        if state.attempt_number == 1 and state.outcome:
            deadline = time.monotonic() + RETRY_TIMEOUT_SECONDS
            log_message(f"{state.outcome.exception()}; retrying for {RETRY_TIMEOUT_SECONDS} s")

    retrying = Retrying(
        retry=retry_if_exception_type(TransientError),
        after=start_timeout,
        stop=lambda _: time.monotonic() >= deadline,
        wait=wait_exponential(multiplier=0.25, max=5),
        reraise=True,
    )
    return retrying(request)
