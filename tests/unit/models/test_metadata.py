"""Reading a model's base from its model card or training record."""

import json

import pytest

from noiseprobe.models.formats.metadata import read_directory_metadata

MODEL_CARD = b"---\nlicense: mit\nbase_model: team/base\n---\n# Title\n\n---\nbase_model: team/other\n---\n"


@pytest.mark.parametrize(
    ("content", "expected_base"),
    [
        pytest.param(MODEL_CARD, "team/base", id="plain"),
        pytest.param(b"\xef\xbb\xbf" + MODEL_CARD, "team/base", id="byte-order-mark"),
        pytest.param(MODEL_CARD.replace(b"\n", b"\r\n"), "team/base", id="crlf"),
        pytest.param(b"\n\n" + MODEL_CARD, "team/base", id="leading-blank-lines"),
        pytest.param(MODEL_CARD + b"caf\xe9", "team/base", id="invalid-utf8-in-body"),
        pytest.param(b"\xef\xbb\xbf" + MODEL_CARD.replace(b"mit", b"\xff"), "team/base", id="invalid-utf8-in-yaml"),
        pytest.param(MODEL_CARD.replace(b"mit", b"a---b"), "team/base", id="dashes-in-value"),
        pytest.param(b"---\nbase_model: [team/base]\n---", "team/base", id="list-of-one"),
        pytest.param(b"---\nbase_model: [team/base, team/other]\n---", None, id="list-of-two"),
        pytest.param(MODEL_CARD.replace(b"mit", b"[unclosed"), None, id="invalid-yaml"),
        pytest.param(MODEL_CARD.replace(b"mit", b"[\xff"), None, id="invalid-yaml-and-utf8"),
        pytest.param(MODEL_CARD.replace(b"mit", b"2024-13-45"), None, id="invalid-date"),
        pytest.param(MODEL_CARD.replace(b"mit", b"[" * 600), None, id="deep-nesting"),
        pytest.param(b"---\n- base_model\n---\n", None, id="not-a-mapping"),
        pytest.param(b"# Title\n" + MODEL_CARD, None, id="no-front-matter"),
        pytest.param(MODEL_CARD.replace(b"---", b"--- \t"), "team/base", id="spaces-after-delimiters"),
        pytest.param(b"", None, id="empty"),
    ],
)
def test_read_directory_metadata_parses_model_card(tmp_path, content, expected_base):
    (tmp_path / "README.md").write_bytes(content)
    assert read_directory_metadata(tmp_path).base == expected_base


@pytest.mark.parametrize(
    ("source_entry", "expected_base"), [({"source": "/models/base"}, "/models/base"), ({}, "base")]
)
def test_read_directory_metadata_uses_base_name_only_when_record_has_no_source(tmp_path, source_entry, expected_base):
    record = {"base": {"name": "base", "digest": "0"} | source_entry, "resolution": 16, "preprocessing": "kohya"}
    (tmp_path / "noiseprobe.json").write_text(json.dumps(record))
    assert read_directory_metadata(tmp_path).base == expected_base
