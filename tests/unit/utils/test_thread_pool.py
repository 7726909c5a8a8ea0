"""An interrupt abandons hanging background calls."""

import threading
import time
from concurrent.futures import CancelledError
from functools import partial

import pytest

from noiseprobe.utils.files import write_private_file
from noiseprobe.utils.prefetch import map_with_prefetch
from noiseprobe.utils.thread_pool import DaemonThreadPool


def test_interrupt_does_not_wait_for_hanging_prefetch(monkeypatch):
    monkeypatch.setattr("noiseprobe.utils.prefetch.DaemonThreadPool", partial(DaemonThreadPool, grace_seconds=0.1))
    release_event = threading.Event()

    def raise_interrupt(_value):
        raise KeyboardInterrupt

    start_time = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        map_with_prefetch([0, 30], release_event.wait, raise_interrupt, lambda *_: None)
    assert time.monotonic() - start_time < 15
    release_event.set()


def test_abandoned_call_creates_no_file(tmp_path):
    start_event, release_event = threading.Event(), threading.Event()

    def download():
        start_event.set()
        release_event.wait(30)
        write_private_file(tmp_path / "removed" / "image.png", b"")

    with pytest.raises(KeyboardInterrupt), DaemonThreadPool(1, grace_seconds=0) as pool:
        running_future, pending_future = pool.submit(download), pool.submit(download)
        start_event.wait(30)
        raise KeyboardInterrupt
    release_event.set()
    assert isinstance(running_future.exception(30), CancelledError)
    assert pending_future.cancelled()
    assert not (tmp_path / "removed").exists()
