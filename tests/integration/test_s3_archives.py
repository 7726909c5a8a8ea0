"""A zip archive on S3 as a dataset."""

import shutil
from pathlib import Path

import pytest

from noiseprobe import InputError
from noiseprobe.jobs.splitting import split_data
from noiseprobe.store.downloads import DownloadCache
from noiseprobe.store.s3 import S3Directory
from tests.support.dataset_layouts import EXPECTED_CAPTIONS, get_captions_by_pixels, write_kohya
from tests.support.loaders import load_dataset


def upload_zip(directory, s3):
    path = Path(shutil.make_archive(str(directory), "zip", directory))
    S3Directory(s3).upload(path, path.name)
    return f"{s3}/{path.name}"


def test_split_job_reads_zip(tmp_path, s3):
    locations = split_data(upload_zip(write_kohya(tmp_path / "data"), s3), 0.5, "{}")
    with DownloadCache() as downloads:
        datasets = [load_dataset(downloads.fetch_dataset(location)) for location in locations]
        assert get_captions_by_pixels(*datasets) == EXPECTED_CAPTIONS


@pytest.mark.parametrize("name", ["shard.tar", "nested.zip"])  # rejected by the reader, and by the extraction
def test_error_names_entry_after_s3_uri(tmp_path, s3, name):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / name).touch()
    location = upload_zip(tmp_path / "data", s3)
    with pytest.raises(InputError, match=f"^{location}/{name}: "), DownloadCache() as downloads:
        load_dataset(downloads.fetch_dataset(location))
