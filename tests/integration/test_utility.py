"""Utility and the claim of differential privacy in whole audits."""

import json
import secrets
import shutil

import numpy as np
import pytest
import torch
import transformers
from sklearn.metrics.pairwise import polynomial_kernel

import noiseprobe
from noiseprobe.jobs import prepare_job
from noiseprobe.jobs.job import JobHandle
from noiseprobe.measurements.measurement import Batch
from noiseprobe.models.extractor import FeatureExtractor
from noiseprobe.steps.extract import read_plan_shard
from noiseprobe.steps.records import Plan
from noiseprobe.tracking.server import TrackingServer
from tests.support import stock, tiny
from tests.support.attack_references import ReferenceModel, draw_audit_noise
from tests.support.controls import LENIENT_SETTINGS
from tests.support.endpoint_server import serve_endpoint
from tests.support.jobs import run_job

SETTINGS = {"attack": "loss-ratio", "reference_models": 0, "sampling_steps": 4, "extraction_samples": 8}
LOSS_FIELDS, KID_FIELDS = {"loss", "base_loss", "loss_gain"}, {"kid", "base_kid", "kid_gain"}


def get_unmeasured_fields(utility):
    fields = {name for name in LOSS_FIELDS | KID_FIELDS if getattr(utility, name) is None}
    assert fields == utility.unsupported.keys() - {"has_learned"}
    return fields


@torch.no_grad()
def test_utility_matches_stock_libraries_on_several_workers(sd1, mlflow_server, tmp_path):
    images, captions = list(tiny.generate_images(9, seed=41)), [f"photo {index}" for index in range(9)]
    extractor = tiny.save_extractor(tmp_path / "extractor")
    locations = {
        "members": tiny.write_dataset(tmp_path / "members", images[:4], captions[:4]),
        "holdout": tiny.write_dataset(tmp_path / "holdout", images[4:], captions[4:]),
        "base": sd1.base,
        "target": sd1.target,
    }
    settings = json.dumps(SETTINGS | {"extractor": str(extractor), "shard_images": 3, "device": "cpu"})
    job_ref = prepare_job(secrets.token_hex(4), 2, settings, **{name: str(path) for name, path in locations.items()})
    run_job(job_ref)
    handle = JobHandle.load(job_ref)
    store, plan = handle.store, handle.store.get_record(handle.job.plan, Plan)
    (run,) = mlflow_server.search_runs(
        [TrackingServer().experiment_id],
        f"tags.`noiseprobe.pipeline_run` = '{handle.job.run.pipeline_run}'",
    )
    assert handle.job.extraction_worker_count == 2
    prompt_shards = [read_plan_shard(store, plan, ref) for ref in plan.prompt_shards]
    prompts = [caption for shard in prompt_shards for caption in shard.captions]
    start_noise = torch.cat([Batch(shard, None, 0).draw_noise((4, 8, 8), "start") for shard in prompt_shards])

    def extract_features(batch):
        inputs = transformers.AutoImageProcessor.from_pretrained(extractor)(list(batch), return_tensors="pt")
        return transformers.AutoModel.from_pretrained(extractor)(**inputs).last_hidden_state.mean(1).double().numpy()

    def average_kernel(rows, columns):
        is_independent = np.not_equal.outer(np.array(rows[1]), np.array(columns[1]))
        return polynomial_kernel(rows[0], columns[0], degree=3, coef0=1)[is_independent].mean()

    expected, real = {}, (extract_features(images[4:]), captions[4:])
    for prefix, directory in (("", sd1.target), ("base_", sd1.base)):
        model, losses = ReferenceModel(directory, images[4:], captions[4:]), []
        for index, timestep in enumerate(range(50, 1000, 100)):
            noise = draw_audit_noise(captions[4:], (4, 8, 8), f"loss {index}", images=images[4:])
            losses.append((model.predict_noise(model.add_noise(noise, timestep), timestep) - noise).square().mean())
        generated = extract_features(stock.generate_from_noise(model.pipeline, start_noise, prompts, 4, 3.5)), prompts
        expected[f"{prefix}loss"] = float(np.mean(losses))
        expected[f"{prefix}kid"] = (
            average_kernel(generated, generated) + average_kernel(real, real) - 2 * average_kernel(generated, real)
        )
    expected["loss_gain"] = 1 - expected["loss"] / expected["base_loss"]
    expected["kid_gain"] = expected["base_kid"] - expected["kid"]
    metrics = {name: run.data.metrics[f"utility/{name}"] for name in expected}
    assert metrics == pytest.approx(expected, rel=1e-3, abs=1e-5)
    assert all(run.data.metrics[f"utility/{name}_lower"] < metrics[name] for name in expected)


