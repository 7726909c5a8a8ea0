"""Property tests: arbitrary text in an input file is read unchanged or rejected with `InputError`."""

import csv
import json
import tempfile
from contextlib import suppress
from pathlib import Path

from hypothesis import example, given, settings
from hypothesis import strategies as st

from noiseprobe import InputError
from noiseprobe.config.parsing import parse_settings
from noiseprobe.data.readers.scores import read_scores
from tests.support import tiny
from tests.support.loaders import load_dataset

deterministic_settings = settings(derandomize=True, deadline=None, max_examples=60)
caption_strategy = st.text(st.characters(exclude_categories=["Cs", "Cc"]), min_size=1).filter(
    lambda text: text == text.strip()
)


@deterministic_settings
@given(st.lists(caption_strategy, min_size=2, max_size=2), st.sampled_from([None, ",", ";", "\t"]))
@example(["=1+1", "<script>"], ",")
def test_captions_round_trip(captions, separator):
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = tiny.write_dataset(
            Path(temporary_directory, "data"), tiny.generate_images(2, 0), None if separator else captions
        )
        if separator:
            with (directory / "metadata.csv").open("w", encoding="utf-8", newline="") as file:
                rows = [("file_name", "text"), *zip(("000.png", "001.png"), captions, strict=True)]
                csv.writer(file, delimiter=separator).writerows(rows)
        assert [entry.caption for entry in load_dataset(directory).entries] == captions


@deterministic_settings
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2), st.sampled_from(",;\t"))
def test_scores_round_trip(values, separator):
    with tempfile.TemporaryDirectory() as temporary_directory:
        rows = "".join(f"{value!r}{separator}{index % 2}\n" for index, value in enumerate(values))
        (path := Path(temporary_directory, "scores.csv")).write_text(f"score{separator}member\n{rows}")
        assert list(read_scores(path, (), None).scores) == values


@deterministic_settings
@given(st.lists(st.sampled_from(["..", ".", "", "data", "sub", "000.png"]), min_size=1), st.sampled_from("/\\"))
@example(["..", "000.png"], "/")
@example(["sub", "..", "..", "000.png"], "\\")
def test_metadata_file_name_cannot_escape_directory(parts, separator):
    with tempfile.TemporaryDirectory() as temporary_directory:
        parent_directory = tiny.write_dataset(Path(temporary_directory, "outer").resolve(), tiny.generate_images(1, 0))
        directory = tiny.write_dataset(parent_directory / "data", tiny.generate_images(1, 1))
        (directory / "sub").mkdir()
        for names in (
            [separator.join(parts)],
            ["000.png", separator.join(parts)],
            ["000.png", f"{parent_directory}/000.png"],
        ):
            rows = (json.dumps({"file_name": name, "text": "a"}) for name in names)
            (directory / "metadata.jsonl").write_text("\n".join(rows))
            with suppress(InputError):
                assert [entry.path.resolve() for entry in load_dataset(directory).entries] == [directory / "000.png"]


@deterministic_settings
@given(st.text("ab:-[]{}&*!,\"' \n#=.1"), st.sampled_from(["c.yaml", "c.toml", "c.json"]))
@example(json.dumps({"a": 1}), "c.json")
def test_parse_settings_returns_mapping_or_raises_input_error(text, name):
    with suppress(InputError):
        assert all(isinstance(key, str) for key in parse_settings(text.encode(), name))
