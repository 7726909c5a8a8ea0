"""`DownloadCache` with a stub download. `test_s3.py` covers downloads from S3."""

import pytest

from noiseprobe.errors import InputError, InvalidModelError
from noiseprobe.store.downloads import DownloadCache

LOCATION = "models:/faces/1"


def fetch_model(downloads):
    def download_model():
        directory = downloads.create_scratch_directory()
        (directory / "config.json").touch()
        return directory

    return downloads.get_or_download(LOCATION, download_model)


def test_get_or_download_downloads_each_location_once():
    with DownloadCache() as downloads:
        assert fetch_model(downloads) == fetch_model(downloads)


def test_exit_deletes_private_temporary_directory():
    with DownloadCache() as downloads:
        root = fetch_model(downloads).parent
        assert root.stat().st_mode & 0o077 == 0
    assert not root.exists()


@pytest.mark.parametrize("error_type", [InputError, InvalidModelError])
def test_exit_replaces_temporary_paths_in_input_error(error_type):
    with pytest.raises(error_type) as error_info, DownloadCache() as downloads:
        directory = fetch_model(downloads)
        raise error_type(f"{directory / 'config.json'}: not valid JSON", "unrelated problem")
    assert error_info.value.problems == (f"{LOCATION}/config.json: not valid JSON", "unrelated problem")
    assert not directory.parent.exists()


def test_exit_propagates_other_errors_unchanged():
    with pytest.raises(RuntimeError) as error_info, DownloadCache() as downloads:
        directory = fetch_model(downloads)
        raise RuntimeError(directory)
    assert error_info.value.args == (directory,)
    assert not directory.parent.exists()


def test_fetch_path_uses_local_directory_in_place(tmp_path):
    with DownloadCache() as downloads:
        assert downloads.fetch_path(str(tmp_path)) == tmp_path
    assert tmp_path.exists()
