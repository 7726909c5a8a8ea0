"""Reading image directories and their captions."""

import unicodedata

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from noiseprobe import InputError
from tests.support import tiny
from tests.support.loaders import load_dataset


@pytest.fixture
def directory(tmp_path):
    return tiny.write_dataset(tmp_path / "data", tiny.generate_images(2, seed=0), names=["a b.PNG", "sub/c.jpg"])


def read_captions(location, **settings):
    return {entry.name: entry.caption for entry in load_dataset(location, **settings).entries}


def test_read_dataset_skips_hidden_files_and_symlink_loops(directory):
    for name in (".DS_Store", "._a b.PNG", "Thumbs.db", "__MACOSX/x.png", ".ipynb_checkpoints/y.png"):
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_bytes(b"junk")
    (directory / "loop").symlink_to(directory)
    assert read_captions(directory, prompt="sks dog") == {"a b.PNG": "sks dog", "sub/c.jpg": "sks dog"}


@pytest.mark.parametrize(
    "files",
    [
        {
            "metadata.jsonl": '\ufeff{"file_name": "a b.PNG", "text": "one, 1"}\n\n'
            '{"file_name": "./sub/c.jpg", "text": ["two", "x"]}'
        },
        {"metadata.csv": 'file_name,caption\na b.PNG,"one, 1"\nsub/c.jpg,two\nsub/c.jpg,another\n'},
        {"Metadata.CSV": "My photos\r\nFile Name;Prompt\r\na b.PNG;one, 1\r\n;\r\nsub\\c.jpg;two\r\n"},
        {"metadata.csv": 'file_name,text\na b.PNG,"one, 1"', "sub/metadata.csv": "file_name,text\nc.jpg,two"},
        {"a b.txt": "one, 1\nsecond line", "sub/c.caption": "two"},
    ],
    ids=["jsonl", "csv", "spreadsheet-csv", "nested-csv", "caption-files"],
)
def test_attach_captions_reads_each_caption_format(directory, files):
    for name, text in files.items():
        (directory / name).write_bytes(text.encode())
    assert read_captions(directory) == {"a b.PNG": "one, 1", "sub/c.jpg": "two"}


def test_attach_captions_reads_named_column_when_parquet_metadata_is_in_subdirectory(tmp_path):
    train_directory = tiny.write_dataset(
        tmp_path / "train", tiny.generate_images(1, 0), names=[unicodedata.normalize("NFD", "é.png")]
    )
    pq.write_table(
        pa.table({"file_name": ["é.png"], "text": ["no"], "Alt": ["yes"]}), train_directory / "metadata.parquet"
    )
    assert list(read_captions(tmp_path, caption_column="alt").values()) == ["yes"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "The caption file is missing"),
        ({"a b.txt": "one"}, "c.jpg: its caption file c.txt is missing"),
        ({"metadata.csv": "file_name,title\na b.PNG,x\nsub/c.jpg,y"}, "select one with --caption-column"),
        ({"metadata.csv": "file_name,text\na b.PNG,x"}, "c.jpg: not listed in metadata.csv"),
        (
            {"metadata.csv": "file_name,text\na b.PNG,x\nsub/c.jpg,y\n../out.png,z"},
            "line 4: '../out.png' is not an image",
        ),
        ({"metadata.csv": "file_name,text\na b.PNG,x\nsub/c.jpg," + "y" * 10_001}, "at most 10,000 characters"),
        ({"metadata.csv": "file_name,text\na b.PNG,x", "metadata.jsonl": ""}, "remove one"),
        (
            {"metadata.jsonl": '{"file_name": "a b.PNG", "text": null}\n{"file_name": "sub/c.jpg", "text": "y"}'},
            "line 1: the caption of a b.PNG is empty",
        ),
        ({"metadata.jsonl": '{"file_name": "a b.PNG"}\n{broken'}, "line 2: not valid JSON"),
    ],
    ids=[
        "no-captions",
        "missing-file",
        "no-column",
        "unlisted-image",
        "outside-path",
        "too-long",
        "two-tables",
        "empty-caption",
        "invalid-json",
    ],
)
def test_attach_captions_rejects_invalid_captions(directory, files, message):
    tiny.generate_images(1, 0).tofile(directory.parent / "out.png")
    for name, text in files.items():
        (directory / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_captions(directory)


def test_read_dataset_rejects_several_splits(tmp_path):
    tiny.write_dataset(tmp_path / "data", tiny.generate_images(2, 0), names=["train/a.png", "test/b.png"])
    with pytest.raises(InputError, match=r"several splits \(test, train\)"):
        load_dataset(tmp_path / "data")