def test_repeated_audit_reuses_utility_and_purge_of_other_data_retains_it(audit, ddpm, tmp_path):
    store = tmp_path / "store"
    first_result = audit(ddpm, **SETTINGS, store=store)
    assert (get_unmeasured_fields(first_result.utility), first_result.utility.has_learned) == (set(), True)
    assert first_result.privacy is None
    noiseprobe.purge(data=tmp_path / "other", store=store, yes=True)
    second_result = audit(ddpm, **SETTINGS, store=store)
    assert (second_result.utility, second_result.provenance["work"]["extract"]["computed"]) == (first_result.utility, 0)
    noiseprobe.purge(data=ddpm.holdout, store=store, yes=True)
    assert not [path for path in store.rglob("*") if path.is_file()]


def test_briefly_trained_model_fails_on_utility_alone(cli, ddpm, train_briefly, tmp_path):
    subject = train_briefly(ddpm, ddpm.members, ddpm.holdout)
    options = SETTINGS | LENIENT_SETTINGS["policy"] | {"min_loss_gain": 0.5, "out": tmp_path}
    del options["sampling_steps"]
    assert cli("audit", **vars(subject), **options).exit_code == 3
    result = noiseprobe.Result.model_validate_json((tmp_path / "result.json").read_bytes())
    assert (result.leakage_verdict, result.utility.standing) == ("inconclusive", "outside")
    assert result.reasons[0].startswith("Utility, not a leak: the loss gain")


def test_base_as_target_has_gains_of_exactly_zero(audit, ddpm):
    utility = audit(ddpm, **SETTINGS, target=ddpm.base).utility
    assert (utility.loss_gain.interval, utility.kid_gain.interval, utility.has_learned) == ((0, 0), (0, 0), False)


@pytest.mark.parametrize(
    ("settings", "expected_fields", "expected_reason"),
    [
        ({"extraction_samples": 0}, KID_FIELDS, "extraction_samples"),
        ({"extractor": "/missing/extractor"}, KID_FIELDS, "--extractor"),
        ({"holdout": None, "replicas": 0}, LOSS_FIELDS | KID_FIELDS, "needs a holdout"),
    ],
)
def test_unmeasured_utility_has_a_reason(audit, ddpm, settings, expected_fields, expected_reason):
    utility = audit(ddpm, **SETTINGS | settings).utility
    assert get_unmeasured_fields(utility) == expected_fields
    assert all(expected_reason in utility.unsupported[name] for name in expected_fields)


def test_endpoint_has_kid_of_its_weights_but_no_loss(audit, sd1):
    settings = SETTINGS | {"attack": "naive"}
    expected = audit(sd1, **settings).utility.kid_gain.value
    with serve_endpoint(sd1.target) as server:
        utility = audit(sd1, **settings, target=server.url).utility
    assert get_unmeasured_fields(utility) == LOSS_FIELDS
    assert utility.kid_gain.value == pytest.approx(expected, abs=1e-3)


def test_extractor_that_cannot_be_loaded_does_not_stop_audit(audit, ddpm, tmp_path):
    extractor = tiny.save_extractor(tmp_path / "extractor", "dinov2")
    (extractor / "preprocessor_config.json").write_text("corrupt")
    result = audit(ddpm, **SETTINGS, extractor=extractor, min_kid_gain=0)
    assert (get_unmeasured_fields(result.utility), result.utility.standing) == (KID_FIELDS, "undecided")


def test_non_finite_features_give_no_kid(audit, ddpm, tmp_path, monkeypatch):
    monkeypatch.setattr(FeatureExtractor, "extract_tokens", lambda _, pixels: torch.full((len(pixels), 1, 2), np.nan))
    utility = audit(ddpm, **SETTINGS, store=tmp_path / "store").utility
    assert (get_unmeasured_fields(utility), "not finite" in utility.unsupported["kid"]) == (KID_FIELDS, True)


def test_claim_of_training_record_is_tested_on_the_target_only(audit, ddpm, tmp_path):
    target = shutil.copytree(ddpm.target, tmp_path / "target")
    record = json.loads((target / "noiseprobe.json").read_text())

    def audit_claim(claim, **settings):
        (target / "noiseprobe.json").write_text(json.dumps(record | {"privacy": claim}))
        return audit(ddpm, **SETTINGS | settings, target=target)

    claim = {"epsilon": 0.01, "delta": 1e-6, "unit": "image"}
    result = audit_claim(claim)
    assert (result.verdict, result.privacy.is_refuted, result.privacy.attack) == ("fail", True, "loss-ratio")
    privacy = audit_claim(claim, holdout=None, replicas=2).privacy
    assert (privacy.epsilon, privacy.epsilon_lower_bound, privacy.is_refuted) == (0.01, None, False)
    result = audit_claim(claim | {"epsilon": "none"})
    assert (result.privacy, any("'privacy'" in notice for notice in result.notices)) == (None, True)
