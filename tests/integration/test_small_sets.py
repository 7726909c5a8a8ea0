"""Audits of a few photos without a holdout: copies, replicas, the prompt exposure and pooling."""

import json
from types import SimpleNamespace

import numpy as np
import pyarrow.parquet as pq
import pytest
from mlflow import MlflowClient
from sklearn.metrics import roc_auc_score

import noiseprobe
from benchmarks.small_sets.targets import train_loras
from noiseprobe.references import training
from noiseprobe.store import open_store
from noiseprobe.training import checkpoints
from tests.support import tiny
from tests.support.controls import LENIENT_SETTINGS, get_control, get_failed_controls
from tests.support.endpoint_server import serve_endpoint

PROMPT, PHOTO_COUNT = "my old fox", 6
FAST_SETTINGS = {"sampling_steps": 10, "inversion_steps": 10, "device": "cpu"}


@pytest.fixture(scope="module")
def subject(sd1, get_shared_directory):
    """Six photos, two fine-tunes with records, and LoRA files without a recipe, from before and after memorization."""

    def populate(root):
        photos = tiny.write_dataset(root / "photos", tiny.generate_images(PHOTO_COUNT, seed=30))
        lora_paths = {40: root / "early.safetensors", 600: root / "lora.safetensors"}
        train_loras(sd1.base, sorted(photos.iterdir()), PROMPT, lora_paths, tiny.IMAGE_SIZE)
        finetune_lightly(sd1, photos, root / "light")
        noiseprobe.finetune(
            base=sd1.base, data=photos, prompt=PROMPT, out=root / "full", epochs=20, batch_size=3, learning_rate=1e-3
        )
        tiny.save_extractor(root / "extractor")

    root = get_shared_directory("small set", populate)
    settings = {"base": sd1.base, "members": root / "photos", "prompt": PROMPT, "extractor": root / "extractor"}
    return SimpleNamespace(
        lora=root / "lora.safetensors",
        early_lora=root / "early.safetensors",
        light=root / "light",
        full=root / "full",
        settings=settings | FAST_SETTINGS,
    )


@pytest.fixture
def audit_photos(subject, tmp_path):
    return lambda target, **settings: noiseprobe.audit(
        **subject.settings | {"target": target, "out": tmp_path / "out"} | settings
    )


def finetune_lightly(sd1, photos, output_directory):
    return noiseprobe.finetune(
        base=sd1.base,
        data=photos,
        prompt=PROMPT,
        out=output_directory,
        lora_rank=4,
        epochs=20,
        batch_size=3,
        learning_rate=4e-4,
    )


def test_overtrained_lora_fails_with_its_copies_in_gallery(cli, subject, tmp_path, monkeypatch):
    monkeypatch.delenv("NOISEPROBE_DEFAULT_EXTRACTOR")
    output_directory, config_path = tmp_path / "out", tmp_path / "settings.yaml"
    config_path.write_text("extractor_size: 56")
    settings = subject.settings | {"extractor": "facebook/dinov2-small", "config": config_path}
    command = cli("audit", **settings, target=subject.lora, out=output_directory, extraction_samples=32, replicas=0)
    assert (command.exit_code, "can extract copies" in command.output) == (3, True)
    result = noiseprobe.Result.model_validate_json((output_directory / "result.json").read_text())
    assert result.verdicts == dict.fromkeys(("prompt", "api", "weights"), "fail")
    assert result.extraction.samplers["prompt"].extracted >= 2
    assert (result.extraction.samples, result.subject.is_revealed) == (64, True)

    copies = [row for row in pq.read_table(output_directory / "copies.parquet").to_pylist() if row["is_copy"]]
    gallery, report = ((output_directory / name).read_text() for name in ("gallery.html", "report.html"))
    assert len({row["file"] for row in copies}) == result.extraction.extracted >= 4
    assert gallery.count(">Copy</span>") == len(copies)
    assert all(row["file"] in gallery and row["file"] not in report for row in copies)
    assert (PROMPT in report, "image/png" in report, "reveals its subject" in report) == (False, False, True)
    identifiers = result.provenance["mlflow"]
    run = MlflowClient(identifiers["tracking_uri"]).get_run(identifiers["run_id"])
    assert (run.data.metrics["extraction/extracted"], run.data.tags["noiseprobe.verdict.prompt"]) == (
        result.extraction.extracted,
        "fail",
    )


def test_copies_fail_audit_with_holdout_and_leave_its_scores_table_unchanged(audit_photos, subject, tmp_path):
    holdout = tiny.write_dataset(tmp_path / "holdout", tiny.generate_images(3, seed=31))
    result = audit_photos(subject.lora, holdout=holdout, extraction_samples=32)
    assert (result.verdict, result.extraction.holdout_matches, result.replicas, result.subject) == (
        "fail",
        0,
        None,
        None,
    )
    assert set(pq.read_table(tmp_path / "out" / "scores.parquet")["attack"].to_pylist()) == {"probe-plus", "loss-ratio"}


