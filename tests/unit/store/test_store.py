"""The content-addressed store in a local directory."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from noiseprobe import NoiseprobeError
from noiseprobe.store import open_store


@pytest.fixture
def store(tmp_path):
    return open_store(str(tmp_path / "store"))


def test_put_if_absent_returns_one_ref_to_concurrent_writers(store):
    with ThreadPoolExecutor(8) as pool:
        refs = set(pool.map(lambda index: store.put_if_absent("key", bytes([index]) * 100_000), range(32)))
    assert refs == {store.find_ref("key")}
    assert len(store.get(refs.pop())) == 100_000


def test_get_rejects_corrupt_artifact(store, tmp_path):
    ref = store.put_if_absent("key", b"right")
    (tmp_path / "store" / "v1" / "blobs" / ref).write_bytes(b"wrong")
    with pytest.raises(NoiseprobeError, match="missing or corrupt"):
        store.get(ref)
    assert store.find_ref("key") is None
    assert store.get(store.put_if_absent("key", b"again")) == b"again"


def test_store_files_are_owner_only(store, tmp_path):
    store.put_if_absent("key", b"latents")
    files = [path for path in (tmp_path / "store").rglob("*") if path.is_file()]
    assert len(files) == 2
    assert {path.stat().st_mode & 0o077 for path in (tmp_path / "store", *files)} == {0}
