"""Which errors may appear in a pod's log. The word `canary` marks private text."""

import pytest

from noiseprobe.config.parsing import parse_settings
from noiseprobe.config.spec import SplitSpec
from noiseprobe.errors import InfrastructureError, InputError
from noiseprobe.store.downloads import DownloadCache
from noiseprobe.utils.redaction import LOG_DIRECTORY_VARIABLE, redact_error


@pytest.fixture
def pod_environment(tmp_path, monkeypatch):
    monkeypatch.setenv(LOG_DIRECTORY_VARIABLE, str(tmp_path))


@pytest.mark.parametrize(
    ("error_type", "template", "is_public"),
    [
        (InputError, "{data}: directory not found", True),
        (InputError, "{data}-model: contains no model", True),
        (InputError, "{data}: contains both images (canary.png) and shards", False),
        (InputError, "{data}/canary: directory not found", False),
        (InfrastructureError, "{data}: cannot reach the server", True),
        (InfrastructureError, "{data}/canary.png: cannot be downloaded", False),
        (RuntimeError, "canary", False),
    ],
)
def test_redact_error_withholds_only_private_errors(pod_environment, tmp_path, error_type, template, is_public):
    with DownloadCache() as downloads:
        message = template.format(data=downloads.fetch_dataset(str(tmp_path / "photos")))
    assert (message in redact_error(error_type(message))) == is_public


def test_redact_error_withholds_prompt_fragment_parsed_as_setting_name(pod_environment):
    with pytest.raises(InputError, match="canary") as error_info:
        SplitSpec.build(data="photos", out="out", **parse_settings(b"{group_by: photo, canary: 2, sed: 1}", "settings"))
    assert "canary" not in redact_error(error_info.value)
    assert "did you mean 'seed'" in redact_error(error_info.value)
