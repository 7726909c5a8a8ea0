"""One signal stops a process whose network requests hang."""

import os
import signal
import threading
from concurrent.futures import CancelledError

import pytest
import urllib3

from noiseprobe.models.endpoint import CancellableRetry
from noiseprobe.utils.thread_pool import DaemonThreadPool
from tests.support.endpoint_server import serve_endpoint
from tests.support.processes import FORK_SERVER, run_audit_command


@pytest.mark.parametrize(("signal_number", "expected_status"), [(signal.SIGTERM, 143), (signal.SIGINT, 130)])
def test_one_signal_stops_audit_of_hanging_endpoint(sd1, mlflow_server, tmp_path, signal_number, expected_status):
    arrival_event, release_event = threading.Event(), threading.Event()

    def block_request(_request, _count):
        arrival_event.set()
        release_event.wait()
        return 503, {}

    with serve_endpoint(sd1.target, override_response=block_request) as server:
        options = vars(sd1) | {"target": server.url, "out": tmp_path / "out", "attack": "probe", "inversion-steps": 2}
        process = FORK_SERVER.Process(target=run_audit_command, args=(dict(os.environ), options, tmp_path))
        process.start()
        try:
            assert arrival_event.wait(120)
            assert list(tmp_path.glob("noiseprobe-*"))
            os.kill(process.pid, signal_number)
            process.join(20)
            assert process.exitcode == expected_status
        finally:
            process.kill()
            release_event.set()
    assert not list(tmp_path.glob("noiseprobe-*"))
    assert [run.info.status for run in mlflow_server.runs()] == ["FAILED"]


def test_abandoned_request_is_not_retried(sd1):
    arrival_event, release_event = threading.Event(), threading.Event()

    def block_request(_request, _count):
        arrival_event.set()
        release_event.wait(30)
        return 503, {}

    retries = CancellableRetry(total=3, allowed_methods=["POST"], status_forcelist=[503])
    with serve_endpoint(sd1.target, override_response=block_request) as server:
        with pytest.raises(KeyboardInterrupt), DaemonThreadPool(1, grace_seconds=0) as pool:
            future = pool.submit(urllib3.request, "POST", server.url, json={"prompt": ""}, retries=retries)
            arrival_event.wait(30)
            raise KeyboardInterrupt
        release_event.set()
        assert isinstance(future.exception(30), CancelledError)
    assert len(server.request_times) == 1
