"""The base class of records."""

import pytest

from noiseprobe.schemas.result import Notice


def test_model_copy_rejects_unknown_field():
    notice = Notice(text="original")
    assert notice.model_copy(update={"text": "updated"}).text == "updated"
    with pytest.raises(TypeError, match="Notice has no field 'txet'"):
        notice.model_copy(update={"txet": "updated"})
