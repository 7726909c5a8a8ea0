"""The `purge` command."""

import os
import secrets
import shutil
import time

import pytest

import noiseprobe
from noiseprobe.jobs.preparation import prepare_job
from noiseprobe.jobs.splitting import split_data
from noiseprobe.store import open_store
from noiseprobe.store.locations import copy_directory, list_file_versions
from tests.support import tiny
from tests.support.jobs import run_job


def test_purge_deletes_one_dataset_and_retains_others(audit, cli, sd1, tmp_path):
    store, captions = tmp_path / "store", [f"secret {index}" for index in range(4)]
    sets = {
        name: tiny.write_dataset(
            tmp_path / "data" / name,
            tiny.generate_images(4, seed),
            captions,
            [f"{caption}.png" for caption in captions],
        )
        for seed, name in enumerate(("members", "holdout"), start=30)
    }
    audit(sd1, store=store, attack="loss-ratio")
    initial_names = list_file_versions(str(store)).keys()
    audit(sd1, **sets, store=store)
    orphan_ref = open_store(str(store)).put_if_absent("key", b"secret, from a run that was killed")
    prompt_ref = open_store(str(store)).put(b'{"prompt": "of a registered model"}')
    (store / "runs").mkdir()
    (store / "runs" / "notes.txt").write_text("the user's own")
    shutil.rmtree(tmp_path / "data")

    assert "No audit or split of" in cli("purge", data=tmp_path / "typo", store=store).output
    assert "With --yes" in cli("purge", data=tmp_path / "data", store=store).output
    assert (store / "v1" / "blobs" / orphan_ref).exists()
    assert "Removed" in cli("purge", "--yes", data=tmp_path / "data", store=store).output
    added_names = {name for name in list_file_versions(str(store)).keys() - initial_names if "/keys/" not in name}
    assert added_names == {f"v1/blobs/{prompt_ref}", "runs/notes.txt"}
    assert audit(sd1, store=store, attack="loss-ratio").provenance["work"]["generate"]["computed"] == 0


def test_purge_deletes_pipeline_splits_and_results_of_dataset(ddpm, s3, mlflow_server, tmp_path):
    copy_directory(tiny.write_dataset(tmp_path / "photos", tiny.generate_images(8, 40)), f"{s3}/photos")
    sets = dict(zip(("members", "holdout"), split_data(f"{s3}/photos", 0.5, "{}"), strict=True))
    models = {"base": str(ddpm.base), "target": str(ddpm.target)}
    run_job(prepare_job(secrets.token_hex(4), 1, "{attack: loss-ratio}", **models, **sets))
    assert {name.split("/")[0] for name in list_file_versions(f"{s3}/store")} == {"v1", "splits", "runs"}
    noiseprobe.purge(data=f"{s3}/photos-2", yes=True)
    assert {name.split("/")[0] for name in list_file_versions(f"{s3}/store")} == {"v1", "splits", "runs"}
    noiseprobe.purge(data=f"{s3}/photos", yes=True)
    assert (list_file_versions(f"{s3}/store"), len(list_file_versions(f"{s3}/photos"))) == ({}, 8)


def test_purge_deletes_objects_by_age(tmp_path):
    store = open_store(str(tmp_path))
    old_ref, new_ref = store.put(b"old"), store.put(b"new")
    os.utime(store.get_uri(old_ref), (time.time() - 31 * 86_400,) * 2)
    assert noiseprobe.purge(older_than=30, store=tmp_path, yes=True).files == 1
    assert list(list_file_versions(str(tmp_path))) == [f"v1/blobs/{new_ref}"]
    with pytest.raises(noiseprobe.InputError, match="--data or --older-than is required"):
        noiseprobe.purge(store=tmp_path, yes=True)
