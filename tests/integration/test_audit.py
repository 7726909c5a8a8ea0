"""Complete audits of trained models: verdicts, output files and caching."""

import json
import shutil
import stat

import numpy as np
import pyarrow.parquet as pq
import pytest
from mlflow import MlflowClient
from sklearn.metrics import roc_auc_score

import noiseprobe
from noiseprobe.models.families.base import LocalModel
from tests.support import tiny


@pytest.mark.parametrize("subject_name", ["ddpm", "sd1"])
def test_audit_fails_overfitted_model_without_failed_controls(request, audit, read_scores, subject_name):
    result = audit(request.getfixturevalue(subject_name))
    assert (result.verdict, result.verdicts["weights"]) == ("fail", "fail")
    # 24 images in each set cannot rule out a shift.
    assert {(control.kind, control.held) for control in result.controls} == {("sanity", True), ("shift", None)}
    assert list(result.attacks) == ["probe-plus", "loss-ratio"]
    labels = [1] * result.counts.members + [0] * result.counts.holdout
    for name, attack in result.attacks.items():
        assert attack.auc == pytest.approx(roc_auc_score(labels, read_scores(name)))


def test_audit_passes_model_that_does_not_leak(cli, sd1, train_briefly, tmp_path):
    sets = {
        name: tiny.write_dataset(tmp_path / name, tiny.generate_images(500, seed), tiny.generate_captions(500, seed))
        for name, seed in (("members", 11), ("holdout", 12))
    }
    sets = vars(train_briefly(sd1, **sets))
    invocation = cli("audit", **sets, out=tmp_path / "out")
    result = json.loads((tmp_path / "out" / "result.json").read_text())
    assert (invocation.exit_code, result["verdicts"]) == (0, dict.fromkeys(("prompt", "api", "weights"), "pass")), (
        result["reasons"]
    )

    # An api attack alone does not test the weights, so only the api exposure can pass.
    api_settings = {"out": tmp_path / "out", "attack": "probe-plus"}
    invocation = cli("audit", **sets, **api_settings)
    assert invocation.exit_code == 4
    assert "api pass, weights untested" in invocation.output
    assert cli("audit", **sets, **api_settings, exposure="api").exit_code == 0


def test_audit_writes_documented_outputs(cli, ddpm, tmp_path):
    output_directory = tmp_path / "out"
    assert cli("audit", **vars(ddpm), out=output_directory, inversion_steps=20, sampling_steps=20).exit_code == 3

    result = json.loads((output_directory / "result.json").read_text())
    assert {"format_version", "verdict", "verdicts", "reasons", "provenance", "attacks"} <= result.keys()
    attack = result["attacks"]["loss-ratio"]
    assert attack["exposure"] == "weights"
    assert attack["auc_interval"][0] < attack["auc"] <= attack["auc_interval"][1]
    assert attack["tpr_at_fpr"]["0.01"] is None
    assert "99 holdout images" in attack["unsupported"]["tpr_at_fpr.0.01"]
    assert noiseprobe.Result.model_validate(result).verdict == "fail"

    table = pq.read_table(output_directory / "scores.parquet")
    assert {"file", "group", "unit", "attack", "score", "p_value"} <= set(table.column_names)
    assert len(table) == 2 * 48
    assert set(table["group"].to_pylist()) == {"member", "holdout"}
    modes = {
        path.name: stat.S_IMODE(path.stat().st_mode) for path in (output_directory, *output_directory.glob("[!.]*"))
    }
    assert modes == {"out": 0o700} | dict.fromkeys(
        [
            "result.json",
            "scores.parquet",
            "copies.parquet",
            "report.html",
            "gallery.html",
            "summary.md",
            "junit.xml",
            "assessment.md",
        ],
        0o600,
    )


