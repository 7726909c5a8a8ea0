"""The attacks that are fitted on auxiliary images, compared with their formulas on stock libraries."""

import json
import secrets
from types import SimpleNamespace

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
import transformers
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import noiseprobe
from noiseprobe.config.spec import AuditSpec
from noiseprobe.data.shards import Shard
from noiseprobe.jobs.job import list_worker_ids
from noiseprobe.jobs.preparation import prepare_job
from noiseprobe.models.extractor import FeatureExtractor
from noiseprobe.models.resolver import ModelResolver
from noiseprobe.models.runtime.device import DeviceConfig
from noiseprobe.steps.inputs.shadow import get_or_train_shadow_model
from noiseprobe.steps.prepare import prepare
from noiseprobe.steps.records import Plan
from noiseprobe.store import open_store
from noiseprobe.store.codecs import unpack_table
from noiseprobe.store.downloads import DownloadCache
from noiseprobe.store.locations import copy_directory, list_file_versions, read_file
from tests.support import stock, tiny
from tests.support.attack_references import CAPTIONS, IMAGES, ReferenceModel, draw_audit_noise
from tests.support.jobs import run_job

ATTACKS = ["na-p", "gd", "feature-t", "feature-d", "feature-c", "clid"]
FAST_SETTINGS = {"inversion_steps": 8, "sampling_steps": 8, "device": "cpu"}


def group_scores_by_attack(table):
    rows = table.sort_by([("group", "descending"), ("file", "ascending")]).to_pylist()
    return {name: [row["score"] for row in rows if row["attack"] == name] for name in ATTACKS}


@pytest.fixture(scope="module")
def auxiliary_audit(sd1, tmp_path_factory):
    """One audit of three images. The auxiliary directory has 24 other images and a copy of a member."""
    root = tmp_path_factory.mktemp("auxiliary")
    settings = FAST_SETTINGS | {
        "base": str(sd1.base),
        "target": str(sd1.target),
        "members": str(tiny.write_dataset(root / "members", IMAGES[:2], CAPTIONS[:2])),
        "holdout": str(tiny.write_dataset(root / "holdout", IMAGES[2:], CAPTIONS[2:])),
        "aux": str(
            tiny.write_dataset(root / "aux", [*tiny.generate_images(24, 9), IMAGES[0]], tiny.generate_captions(25, 9))
        ),
        "extractor": str(tiny.save_extractor(root / "deit")),
        "shadow": {"steps": 20, "learning_rate": 2e-3},
        "attack": ATTACKS,
    }
    local_settings = settings | {"store": root / "store", "out": root / "out"}
    result, store = noiseprobe.audit(**local_settings), open_store(str(root / "store"))
    with DownloadCache() as downloads:
        auxiliary = store.get_record(
            prepare(AuditSpec.build(**local_settings), store, ModelResolver(downloads)), Plan
        ).auxiliary
    member_shard, nonmember_shard = (Shard.unpack(store.get(ref)) for ref in auxiliary.shards)
    return SimpleNamespace(
        settings=settings,
        local_settings=local_settings,
        result=result,
        scores=group_scores_by_attack(pq.read_table(root / "out" / "scores.parquet")),
        shadow_directory=next((root / "store/v1/shadows").glob("*/model_index.json")).parent,
        auxiliary_data=(
            [*member_shard.pixels, *nonmember_shard.pixels],
            member_shard.captions + nonmember_shard.captions,
        ),
        is_member=np.arange(len(member_shard) + len(nonmember_shard)) < len(member_shard),
    )


@torch.no_grad()
def extract_reference_tokens(directory, images):
    inputs = transformers.AutoImageProcessor.from_pretrained(directory)(list(images), return_tensors="pt")
    return transformers.AutoModel.from_pretrained(directory)(**inputs).last_hidden_state.double().numpy()


@pytest.mark.parametrize("architecture", ["deit", "dinov2", "clip", "resnet"])
def test_extractor_matches_transformers(tmp_path, architecture):
    directory = tiny.save_extractor(tmp_path, architecture)
    expected = extract_reference_tokens(directory, IMAGES)
    expected = expected.reshape(3, 8, -1).transpose(0, 2, 1) if architecture == "resnet" else expected
    with torch.no_grad():
        actual, larger_tokens = (
            FeatureExtractor(directory, size, DeviceConfig.select("cpu", "auto")).extract_tokens(
                torch.tensor(np.stack(IMAGES))
            )
            for size in (None, 32)
        )
    assert actual.numpy() == pytest.approx(expected, abs=1e-4)
    assert larger_tokens.shape[1] > 3 * actual.shape[1]


