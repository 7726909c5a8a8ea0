"""Digests, fingerprints and keys that are stored with models, in stores and in MLflow."""

import hashlib
import json

import pytest

import noiseprobe

from .adapter import compute_model_digest
from .comparison import assert_contains, load_expected, read_json

IDENTITIES = load_expected("identities")
MODELS = {
    "pipeline": {"model": "base"},
    "pixel": {"model": "pixel"},
    "empty prompt": {"model": "empty-prompt"},
    "prediction type": {"model": "target", "prediction_type": "v_prediction"},
    "clip skip": {"model": "target", "clip_skip": 2},
    "lora": {"model": "lora", "base": "base"},
    "lora scale": {"model": "lora", "base": "base", "lora_scale": 0.5},
    "single file": {"model": "single.safetensors", "base": "base"},
}
SPLITS = {
    "default": {},
    "seed and fraction": {"seed": 3, "holdout_fraction": 0.25},
    "grouped": {"group_by": "person"},
}


def list_holdout(scenarios, output_directory, settings):
    split = noiseprobe.split(scenarios.directory / "photos", out=output_directory, **settings)
    return " ".join(sorted(path.stem for path in split.holdout.glob("*.bmp")))


@pytest.mark.parametrize("name", MODELS)
def test_model_digest_matches_release(scenarios, name):
    with scenarios.activate_environment():
        assert compute_model_digest(**MODELS[name]) == IDENTITIES["model_digests"][name]


@pytest.mark.parametrize("scenario", IDENTITIES["provenance"])
def test_provenance_digests_and_fingerprints_match_release(scenarios, scenario):
    result = read_json(getattr(scenarios, scenario) / "result.json")
    assert_contains(result["provenance"], IDENTITIES["provenance"][scenario])


def test_training_fingerprints_and_records_match_release(scenarios):
    assert_contains(scenarios.training_records, IDENTITIES["training_records"])


def test_audit_key_matches_release(scenarios):
    assert scenarios.audited_version.tags["noiseprobe.audited_for"] == IDENTITIES["audit_key"]


def test_shadow_model_is_stored_under_released_key(scenarios):
    assert scenarios.thorough_audit.is_dir()
    assert (scenarios.store / "v1/keys" / IDENTITIES["shadow_key"]).is_file()
    assert (scenarios.store / "v1/shadows" / IDENTITIES["shadow_key"] / "noiseprobe.json").is_file()
    assert scenarios.find_run(f"tags.`noiseprobe.key` = '{IDENTITIES['shadow_run_key']}'").info.status == "FINISHED"


def test_captions_are_stored_under_released_key(scenarios):
    assert scenarios.captioner_audit.is_dir()
    captions = json.loads(scenarios.read_store_entry(IDENTITIES["caption_key"])[1])
    assert [type(caption) for caption in captions] == [str] * 4


def test_pipeline_run_key_matches_release(scenarios):
    assert scenarios.pipeline_run.data.tags["noiseprobe.key"] == IDENTITIES["pipeline_run_key"]


def test_finetune_run_key_hashes_output_directory_and_fingerprint(scenarios):
    name = f"{scenarios.directory}/models/full {scenarios.training_records['full']['fingerprint']}"
    key = hashlib.sha256(json.dumps([name]).encode()).hexdigest()
    assert scenarios.find_run(f"tags.`noiseprobe.key` = '{key}'").data.tags["noiseprobe.command"] == "finetune"


def test_shard_bytes_match_release(scenarios):
    assert scenarios.thorough_audit.is_dir()
    checksums = [hashlib.sha256(path.read_bytes()).hexdigest() for path in (scenarios.store / "v1/blobs").iterdir()]
    assert_contains(checksums, IDENTITIES["shard_checksums"])


@pytest.mark.parametrize("name", SPLITS)
def test_split_assignment_matches_release(scenarios, tmp_path, name):
    assert list_holdout(scenarios, tmp_path, SPLITS[name]) == IDENTITIES["holdout_images"][name]
