"""The split of `harden`."""

import numpy as np

from noiseprobe.config.spec import HardenSpec
from noiseprobe.hardening import datasets
from tests.support import tiny

SET_NAMES = ("search-members", "search-holdout", "final-members", "holdout")


def test_split_keeps_groups_together_and_joins_duplicates_that_only_a_subset_shows(tmp_path, monkeypatch):
    images = tiny.generate_images(100, seed=5)
    data_directory = tiny.write_dataset(tmp_path / "photos", images, person=[f"p{index // 2}" for index in range(100)])
    spec = HardenSpec.build(base="base", data=data_directory, out=tmp_path / "out", group_by="person", fpr=0.2)

    def split_images(name):
        datasets.get_or_create_split(spec, data_directory, tmp_path / name)
        return {path.name: set_name for set_name in SET_NAMES for path in (tmp_path / name / set_name).glob("*.png")}

    sets_by_file = split_images("first")
    set_names = np.array([sets_by_file[name] for name in sorted(sets_by_file)])
    assert set_names[::2].tolist() == set_names[1::2].tolist()
    assert [(set_names == name).sum() for name in SET_NAMES] == [10, 10, 40, 40]

    pair = [int(np.argmax(set_names == name)) for name in ("final-members", "holdout")]
    _, signatures, _ = datasets.read_units(data_directory, False, None)
    thumbnails = {signatures[row].thumbnail.tobytes() for row in pair}

    def link_pair(subset):
        return np.array([0 if item.thumbnail.tobytes() in thumbnails else row + 1 for row, item in enumerate(subset)])

    monkeypatch.setattr(datasets, "label_duplicates", link_pair)
    sets_by_file = split_images("second")
    assert len({sets_by_file[sorted(sets_by_file)[row]] for row in pair}) == 1
