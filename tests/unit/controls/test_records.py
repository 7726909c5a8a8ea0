"""The controls that compare the audited sets with the records of `finetune`, kohya and `split`."""

import json
import shutil

import pyarrow as pa
import pytest
from safetensors.numpy import save_file

import noiseprobe
from noiseprobe.controls.records import check_training_record
from noiseprobe.data.pixels import hash_image
from noiseprobe.data.split_record import SPLIT_RECORD_FILE
from noiseprobe.models.formats.metadata import read_header_metadata
from noiseprobe.models.formats.model_files import read_header
from noiseprobe.models.resolver import ModelResolver
from noiseprobe.store import open_store
from noiseprobe.store.downloads import DownloadCache
from noiseprobe.training.training_set import save_training_set
from tests.support import tiny
from tests.support.controls import LENIENT_SETTINGS

TRAINING_DIGESTS, HOLDOUT_DIGESTS, OTHER_DIGESTS = (
    [hash_image(image, "") for image in tiny.generate_images(24, seed)] for seed in (1, 2, 3)
)


def build_manifest(members, holdout):
    groups = ["member"] * len(members) + ["holdout"] * len(holdout)
    return pa.table({"group": groups, "digest": members + holdout, "joined_unit": range(len(groups))})


def read_training_metadata(tmp_path, metadata):
    save_file({}, tmp_path / "lora.safetensors", metadata=metadata)
    return read_header_metadata(tmp_path / "lora.safetensors", read_header(tmp_path / "lora.safetensors"))


@pytest.fixture(scope="module")
def target(ddpm):
    with DownloadCache() as downloads:
        return ModelResolver(downloads).resolve_model(str(ddpm.target))


@pytest.mark.parametrize(
    ("members", "holdout", "expected_without_store", "expected_with_store"),
    [
        (TRAINING_DIGESTS, HOLDOUT_DIGESTS, True, True),
        (HOLDOUT_DIGESTS, TRAINING_DIGESTS, False, False),
        (TRAINING_DIGESTS[:12], TRAINING_DIGESTS[12:], False, False),
        (OTHER_DIGESTS, HOLDOUT_DIGESTS, False, False),
        (TRAINING_DIGESTS[:23] + OTHER_DIGESTS[:1], HOLDOUT_DIGESTS, False, False),
        (TRAINING_DIGESTS[:12], HOLDOUT_DIGESTS, None, True),
        (OTHER_DIGESTS[:12], HOLDOUT_DIGESTS, None, False),
        (TRAINING_DIGESTS[:12], HOLDOUT_DIGESTS + TRAINING_DIGESTS[-1:], None, False),
    ],
)
def test_training_record_confirms_or_contradicts_sets(
    target, tmp_path, members, holdout, expected_without_store, expected_with_store
):
    store = open_store(str(tmp_path))
    for expected in (expected_without_store, expected_with_store):
        record_check = check_training_record(target, build_manifest(members, holdout), store)
        assert [control.held for control in record_check.controls] == ([] if expected is None else [expected])
        assert record_check.is_verified is bool(expected)
        save_training_set(store, target.training_record["fingerprint"], TRAINING_DIGESTS)


def test_training_record_confirms_members_when_image_count_is_missing(target):
    legacy_target = target.model_copy(
        update={
            "training_record": {key: value for key, value in target.training_record.items() if key != "image_count"}
        }
    )
    assert check_training_record(legacy_target, build_manifest(TRAINING_DIGESTS, HOLDOUT_DIGESTS), None).is_verified
    assert check_training_record(legacy_target, build_manifest(OTHER_DIGESTS, HOLDOUT_DIGESTS), None) == ([], False)


def test_finetune_writes_image_digests_only_to_store(ddpm, tmp_path):
    noiseprobe.finetune(base=ddpm.base, data=ddpm.members, out=tmp_path / "model", steps=1, store=tmp_path / "store")

    def count_digests(directory):
        content = b"".join(path.read_bytes() for path in directory.rglob("*") if path.is_file())
        return sum(digest[:16].encode() in content for digest in TRAINING_DIGESTS)

    assert (count_digests(tmp_path / "model"), count_digests(tmp_path / "store")) == (0, 24)
    noiseprobe.purge(data=ddpm.members, store=tmp_path / "store", yes=True)
    assert count_digests(tmp_path / "store") == 0


def test_contradicted_record_prevents_both_passes(audit, ddpm, tmp_path):
    members = tiny.write_dataset(tmp_path / "other", tiny.generate_images(24, seed=3))
    result = audit(ddpm, members=members, **LENIENT_SETTINGS)
    assert result.verdicts == dict.fromkeys(("prompt", "api", "weights"), "inconclusive")
    assert [control.name for control in result.controls if not control.held] == ["training-record"]
    (message,) = noiseprobe.inspect(**vars(ddpm) | {"members": members}).problems
    assert message in result.reasons[0]


@pytest.mark.parametrize(
    ("member_count", "holdout_count", "is_contradicted"),
    [(20, 20, False), (10, 5, False), (41, 20, True), (12, 8, True), (25, 15, True)],
)
def test_kohya_image_count_detects_wrong_set_sizes(target, tmp_path, member_count, holdout_count, is_contradicted):
    subsets = [
        {"image_dir": "a", "img_count": 20, "num_repeats": 3},
        {"image_dir": "b", "img_count": 7, "is_reg": True},
    ]
    datasets = [{"resolution": [side, side], "subsets": subsets} for side in (16, 32)]
    training_metadata = read_training_metadata(tmp_path, {"ss_datasets": json.dumps(datasets)})
    lora = target.model_copy(update={"metadata": training_metadata, "training_record": {}})
    record_check = check_training_record(lora, build_manifest([""] * member_count, [""] * holdout_count), None)
    assert [control.held for control in record_check.controls] == [False] * is_contradicted
    assert not record_check.is_verified


def test_split_record_detects_swapped_and_moved_images(ddpm, tmp_path):
    split_result = noiseprobe.split(
        tiny.write_dataset(tmp_path / "pool", tiny.generate_images(12, seed=9)), out=tmp_path / "data"
    )

    def list_problems(members, holdout):
        return noiseprobe.inspect(base=ddpm.base, members=members, holdout=holdout).problems

    assert list_problems(split_result.members, split_result.holdout) == []
    assert (
        "assigned 12 of the images to the opposite set" in list_problems(split_result.holdout, split_result.members)[0]
    )
    shutil.move(next(split_result.members.glob("*.png")), split_result.holdout)
    assert "assigned 1 of the images" in list_problems(split_result.members, split_result.holdout)[0]
    (tmp_path / "data" / SPLIT_RECORD_FILE).write_text("{}")
    assert SPLIT_RECORD_FILE in list_problems(split_result.members, split_result.holdout)[0]