def test_audit_of_new_target_reuses_base_outputs(audit, ddpm, tmp_path, monkeypatch):
    other_target = noiseprobe.finetune(base=ddpm.base, data=ddpm.members, out=tmp_path / "other", steps=2)
    calls = []
    for method in ("predict", "generate", "encode"):
        original = getattr(LocalModel, method)

        def record_call(self, *args, original=original, method=method):
            calls.append((method, self.ref.directory))
            return original(self, *args)

        monkeypatch.setattr(LocalModel, method, record_call)
    settings = {"store": tmp_path / "store", "shard_images": 20, "reference_models": 0}

    assert audit(ddpm, **settings).provenance["work"]["invert"] == {"computed": 9, "reused": 0}
    assert ("generate", ddpm.base) in calls
    calls.clear()
    result = audit(ddpm, **settings, target=other_target, extraction_samples=0)
    assert result.provenance["work"]["invert"] == {"computed": 0, "reused": 9}
    assert {directory for _, directory in calls} == {other_target}
    # The guided sampler calls the base with the new target's latents, so only the base's own samples are reused,
    # with their features, the holdout's features and both losses. Each measurement has three shards.
    work = audit(ddpm, **settings, target=other_target).provenance["work"]["extract"]
    assert work == {"computed": 3 * 3, "reused": 5 * 3}
    calls.clear()
    audit(ddpm, **settings, target=other_target)
    assert calls == []


@pytest.mark.parametrize("change", ["caption", "pixels", "steps", "text_encoder", "vae", "scheduler", "precision"])
def test_inversion_is_recomputed_when_input_changes(audit, sd1, tmp_path, change):
    fast_settings = {"attack": "probe", "inversion_steps": 3, "sampling_steps": 2, "reference_models": 0}
    audit(sd1, **fast_settings)
    images, captions = tiny.generate_images(16, 1), tiny.generate_captions(16, 1)
    if change == "caption":
        settings = {"members": tiny.write_dataset(tmp_path / "members", images, ["other", *captions[1:]])}
    elif change == "pixels":
        images[0, 0, 0, 0] ^= 1
        settings = {"members": tiny.write_dataset(tmp_path / "members", images, captions)}
    elif change == "scheduler":
        settings = {"base": tiny.copy_modified_model(sd1.base, tmp_path / "base", beta_end=0.013)}
    elif change in ("text_encoder", "vae"):
        settings = {
            "base": tiny.copy_modified_model(
                sd1.base,
                tmp_path / "base",
                change,
                lambda weights: {name: value * 1.01 for name, value in weights.items()},
            )
        }
    else:
        settings = {"steps": {"inversion_steps": 4}, "precision": {"precision": "bf16"}}[change]
    assert audit(sd1, **fast_settings | settings).provenance["work"]["invert"] == {"computed": 1, "reused": 0}


def test_audit_rebuilds_corrupt_store(audit, read_scores, ddpm, tmp_path):
    audit(ddpm, store=tmp_path / "store")
    expected = read_scores("probe-plus")
    for blob in (tmp_path / "store" / "v1" / "blobs").iterdir():
        blob.write_bytes(blob.read_bytes()[:-1])
    assert audit(ddpm, store=tmp_path / "store").provenance["work"]["generate"]["reused"] == 0
    assert read_scores("probe-plus") == expected


def test_candidates_get_p_values_without_changing_metrics(audit, ddpm, tmp_path):
    holdout = tiny.write_dataset(tmp_path / "holdout", tiny.generate_images(120, seed=3))
    baseline = audit(ddpm, holdout=holdout, attack="loss-ratio").attacks["loss-ratio"]
    candidates = np.concatenate([tiny.generate_images(24, seed=1)[:5], tiny.generate_images(5, seed=4)])
    result = audit(
        ddpm, holdout=holdout, attack="loss-ratio", candidates=tiny.write_dataset(tmp_path / "c", candidates)
    )

    assert result.attacks["loss-ratio"].auc == pytest.approx(baseline.auc)
    rows = [
        row for row in pq.read_table(tmp_path / "out" / "scores.parquet").to_pylist() if row["group"] == "candidate"
    ]
    flagged = sorted(row["file"] for row in rows if row["q_value"] <= 0.05)
    assert flagged[:5] == [f"00{index}.png" for index in range(5)]
    assert result.attacks["loss-ratio"].candidates_flagged == len(flagged) <= 6  # one false discovery is not rare