def test_shadow_model_is_trained_on_half_of_unaudited_images(auxiliary_audit, tmp_path):
    (images, captions), settings = auxiliary_audit.auxiliary_data, auxiliary_audit.settings
    assert sorted(map(np.ndarray.tobytes, images)) == sorted(map(np.ndarray.tobytes, tiny.generate_images(24, 9)))
    training_directory = tiny.write_dataset(tmp_path / "half", images[:12], captions[:12])
    expected_model = noiseprobe.finetune(
        base=settings["base"], data=training_directory, out=tmp_path / "expected", **settings["shadow"]
    )
    weights_file = "unet/diffusion_pytorch_model.safetensors"
    shadow_weights = (auxiliary_audit.shadow_directory / weights_file).read_bytes()
    assert shadow_weights == (expected_model / weights_file).read_bytes()
    assert auxiliary_audit.result.provenance["aux"]["images"] == 24
    assert auxiliary_audit.settings["aux"] not in auxiliary_audit.result.model_dump_json()


def test_feature_t_and_feature_d_match_formulas(auxiliary_audit):
    extractor, is_member = auxiliary_audit.settings["extractor"], auxiliary_audit.is_member

    def compute_features(model, images, captions):
        pipeline, real_tokens = stock.load_pipeline(model), extract_reference_tokens(extractor, images)
        total = 0
        for index in range(3):
            noise = draw_audit_noise(captions, (4, 8, 8), f"sample {index}", images=images)
            generated_tokens = extract_reference_tokens(
                extractor, stock.generate_from_noise(pipeline, noise, captions, 30, 7.5)
            )
            norms = np.linalg.norm(real_tokens, axis=1) * np.linalg.norm(generated_tokens, axis=1)
            total += (real_tokens * generated_tokens).sum(1) / norms
        return total / 3

    shadow = compute_features(auxiliary_audit.shadow_directory, *auxiliary_audit.auxiliary_data)
    target = compute_features(auxiliary_audit.settings["target"], IMAGES, CAPTIONS)
    shadow, target = ((rows - shadow.mean(0)) / shadow.std(0) for rows in (shadow, target))
    assert auxiliary_audit.scores["feature-t"] == pytest.approx(target.max(1), abs=2e-2)

    def compute_log_density(rows):
        covariance, offsets = np.cov(rows.T) + 1e-5 * np.eye(8), target - rows.mean(0)
        return -((offsets @ np.linalg.inv(covariance) * offsets).sum(1) + np.linalg.slogdet(covariance)[1]) / 2

    log_ratio = compute_log_density(shadow[is_member]) - compute_log_density(shadow[~is_member])
    assert auxiliary_audit.scores["feature-d"] == pytest.approx(log_ratio, rel=5e-2, abs=0.1)


def test_gd_matches_formula(auxiliary_audit):
    images, captions = auxiliary_audit.auxiliary_data
    noise = draw_audit_noise(captions, (4, 8, 8), "start", images=images)
    generated_images = stock.generate_from_noise(
        stock.load_pipeline(auxiliary_audit.settings["target"]), noise, captions, 8, 3.5
    )
    generated_features, real_features, audited_features = (
        extract_reference_tokens(auxiliary_audit.settings["extractor"], stack).mean(1)
        for stack in (generated_images, images, IMAGES)
    )
    training_features = np.concatenate([generated_features, real_features])
    mean, std = training_features.mean(0), training_features.std(0)
    classifier = LogisticRegression().fit((training_features - mean) / std, [1] * 24 + [0] * 24)
    expected = classifier.decision_function((audited_features - mean) / std)
    assert auxiliary_audit.scores["gd"] == pytest.approx(expected, abs=2e-2)


def test_clid_fits_weights_on_shadow_model(auxiliary_audit):
    shadow, target = (
        ReferenceModel(model, *data).compute_clid_terms()
        for model, data in (
            (auxiliary_audit.shadow_directory, auxiliary_audit.auxiliary_data),
            (auxiliary_audit.settings["target"], (IMAGES, CAPTIONS)),
        )
    )

    def compute_mixed_score(terms, alpha):
        gap, loss = (
            (values - np.median(shadow_values)) / (np.quantile(shadow_values, 0.75) - np.quantile(shadow_values, 0.25))
            for values, shadow_values in zip(terms, shadow, strict=True)
        )
        return alpha * gap - (1 - alpha) * loss

    best_alpha = max(
        np.linspace(1, 0, 21),
        key=lambda alpha: round(roc_auc_score(auxiliary_audit.is_member, compute_mixed_score(shadow, alpha)), 9),
    )
    assert auxiliary_audit.scores["clid"] == pytest.approx(compute_mixed_score(target, best_alpha), abs=1e-2)


