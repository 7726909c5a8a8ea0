"""Purging a store that version 0.1.0 wrote.

`released-store.tar.xz` holds a pipeline audit of /data/first, a pipeline audit of /data/second with auxiliary images
and a shadow model, and a pipeline's split of /data/third.
"""

import tarfile

import pytest

import noiseprobe

from .comparison import EXPECTED_DIRECTORY, load_expected

REMAINING_FILES = load_expected("purge")


def purge_released_store(directory, data):
    """Returns the files that remain."""
    with tarfile.open(EXPECTED_DIRECTORY / "released-store.tar.xz") as archive:
        archive.extractall(directory, filter="data")
    noiseprobe.purge(data=data, store=directory, yes=True)
    return sorted(path.relative_to(directory).as_posix() for path in directory.rglob("*") if path.is_file())


@pytest.mark.parametrize("data", REMAINING_FILES)
def test_purge_removes_same_files_as_release(tmp_path, data):
    assert purge_released_store(tmp_path, data) == REMAINING_FILES[data]
