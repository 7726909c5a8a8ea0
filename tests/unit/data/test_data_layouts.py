"""Every layout of the same dataset gives the same images and captions, before and after a split."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import noiseprobe
from noiseprobe import InputError
from tests.support import tiny
from tests.support.dataset_layouts import (
    CAPTIONS,
    EXPECTED_CAPTIONS,
    IMAGES,
    LAYOUT_CASES,
    encode_png,
    get_captions_by_pixels,
    write_coco,
    write_imagefolder,
    write_kohya,
    write_tar,
    write_webdataset,
)
from tests.support.loaders import load_dataset


@pytest.mark.parametrize(("layout", "write_layout"), LAYOUT_CASES)
def test_layout_is_detected_and_split_preserves_content(tmp_path, layout, write_layout):
    location = write_layout(tmp_path / "data")
    dataset = load_dataset(location)
    assert (dataset.layout, get_captions_by_pixels(dataset)) == (layout, EXPECTED_CAPTIONS)
    result = noiseprobe.split(location, out=tmp_path / "out")
    assert get_captions_by_pixels(load_dataset(result.members), load_dataset(result.holdout)) == EXPECTED_CAPTIONS


def test_read_dataset_lists_skipped_files(tmp_path):
    kohya_dataset = load_dataset(write_kohya(tmp_path / "a"))
    assert [file for file, _ in kohya_dataset.skipped] == ["masks/000.png", "masks/001.png"]
    (write_coco(tmp_path / "b") / "val2017" / "5.png").unlink()
    assert dict(load_dataset(tmp_path / "b").skipped) == {
        "5.png": "listed in captions_val2017.json, but not found",
        "val2017/unlisted.png": "not listed in captions_val2017.json",
        "annotations/instances_val2017.json": "neither an image nor a caption",
    }


def test_read_dataset_keeps_all_images_when_directories_are_not_kohya(tmp_path):
    names = ["2024_rome/a.png", "001_ann/b.png", "c.png"]
    assert len(load_dataset(tiny.write_dataset(tmp_path / "a", IMAGES[:3], names=names), captioned=False).entries) == 3
    assert len(load_dataset(write_kohya(tmp_path / "b"), captioned=False, plain_folders=True).entries) == 8


def test_read_dataset_rejects_class_images(tmp_path):
    generated_names = [f"{index}-{'a1' * 20}.jpg" for index in range(2)]
    for directory in (
        tiny.write_dataset(tmp_path / "dogs", IMAGES[:2], names=generated_names),
        tiny.write_dataset(tmp_path / "reg" / "1_dog", IMAGES[:2]),
    ):
        with pytest.raises(InputError, match="class images are training data, so they are neither holdout"):
            load_dataset(directory, prompt="a dog")


def test_inspect_rejects_different_caption_sources(sd1, tmp_path):
    plain_directory, kohya_directory = (tiny.write_dataset(tmp_path / name, IMAGES) for name in ("bare", "5_fox"))
    for settings in ({"holdout": plain_directory}, {"holdout": kohya_directory, "base": sd1.base}):
        (problem,) = noiseprobe.inspect(members=sd1.members, **settings).problems
        assert "must use the same kind of caption source" in problem


def test_split_keeps_groups_together_when_data_is_sharded(tmp_path):
    rows = [
        {"image": {"bytes": encode_png(index), "path": None}, "text": caption, "person": f"p{index // 2}"}
        for index, caption in enumerate(CAPTIONS)
    ]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "all.parquet")
    result = noiseprobe.split(tmp_path / "all.parquet", out=tmp_path / "out", group_by="person")
    member_units, holdout_units = (
        {entry.unit for entry in load_dataset(directory, group_by="person").entries}
        for directory in (result.members, result.holdout)
    )
    assert (member_units | holdout_units, member_units & holdout_units) == ({"p0", "p1", "p2"}, set())


def test_read_dataset_rejects_corrupt_shards(tmp_path):
    tar_bytes = write_tar(tmp_path / "valid.tar", {"a.png": encode_png(0), "b.png": encode_png(1)}).read_bytes()
    (tmp_path / "partial.tar").write_bytes(tar_bytes[: tar_bytes.index(b"b.png")])
    write_tar(tmp_path / "traversal.tar", {"../a.png": encode_png(0)})
    table = pa.table({"image": [{"bytes": encode_png(0), "path": "a"}, {"path": "/b.png"}]})
    pq.write_table(table, tmp_path / "a.parquet")
    (tmp_path / "partial.parquet").write_bytes((tmp_path / "a.parquet").read_bytes()[:-20])
    for name, message in {
        "partial.tar": "truncated",
        "traversal.tar": "points outside the archive",
        "a.parquet": "row 2: the column 'image' contains no image bytes",
        "partial.parquet": "cannot be read as Parquet",
    }.items():
        with pytest.raises(InputError, match=f"{name}.*{message}"):
            load_dataset(tmp_path / name, captioned=False)


def test_audit_scores_shards_and_directories_equally(audit, read_scores, sd1, tmp_path):
    scores_by_layout = []
    for name, write_layout in (("a", write_imagefolder), ("b", write_webdataset)):
        audit(sd1, members=write_layout(tmp_path / name), attack="loss-ratio")
        scores_by_layout.append(read_scores("loss-ratio"))
    assert np.array_equal(*scores_by_layout)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("a.png#0\tfox\tremark\nb.png#0\tsnow\tremark", "line 1: expected"),
        ("A.PNG#0\tfox\nb.png#0\tsnow", "'A.PNG' not found, but 'a.png' exists"),
    ],
    ids=["extra-column", "case-mismatch"],
)
def test_read_dataset_rejects_ambiguous_caption_list(tmp_path, lines, message):
    root = tiny.write_dataset(tmp_path / "data", IMAGES[:2], names=["a.png", "b.png"])
    (root / "tokens.txt").write_text(lines)
    with pytest.raises(InputError, match=message):
        load_dataset(root / "tokens.txt")