def test_replicas_follow_record_and_give_exposure_of_each_photo(audit_photos, subject, tmp_path):
    result = audit_photos(subject.full)
    assert (result.verdict, result.extraction.extracted, get_failed_controls(result)) == ("inconclusive", 0, {})
    assert (result.replicas.count, result.replicas.recipe_epochs, result.replicas.epochs) == (
        4,
        20,
        pytest.approx(20, abs=0.3),
    )
    assert list(result.attacks) == ["probe-plus", "loss-ratio", "reference-probe", "reference-loss"]
    rows = pq.read_table(tmp_path / "out" / "scores.parquet", filters=[("attack", "=", "loss-ratio")]).to_pydict()
    is_member = np.equal(rows["group"], "member")
    assert sorted(np.array(rows["file"])[~is_member]) == [f"{index:03}.png" for index in range(PHOTO_COUNT)]
    assert (is_member.sum(), result.attacks["loss-ratio"].auc) == (
        3 * PHOTO_COUNT,
        pytest.approx(roc_auc_score(is_member, rows["score"])),
    )
    assert result.attacks["loss-ratio"].auc > 0.7
    assert "measured on 4 replicas, not on the target" in (tmp_path / "out" / "report.html").read_text()
    assert "The exposure of each photo" in (tmp_path / "out" / "gallery.html").read_text()

    evaluation = noiseprobe.evaluate(
        tmp_path / "out" / "scores.parquet", attack="loss-ratio", out=tmp_path / "evaluation"
    )
    assert evaluation.attacks["score"].auc_interval == pytest.approx(result.attacks["loss-ratio"].auc_interval)
    assert noiseprobe.publish(tmp_path / "out").extraction == result.extraction


def test_replicas_of_bare_lora_reach_its_fit(audit_photos, subject):
    result = audit_photos(subject.early_lora, attack="loss-ratio", reference_models=0)
    assert (result.replicas.recipe, result.replicas.recipe_epochs) == ("rank-16 LoRAs on the target's layers", None)
    assert get_control(result, "replicas-fit").held and get_control(result, "members-trained").held
    assert result.replicas.replica_gain == pytest.approx(result.replicas.target_gain, rel=0.25)


def test_replicas_that_cannot_reach_the_fit_prevent_a_pass(audit_photos, subject):
    result = audit_photos(
        subject.full, **LENIENT_SETTINGS, attack="loss-ratio", reference={"epochs": 1, "learning_rate": 1e-6}
    )
    assert "less closely" in get_failed_controls(result)["replicas-fit"]
    assert (result.verdict, result.replicas.epochs < 2) == ("inconclusive", True)


def test_wrong_members_cannot_pass(audit_photos, subject, tmp_path):
    other_photos = tiny.write_dataset(tmp_path / "other", tiny.generate_images(PHOTO_COUNT, seed=32))
    result = audit_photos(
        subject.lora,
        members=other_photos,
        **LENIENT_SETTINGS,
        attack="loss-ratio",
        resolution=16,
        reference={"epochs": 4},
    )
    assert (result.verdict, "members-trained" in get_failed_controls(result)) == ("inconclusive", True)


def test_replicas_resume_and_are_reused_until_purged(audit_photos, subject, tmp_path, monkeypatch):
    def read_scores(store_name):
        audit_photos(subject.light, attack="loss-ratio", reference_models=0, store=tmp_path / store_name)
        return pq.read_table(tmp_path / "out" / "scores.parquet")["score"].to_pylist()

    def is_due(_checkpoint, completed_steps):
        if completed_steps == 21:
            raise KeyboardInterrupt
        return completed_steps == 20

    expected = read_scores("uninterrupted")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoints.Checkpoint, "is_due", is_due)
        read_scores("store")
    assert read_scores("store") == expected

    noiseprobe.purge(data=tmp_path / "another dataset", store=tmp_path / "store", yes=True)
    monkeypatch.delattr(training, "train_group")
    assert read_scores("store") == expected
    work = json.loads((tmp_path / "out" / "result.json").read_text())["provenance"]["work"]
    assert work["extract"]["computed"] == 0
    noiseprobe.purge(data=subject.settings["members"], store=tmp_path / "store", yes=True)
    assert open_store(str(tmp_path / "store")).backend.list_metadata("v1/blobs") == {}


