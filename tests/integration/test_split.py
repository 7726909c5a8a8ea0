"""The `split` command."""

import numpy as np
import pytest

import noiseprobe
from tests.support import tiny
from tests.support.loaders import load_dataset


def read_image_bytes(directory):
    return {path.read_bytes() for path in directory.rglob("*.png")}


def test_split_assigns_each_image_once_with_caption_and_group(cli, tmp_path):
    captions, people = [f"=caption {index}" for index in range(40)], [f"p{index // 4}" for index in range(40)]
    data = tiny.write_dataset(tmp_path / "data", tiny.generate_images(40, 0), captions, person=people)
    result = cli("split", data, out=tmp_path / "out", holdout_fraction=0.3, group_by="person")
    assert result.exit_code == 0
    assert result.output.index("A pass needs about 300") < result.output.index("28 members")

    members, holdout = (
        load_dataset(tmp_path / "out" / directory, group_by="person").entries for directory in ("members", "holdout")
    )
    assert (len(members), len(holdout)) == (28, 12)
    assert not {entry.unit for entry in members} & {entry.unit for entry in holdout}
    assert [entry.caption for entry in sorted(members + holdout, key=lambda entry: entry.name)] == captions
    assert read_image_bytes(tmp_path / "out") == read_image_bytes(data)


def test_split_keeps_duplicates_and_caption_files_together(tmp_path):
    data = tiny.write_dataset(
        tmp_path / "data", np.concatenate([tiny.generate_images(15, 0), tiny.generate_images(15, 0)[:, :, ::-1]])
    )
    for path in list(data.iterdir()):
        path.with_suffix(".txt").write_text(str(int(path.stem) % 15))
    result = noiseprobe.split(data, out=tmp_path / "out")
    members, holdout = (
        {entry.caption for entry in load_dataset(directory).entries} for directory in (result.members, result.holdout)
    )
    assert (len(members | holdout), members & holdout) == (15, set())


def test_split_depends_on_seed_but_not_file_names(tmp_path):
    images = tiny.generate_images(30, 0)
    original_data, renamed_data = (
        tiny.write_dataset(tmp_path / "a", images),
        tiny.write_dataset(tmp_path / "b", images[::-1]),
    )
    holdout, renamed_holdout, reseeded_holdout = (
        read_image_bytes(noiseprobe.split(data, out=tmp_path / f"out{index}", seed=seed).holdout)
        for index, (data, seed) in enumerate([(original_data, 0), (renamed_data, 0), (original_data, 1)])
    )
    assert holdout == renamed_holdout != reseeded_holdout


def test_split_never_overwrites_existing_split(tmp_path):
    data = tiny.write_dataset(tmp_path / "data", tiny.generate_images(6, 0))
    original_members = read_image_bytes(noiseprobe.split(data, out=tmp_path / "out").members)
    with pytest.raises(noiseprobe.InputError, match="already exists"):
        noiseprobe.split(data, out=tmp_path / "out", seed=1)
    with pytest.raises(noiseprobe.InputError, match="must be outside the input directory"):
        noiseprobe.split(data, out=data / "out")
    assert read_image_bytes(tmp_path / "out" / "members") == original_members
