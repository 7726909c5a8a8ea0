"""A thread pool for calls that can block indefinitely, such as network requests."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Executor, Future, wait
from contextvars import ContextVar
from functools import partial
from queue import SimpleQueue
from typing import Any, ParamSpec, TypeVar

Parameters = ParamSpec("Parameters")
T = TypeVar("T")

_cancelled: ContextVar[threading.Event] = ContextVar("cancelled")


def raise_if_cancelled() -> None:
    """In a worker thread whose pool has exited, raise `CancelledError`. Call it before a side effect or a retry."""
    if (event := _cancelled.get(None)) and event.is_set():
        raise CancelledError


class DaemonThreadPool(Executor):
    """An executor whose running calls block neither an exception nor the interpreter's exit.

    `ThreadPoolExecutor` joins its threads in both cases, so a signal has no effect while a request hangs. After an
    exception, this pool waits at most `grace_seconds` for the submitted calls, and then abandons them.
    """

    def __init__(self, max_workers: int, grace_seconds: float = 2) -> None:
        self._max_workers, self._grace_seconds = max_workers, grace_seconds
        self._tasks: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        self._unfinished: set[Future[Any]] = set()
        self._worker_count = 0
        self._cancelled = threading.Event()

    def submit(self, fn: Callable[Parameters, T], /, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Future[T]:
        future: Future[T] = Future()
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        self._tasks.put((future, partial(fn, *args, **kwargs)))
        if self._worker_count < self._max_workers:
            self._worker_count += 1
            threading.Thread(target=self._run_tasks, daemon=True).start()
        return future

    def __exit__(self, error_type: object, *_: object) -> None:
        try:
            wait(self._unfinished.copy(), self._grace_seconds if error_type else None)
        finally:
            self._cancelled.set()
            for future in self._unfinished.copy():
                future.cancel()
            for _index in range(self._worker_count):
                self._tasks.put(None)

    def _run_tasks(self) -> None:
        _cancelled.set(self._cancelled)
        while task := self._tasks.get():
            future, call = task
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(call())
                except BaseException as error:
                    future.set_exception(error)
            del task, future, call  # an idle worker must not keep a result in memory
