"""Which real dataset errors appear in a pod's log. `test_s3.py` covers those that need an S3 server."""

import pytest

from noiseprobe import InputError
from noiseprobe.store.downloads import DownloadCache
from noiseprobe.utils.redaction import LOG_DIRECTORY_VARIABLE, redact_error
from tests.support.loaders import load_dataset


@pytest.fixture
def dataset_directory(tmp_path, monkeypatch):
    """Return a path that is marked private, as a pod marks its dataset."""
    monkeypatch.setenv(LOG_DIRECTORY_VARIABLE, str(tmp_path))
    with DownloadCache() as downloads:
        return downloads.fetch_dataset(str(tmp_path / "photos"))


def capture_read_error(location, file_names):
    """Create empty files under `location`, which stays missing if `file_names` is None, and return the read error."""
    if file_names is not None:
        location.mkdir(parents=True)
    for name in file_names or ():
        (location / name).parent.mkdir(exist_ok=True)
        (location / name).touch()
    with pytest.raises(InputError) as error_info:
        load_dataset(location)
    assert str(location) in str(error_info.value)
    return error_info.value


WHOLE_DATASET_CASES = [
    pytest.param(None, id="missing"),
    pytest.param([], id="empty"),
    pytest.param(["secret.pdf"], id="no-images"),
]


@pytest.mark.parametrize("file_names", WHOLE_DATASET_CASES)
def test_redact_error_keeps_problem_with_whole_dataset(dataset_directory, file_names):
    error = capture_read_error(dataset_directory, file_names)
    assert redact_error(error) == str(error)
    assert "secret" not in str(error)


@pytest.mark.parametrize("file_names", WHOLE_DATASET_CASES)
def test_redact_error_withholds_same_problem_when_path_is_inside_dataset(dataset_directory, file_names):
    error = capture_read_error(dataset_directory / "secret", file_names)
    assert "secret" not in redact_error(error)


@pytest.mark.parametrize(
    "file_names",
    [
        pytest.param(["secret.png", "shard.tar"], id="images-and-shards"),
        pytest.param(["secret.png", "other.png", "other.txt"], id="missing-caption-file"),
        pytest.param(["secret.png"], id="no-captions"),
        pytest.param(["train/secret.png", "test/secret.png"], id="several-splits"),
        pytest.param(["reg/secret.png"], id="class-images"),
        pytest.param(["secret.tar"], id="corrupt-shard"),
    ],
)
def test_redact_error_withholds_other_dataset_problems(dataset_directory, file_names):
    public_text = redact_error(capture_read_error(dataset_directory, file_names))
    assert "secret" not in public_text
    assert str(dataset_directory) not in public_text
