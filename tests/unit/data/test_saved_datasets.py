"""Directories that Hugging Face's `save_to_disk` wrote, read without that library."""

import json
import shutil

import datasets
import pyarrow as pa
import pytest

import noiseprobe
from noiseprobe import InputError
from noiseprobe.data.pixels import open_image
from noiseprobe.data.readers import arrow
from noiseprobe.store import archive_limits
from noiseprobe.store.downloads import DownloadCache
from tests.support import tiny
from tests.support.dataset_layouts import (
    CAPTIONS,
    EXPECTED_CAPTIONS,
    FILE_NAMES,
    IMAGES,
    encode_png,
    get_captions_by_pixels,
)
from tests.support.loaders import load_dataset

SHARD_NAMES = [f"data-0000{index}-of-00002.arrow" for index in range(2)]


def create_dataset(images=None, mode=None, **columns):
    images = images or [{"bytes": encode_png(index), "path": None} for index in range(6)]
    dataset = datasets.Dataset.from_dict({"image": images, "text": CAPTIONS, **columns})
    return dataset.cast_column("image", datasets.Image(mode=mode))


def write_stream(path, table, **options):
    with pa.ipc.new_stream(path, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table)
    return path


@pytest.fixture
def directory(tmp_path):
    create_dataset().save_to_disk(tmp_path / "data", num_shards=2)
    return tmp_path / "data"


def test_saved_dataset_is_read_zipped_and_split(directory, tmp_path):
    dataset = load_dataset(directory)
    assert (dataset.layout, get_captions_by_pixels(dataset), dataset.skipped) == ("arrow", EXPECTED_CAPTIONS, [])
    assert len(load_dataset(directory / SHARD_NAMES[1]).entries) == 3
    with DownloadCache() as downloads:
        root = downloads.fetch_dataset(shutil.make_archive(str(directory), "zip", directory))
        assert get_captions_by_pixels(load_dataset(root)) == EXPECTED_CAPTIONS
    result = noiseprobe.split(directory, out=tmp_path / "out")
    assert get_captions_by_pixels(load_dataset(result.members), load_dataset(result.holdout)) == EXPECTED_CAPTIONS


def test_image_paths_are_read_only_if_embedded(tmp_path):
    source = tiny.write_dataset(tmp_path / "source", IMAGES, names=FILE_NAMES)
    paths = [str(source / name) for name in FILE_NAMES]
    create_dataset(paths).save_to_disk(tmp_path / "embedded")
    datasets.Dataset.from_dict({"image": paths}).save_to_disk(tmp_path / "strings")
    dataset = load_dataset(tmp_path / "embedded")
    assert get_captions_by_pixels(dataset) == EXPECTED_CAPTIONS
    assert dataset.entries[0].name == "data-00000-of-00001.arrow/000001-0.png"
    for location in (tmp_path / "strings", write_stream(tmp_path / "a.arrow", create_dataset(paths).data.table)):
        with pytest.raises(InputError, match=r"embed the files with `dataset\.cast_column"):
            load_dataset(location)


@pytest.mark.parametrize(("method", "name"), [("save_to_disk", "data"), ("to_parquet", "data.parquet")])
def test_features_are_applied_as_datasets_applies_them(tmp_path, method, name):
    dataset = create_dataset(mode="L", label=[1, 0, 1, 1, 0, -1], latent=[[[0.5]]] * 6)
    dataset = dataset.cast_column("label", datasets.ClassLabel(names=["cat", "dog"]))
    getattr(dataset.cast_column("latent", datasets.Array2D((1, 1), "float32")), method)(tmp_path / name)
    entries = load_dataset(tmp_path / name).entries
    assert [entry.fields for entry in entries] == [
        {"text": caption, "label": label}
        for caption, label in zip(CAPTIONS, ["dog", "cat", "dog", "dog", "cat", None], strict=True)
    ]
    expected_pixels = [row["image"].convert("RGB").tobytes() for row in dataset]
    assert [open_image(entry).tobytes() for entry in entries] == expected_pixels


def test_cache_files_and_stale_shards_are_skipped(directory):
    create_dataset().save_to_disk(directory, num_shards=3)
    dataset = datasets.load_from_disk(directory)
    dataset.map(lambda row: {"text": "other"})
    dataset.filter(lambda row: row["text"] == "dawn")
    dataset = load_dataset(directory)
    assert get_captions_by_pixels(dataset) == EXPECTED_CAPTIONS
    assert [name[:5] for name, _ in dataset.skipped] == ["cache", "cache", "data-", "data-"]


def test_dataset_dict_must_have_one_split(tmp_path):
    datasets.DatasetDict(train=create_dataset()).save_to_disk(tmp_path / "one")
    assert get_captions_by_pixels(load_dataset(tmp_path / "one")) == EXPECTED_CAPTIONS
    for name in ("test", "extra"):
        datasets.DatasetDict({name: create_dataset(), "train": create_dataset()}).save_to_disk(tmp_path / name)
        with pytest.raises(InputError, match=rf"several splits \({name}, train\)"):
            load_dataset(tmp_path / name)


@pytest.mark.parametrize("size", [0, 20, -200, -8, -1])
def test_truncated_shard_is_rejected(directory, size):
    path = directory / SHARD_NAMES[1]
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(InputError, match=f"{path.name}: the Arrow stream is truncated"):
        load_dataset(directory)


@pytest.mark.parametrize(
    ("name", "pattern"), [(SHARD_NAMES[0], "listed in state.json, but no such"), ("state.json", "no state.json")]
)
def test_missing_file_is_rejected(directory, name, pattern):
    (directory / name).unlink()
    with pytest.raises(InputError, match=pattern):
        load_dataset(directory)


@pytest.mark.parametrize(
    ("state", "pattern"),
    [
        ([], "does not list the shards"),
        ({"_data_files": [{"filename": f"../data/{SHARD_NAMES[0]}"}]}, "does not list the shards"),
        ({"_data_files": [{"filename": SHARD_NAMES[0]}] * 2}, "lists a shard twice"),
        ({"_data_files": [], "_indices_data_files": [{"filename": "indices.arrow"}]}, "indices file"),
        ({"_data_files": []}, "no images found"),
    ],
)
def test_invalid_state_is_rejected(directory, state, pattern):
    (directory / "state.json").write_text(json.dumps(state))
    with pytest.raises(InputError, match=pattern):
        load_dataset(directory)


def test_other_arrow_encodings_are_rejected_by_name(tmp_path):
    table = create_dataset().data.table
    with pytest.raises(InputError, match="compressed Arrow streams"):
        load_dataset(write_stream(tmp_path / "a.arrow", table, compression="zstd"))
    with pa.ipc.new_file(tmp_path / "b.arrow", table.schema) as writer:
        writer.write_table(table)
    with pytest.raises(InputError, match="Feather"):
        load_dataset(tmp_path / "b.arrow")


def test_limits_apply_to_rows_and_repeated_text(directory, tmp_path, monkeypatch):
    text = pa.array(["a" * 100_000] * 200).dictionary_encode()
    path = write_stream(tmp_path / "a.arrow", pa.table({"image": [b"a"] * 200, "text": text}))
    monkeypatch.setattr(archive_limits, "MAX_FILE_BYTES", 10**6)
    with pytest.raises(InputError, match="at most 100 times its size"):
        load_dataset(path, captioned=False)
    monkeypatch.setattr(arrow, "MAX_IMAGES", 2)
    with pytest.raises(InputError, match="at least 3 rows"):
        load_dataset(directory)