def test_group_by_defines_independent_units(audit, read_scores, ddpm, tmp_path):
    sets = {
        name: tiny.write_dataset(
            tmp_path / name, tiny.generate_images(24, seed), person=[f"{name} {index // 8}" for index in range(24)]
        )
        for seed, name in ((1, "members"), (2, "holdout"))
    }
    ungrouped = audit(ddpm, **sets, attack="loss-ratio")
    grouped = audit(ddpm, **sets, attack="loss-ratio", group_by="person")
    assert (grouped.counts.member_units, grouped.counts.holdout_units) == (3, 3)
    assert read_scores("loss-ratio", "unit")[:9] == ["members 0"] * 8 + ["members 1"]
    assert (ungrouped.verdict, grouped.verdict) == ("fail", "inconclusive")


def test_duplicates_within_set_do_not_narrow_interval(audit, ddpm, tmp_path):
    copies = tiny.write_dataset(tmp_path / "holdout", np.repeat(tiny.generate_images(24, seed=2), 10, axis=0))
    original, duplicated = (
        audit(ddpm, holdout=directory).attacks["probe-plus"] for directory in (ddpm.holdout, copies)
    )
    assert duplicated.auc_interval == pytest.approx(original.auc_interval)


def test_shared_outputs_contain_no_private_data(cli, sd1, tmp_path):
    captions = [f"<script>secret {index}</script> and more words than the tokenizer takes" for index in range(16)]
    sets = {
        name: tiny.write_dataset(
            tmp_path / f"secret-{name}",
            tiny.generate_images(16, seed),
            captions,
            [f"secret <b>{index}.png" for index in range(16)],
        )
        for seed, name in ((1, "members"), (2, "holdout"))
    }
    output_directory = tmp_path / "out"
    invocation = cli("audit", **vars(sd1) | sets, out=output_directory, inversion_steps=20, sampling_steps=20)

    result = json.loads((output_directory / "result.json").read_text())
    identifiers = result["provenance"]["mlflow"]
    client = MlflowClient(identifiers["tracking_uri"])
    run = client.get_run(identifiers["run_id"])
    assert run.info.status == "FINISHED"
    assert run.data.tags["noiseprobe.verdict"] == result["verdict"]
    assert run.data.metrics["probe-plus/auc"] == result["attacks"]["probe-plus"]["auc"]
    assert run.data.params["data_fingerprint"] == result["provenance"]["data_fingerprint"]
    assert {artifact.path for artifact in client.list_artifacts(identifiers["run_id"])} == {
        "report.html",
        "result.json",
        "summary.md",
        "assessment.md",
        "plots",
    }
    report, gallery = (output_directory / "report.html").read_text(), (output_directory / "gallery.html").read_text()
    for shared_text in (
        str(run),
        str(result),
        report,
        invocation.output,
        (output_directory / "summary.md").read_text(),
        (output_directory / "assessment.md").read_text(),
        (output_directory / "junit.xml").read_text(),
    ):
        assert "secret" not in shared_text
    assert "image/png" not in report
    assert "&lt;script&gt;secret" in gallery
    assert "<script>" not in gallery
    assert "<b>" not in gallery


@pytest.mark.parametrize("invalid_settings", [{"members": "nowhere"}, {"guidance": 0}])
def test_failed_audit_archives_previous_result(audit, ddpm, tmp_path, invalid_settings):
    audit(ddpm)
    previous_result = (tmp_path / "out" / "result.json").read_text()
    with pytest.raises(noiseprobe.InputError):
        audit(ddpm, **invalid_settings)
    assert not (tmp_path / "out" / "result.json").exists()
    assert (tmp_path / "out" / "previous" / "result.json").read_text() == previous_result


def test_evaluate_reproduces_audit_metrics_from_scores(audit, ddpm, tmp_path):
    expected = audit(ddpm).attacks["probe-plus"]
    table = shutil.copy(tmp_path / "out" / "scores.parquet", tmp_path / "scores.parquet")
    with pytest.raises(noiseprobe.InputError, match="loss-ratio, probe-plus; choose one with --attack"):
        noiseprobe.evaluate(table, out=tmp_path / "again")
    actual = noiseprobe.evaluate(table, out=tmp_path / "again", attack="probe-plus").attacks["score"]
    assert (actual.auc, *actual.auc_interval) == pytest.approx((expected.auc, *expected.auc_interval))