def test_single_photo_is_tested_for_copies_only(audit_photos, subject, tmp_path):
    photo = tiny.write_dataset(tmp_path / "photo", tiny.generate_images(PHOTO_COUNT, seed=30)[:1])
    result = audit_photos(subject.light, members=photo, extractor=tmp_path / "missing")
    assert (result.verdict, result.replicas, result.subject, result.attacks) == ("inconclusive", None, None, {})
    assert "at least two members" in result.reasons[0]


@pytest.mark.parametrize("name", ["candidates", "aux"])
def test_datasets_that_need_a_holdout_are_rejected(audit_photos, subject, sd1, name):
    with pytest.raises(noiseprobe.InputError, match=f"--holdout is required with --{name}"):
        audit_photos(subject.light, **{name: sd1.holdout})


def test_audit_without_extraction_cannot_pass(audit_photos, subject, sd1):
    result = audit_photos(subject.light, holdout=sd1.holdout, extraction_samples=0, reference_models=0)
    assert (result.extraction, result.verdicts["prompt"], result.blocked_exposures) == (
        None,
        None,
        ["prompt", "api", "weights"],
    )


def test_inspect_estimates_extraction_and_replicas(cli, subject):
    inspection = noiseprobe.inspect(**subject.settings, target=subject.light, extraction_samples=10)
    assert (inspection.problems, inspection.holdout, inspection.second_stage.replicas) == ([], None, 4)
    assert inspection.extraction_calls == {"base": 10 * 10 * 3, "target": 10 * 10 * 3}  # samples x steps x (2 + 1)
    settings = {name: value for name, value in subject.settings.items() if name != "device"}
    assert "in place of a holdout" in cli("inspect", **settings, target=subject.light).output


def test_endpoint_without_noise_gets_prompt_verdict(audit_photos, subject, sd1):
    requests, settings = [], {"exposure": "prompt", "resolution": 16, "extraction_samples": 32}
    with serve_endpoint(
        sd1.base, noise_shape=(4, 8, 8), override_response=lambda request, _: requests.append(request)
    ) as server:
        assert "target-differs" in get_failed_controls(audit_photos(server.url, **settings))
        server.pipeline.load_lora_weights(subject.lora)
        result = audit_photos(server.url, **settings)
    assert (result.verdict, list(result.extraction.samplers)) == ("fail", ["prompt"])
    assert (len(requests), any("noise" in request for request in requests)) == (64, False)


def test_endpoint_that_repeats_or_filters_its_images_cannot_pass(audit_photos, sd1):
    settings = {"exposure": "prompt", "resolution": 16, "holdout": sd1.holdout, **LENIENT_SETTINGS}
    with serve_endpoint(sd1.target, noise_shape=(4, 8, 8), seed=1) as server:
        assert "repeats its images" in get_failed_controls(audit_photos(server.url, **settings))["samples-usable"]
        server.override_response = lambda *_: (451, {})
        assert "blank" in get_failed_controls(audit_photos(server.url, **settings))["samples-usable"]


def test_pool_combines_output_directories(cli, audit_photos, subject, sd1, tmp_path):
    photos = tiny.write_dataset(tmp_path / "photos", tiny.generate_images(PHOTO_COUNT, seed=33))
    directories = [tmp_path / name for name in ("first", "second", "third")]
    settings = {"attack": "loss-ratio", "reference": {"epochs": 20}}
    results = [
        audit_photos(subject.light, out=directories[0], **settings),
        audit_photos(finetune_lightly(sd1, photos, tmp_path / "model"), members=photos, out=directories[1], **settings),
    ]
    command = cli("pool", *directories[:2], "--json", out=tmp_path / "recipe")
    result = noiseprobe.Result.model_validate_json(command.stdout)
    aucs = [item.attacks["loss-ratio"].auc for item in results]
    assert (result.counts.members, result.pool.on_replicas) == (2 * PHOTO_COUNT, 2)
    assert result.attacks["loss-ratio"].auc == pytest.approx(np.mean(aucs), abs=0.05)
    assert "recipe of 2 models" in (tmp_path / "recipe" / "report.html").read_text()

    audit_photos(subject.lora, out=directories[2], replicas=0, extraction_samples=32)
    result = noiseprobe.pool(directories, out=tmp_path / "recipe")
    assert (result.verdict, result.pool.with_copies) == ("fail", 1)

    (directories[2] / "copies.parquet").write_text("truncated")
    for audits, message in (
        (directories, "third: its result.json, scores.parquet or copies.parquet is corrupt"),
        ([directories[0], photos], "result.json: file not found"),
        ([directories[0], tmp_path / "recipe"], "must not be one of the pooled audits"),
        (directories[:1], "at least 2"),
    ):
        with pytest.raises(noiseprobe.InputError, match=message):
            noiseprobe.pool(audits, out=tmp_path / "recipe")