def test_audit_reuses_scores_and_shadow_model_when_labels_are_swapped(auxiliary_audit, capsys):
    swapped_sets = {
        "members": auxiliary_audit.local_settings["holdout"],
        "holdout": auxiliary_audit.local_settings["members"],
    }
    result = noiseprobe.audit(**auxiliary_audit.local_settings | swapped_sets)
    for name, scores in group_scores_by_attack(
        pq.read_table(auxiliary_audit.local_settings["out"] / "scores.parquet")
    ).items():
        assert [*scores[1:], scores[0]] == pytest.approx(auxiliary_audit.scores[name], abs=1e-6)
    assert result.provenance["work"]["generate"]["computed"] == 0
    assert "training the shadow" not in capsys.readouterr().err


def test_auxiliary_attack_cannot_support_pass(auxiliary_audit):
    result = noiseprobe.audit(**auxiliary_audit.local_settings | {"attack": "gd", "exposure": "api"})
    assert any("gd cannot support a pass" in reason for reason in result.reasons)


def test_audit_rejects_too_few_auxiliary_images(auxiliary_audit):
    with pytest.raises(noiseprobe.InputError, match="members: needs 8 distinct images that are not audited, and has 0"):
        noiseprobe.audit(**auxiliary_audit.local_settings | {"aux": auxiliary_audit.local_settings["members"]})


def test_shadow_model_uses_recorded_training_config_of_target(auxiliary_audit, sd1, tmp_path):
    target = noiseprobe.finetune(
        base=sd1.base, data=auxiliary_audit.local_settings["members"], out=tmp_path / "target", steps=2, lora_rank=2
    )
    noiseprobe.audit(
        **auxiliary_audit.local_settings
        | {"target": target, "shadow": None, "attack": "clid", "store": tmp_path / "store"}
    )
    record = json.loads(next(tmp_path.glob("store/v1/shadows/*/noiseprobe.json")).read_text())
    assert (record["lora_rank"], record["batch_size"], record["steps"]) == (2, 2, 12)


def test_lora_shadow_model_resolves_s3_base_with_new_download_cache(auxiliary_audit, get_family_base, s3, tmp_path):
    copy_directory(get_family_base("sdxl"), f"{s3}/base")
    models = {"base": f"{s3}/base", "target": f"{s3}/base", "shadow": {"steps": 1, "lora_rank": 2, "batch_size": 2}}
    spec, store = (
        AuditSpec.build(**auxiliary_audit.settings | models | {"attack": "clid", "out": tmp_path}),
        open_store(),
    )
    with DownloadCache() as downloads:
        plan = store.get_record(prepare(spec, store, ModelResolver(downloads)), Plan)
    with DownloadCache() as downloads:
        shadow = get_or_train_shadow_model(spec, store, ModelResolver(downloads), plan)
    assert shadow.base_model.digest == plan.models["base"].digest
    assert sorted(list_file_versions(shadow.source)) == ["noiseprobe.json", "pytorch_lora_weights.safetensors"]


def test_pipeline_assigns_auxiliary_images_to_extra_worker(auxiliary_audit, s3, mlflow_server):
    job_ref = prepare_job(secrets.token_hex(4), 2, json.dumps(auxiliary_audit.settings))
    assert list_worker_ids(job_ref) == ["0", "1"]
    run_job(job_ref)
    shadow_run, audit_run = sorted(mlflow_server.runs(), key=lambda run: run.info.run_name, reverse=True)
    pipeline_scores = group_scores_by_attack(
        unpack_table(read_file(f"{audit_run.data.tags['noiseprobe.files']}/scores.parquet"))
    )
    assert pipeline_scores == {name: pytest.approx(scores, abs=1e-4) for name, scores in auxiliary_audit.scores.items()}
    assert shadow_run.info.run_name == "shadow model"
    assert any(name.endswith("model_index.json") for name in list_file_versions(f"{s3}/store/v1/shadows"))

    incomplete_result = run_job(
        prepare_job(secrets.token_hex(4), 2, json.dumps(auxiliary_audit.settings)), worker_ids=["0"]
    )
    assert (incomplete_result.verdict, "could not be fitted" in incomplete_result.markdown) == ("inconclusive", True)
