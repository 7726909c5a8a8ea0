"""The store, data and models on a real MinIO server."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import noiseprobe
from noiseprobe.store import open_store
from noiseprobe.store.downloads import DownloadCache
from noiseprobe.store.locations import copy_directory
from noiseprobe.store.s3 import S3Directory
from noiseprobe.utils.redaction import LOG_DIRECTORY_VARIABLE, redact_error
from tests.support.dataset_layouts import EXPECTED_CAPTIONS, LAYOUT_CASES, get_captions_by_pixels
from tests.support.loaders import load_dataset
from tests.support.servers import MinioServer, find_free_port


def test_put_if_absent_returns_one_ref_to_concurrent_writers(s3):
    store = open_store()
    with ThreadPoolExecutor(8) as pool:
        refs = set(pool.map(lambda index: store.put_if_absent("key", bytes([index]) * 100_000), range(16)))
    assert refs == {store.find_ref("key")}
    assert store.find_ref("other") is None
    store.backend.create("name", b"first")
    store.backend.create("name", b"second")
    assert store.backend.read("name") == b"first"


def test_audit_on_s3_equals_local_audit(audit, read_scores, sd1, s3, tmp_path):
    local_result = audit(sd1, store=tmp_path / "store")
    expected_scores = read_scores("probe-plus")
    for name, directory in vars(sd1).items():
        copy_directory(directory, f"{s3}/{name}")
    copy_directory(sd1.holdout, f"{s3}/members-2")  # shares a prefix with the members, but must not be read
    s3_result = audit(sd1, **{name: f"{s3}/{name}/" for name in vars(sd1)})
    assert read_scores("probe-plus") == expected_scores
    assert s3_result.provenance["target"]["digest"] == local_result.provenance["target"]["digest"]
    assert any(name.startswith("v1/keys/") for name in S3Directory(f"{s3}/store").list_object_versions())


@pytest.mark.parametrize(("layout", "write_layout"), LAYOUT_CASES)
def test_fetch_dataset_downloads_each_layout(tmp_path, s3, layout, write_layout):
    relative_path = write_layout(tmp_path / "data").relative_to(tmp_path).as_posix()
    copy_directory(tmp_path / "data", f"{s3}/data")
    with DownloadCache() as downloads:
        dataset = load_dataset(downloads.fetch_dataset(f"{s3}/{relative_path}"))
        assert (dataset.layout, get_captions_by_pixels(dataset)) == (layout, EXPECTED_CAPTIONS)


@pytest.mark.parametrize("template", ["{s3}/missing", "s3://missing-bucket/photos"])
def test_redact_error_keeps_s3_problem_only_for_dataset_root(s3, tmp_path, monkeypatch, template):
    monkeypatch.setenv(LOG_DIRECTORY_VARIABLE, str(tmp_path))
    location = template.format(s3=s3)
    with pytest.raises(noiseprobe.InputError, match=location) as error_info, DownloadCache() as downloads:
        downloads.fetch_dataset(location)
    assert redact_error(error_info.value) == str(error_info.value)
    with pytest.raises(noiseprobe.InputError, match="secret") as error_info:
        S3Directory(f"{location}/secret").download_all(tmp_path / "download")
    assert "secret" not in redact_error(error_info.value)


def test_audit_errors_contain_s3_uri(audit, ddpm, s3, tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "a.png").write_bytes(b"no image")
    copy_directory(tmp_path / "data", f"{s3}/members")
    for settings, message in [
        ({"members": f"{s3}/members"}, f"{s3}/members/a.png: cannot be read as an image"),
        ({"members": f"{s3}/typo"}, f"{s3}/typo: directory not found"),
        ({"target": "s3://other/model"}, "s3://other/model: .* NoSuchBucket"),
        ({"members": f"{s3}/members", "holdout": s3}, "must be separate directories"),
        ({"out": f"{s3}/out"}, "setting 'out'.* must be a local path"),
    ]:
        with pytest.raises(noiseprobe.InputError, match=message):
            audit(ddpm, **settings)
    monkeypatch.setenv("NOISEPROBE_S3_SECRET_KEY", "wrong")
    with pytest.raises(noiseprobe.InputError, match="SignatureDoesNotMatch"):
        audit(ddpm)


def test_download_all_rejects_path_traversal(s3, tmp_path, monkeypatch):
    """The listing is stubbed, because MinIO rejects such an object name, while AWS accepts it."""
    monkeypatch.setattr(S3Directory, "list_object_versions", lambda _: {"a/../../escaped.png": ""})
    with pytest.raises(noiseprobe.InputError, match="points outside the directory"):
        S3Directory(s3).download_all(tmp_path / "directory")


def test_transfers_recover_from_30_second_outage(tmp_path, monkeypatch):
    server = MinioServer(tmp_path)
    old_data, new_data = (os.urandom(40_000_000) for _ in range(2))
    for name, value in server.env.items():
        monkeypatch.setenv(name, value)
    directory = S3Directory("s3://bucket")
    with ThreadPoolExecutor() as pool:
        with server.start_process() as process:
            directory.create("old", old_data)
            transfers = [pool.submit(directory.read, "old"), pool.submit(directory.create, "new", new_data)]
            time.sleep(0.005)
            process.kill()
        time.sleep(30)
        assert not any(transfer.done() for transfer in transfers)
        with server.start_process():
            assert [transfer.result() for transfer in transfers] == [old_data, None]
            assert directory.read("new") == new_data


def test_throttled_requests_are_retried(tmp_path, monkeypatch, capsys):
    server, data = MinioServer(tmp_path), os.urandom(2_000_000)
    for name, value in (server.env | {"MINIO_API_REQUESTS_MAX": "1"}).items():
        monkeypatch.setenv(name, value)
    directory = S3Directory("s3://bucket")

    def write_and_read(index):
        directory.create(str(index), data)
        return directory.read(str(index))

    with server.start_process(), ThreadPoolExecutor(4) as pool:
        assert all(content == data for content in pool.map(write_and_read, range(8)))
    assert "retrying for 60 s" in capsys.readouterr().err


def test_error_contains_endpoint_when_retries_time_out(s3, monkeypatch):
    monkeypatch.setenv("NOISEPROBE_S3_ENDPOINT", f"http://127.0.0.1:{find_free_port()}")
    monkeypatch.setattr("noiseprobe.utils.retries.RETRY_TIMEOUT_SECONDS", 0.5)
    with pytest.raises(noiseprobe.NoiseprobeError, match=r"cannot reach http://127\.0\.0\.1"):
        open_store().put(b"data")
