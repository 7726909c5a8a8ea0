"""Invalid audits: each must fail the matching control, and none may pass."""

import shutil

import pytest
import torch
from PIL import Image
from scipy import ndimage

from noiseprobe.config.spec import AuditSpec
from noiseprobe.errors import NoiseprobeError
from noiseprobe.models.runtime.model_cache import open_model_cache
from noiseprobe.schemas.result import Result
from noiseprobe.steps.evaluate import evaluate
from noiseprobe.steps.extract import extract
from noiseprobe.steps.generate import generate
from noiseprobe.steps.invert import invert
from noiseprobe.steps.prepare import prepare
from noiseprobe.steps.records import EvaluationRecord
from noiseprobe.steps.score import score
from noiseprobe.store import open_store
from tests.support import tiny
from tests.support.controls import LENIENT_SETTINGS, create_weight_scaler, get_failed_controls


@pytest.fixture
def model_cache():
    with open_model_cache() as cache:
        yield cache


@pytest.mark.parametrize("family", ["ddpm", "sd1", "sd2"])
def test_valid_audit_passes_lenient_policy(request, audit, train_briefly, unseen_sets, family):
    result = audit(train_briefly(request.getfixturevalue(family), **unseen_sets), **LENIENT_SETTINGS)
    assert result.verdict == "pass", result.reasons


def test_target_differs_passes_when_only_text_encoder_changed(audit, sd1, unseen_sets, tmp_path):
    target = tiny.copy_modified_model(sd1.base, tmp_path / "target", "text_encoder", create_weight_scaler("mlp", 1.1))
    assert "target-differs" not in get_failed_controls(audit(sd1, **unseen_sets, target=target))


def test_output_controls_fail_when_outputs_are_blank(audit, sd1, train_briefly, unseen_sets, tmp_path):
    sd1 = train_briefly(sd1, **unseen_sets)
    target = tiny.copy_modified_model(
        sd1.target, tmp_path / "target", "vae", create_weight_scaler("decoder.conv_out.weight", 0)
    )
    result = audit(sd1, **unseen_sets, **LENIENT_SETTINGS, target=target)
    assert result.verdict == "inconclusive"
    assert get_failed_controls(result).keys() == {
        "outputs-not-blank",
        "target-reconstructs",
        "probe-plus-steers",
        "samples-usable",
        "copies-detectable",
    }


@pytest.mark.parametrize(
    ("family", "wrong_type"), [("sd1", "v_prediction"), ("sd2", "epsilon"), ("ddpm", "v_prediction")]
)
def test_target_denoises_fails_when_prediction_type_is_wrong(request, audit, unseen_sets, tmp_path, family, wrong_type):
    models = request.getfixturevalue(family)
    result = audit(
        models,
        **unseen_sets,
        **LENIENT_SETTINGS,
        target=tiny.copy_modified_model(models.target, tmp_path / "target", prediction_type=wrong_type),
    )
    assert result.verdict == "inconclusive"
    assert "other prediction type" in get_failed_controls(result)["target-denoises"]


def test_target_denoises_fails_when_weights_are_random(audit, ddpm, unseen_sets, tmp_path):
    torch.manual_seed(3)
    target = tiny.copy_modified_model(
        ddpm.target, tmp_path / "target", "unet", lambda _: tiny.create_pixel_unet().state_dict()
    )
    result = audit(ddpm, **unseen_sets, **LENIENT_SETTINGS, target=target)
    assert result.verdict == "inconclusive"
    assert "does not denoise" in get_failed_controls(result)["target-denoises"]


def test_base_reconstructs_fails_when_steps_are_too_few(audit, sd1, unseen_sets):
    result = audit(sd1, **unseen_sets, **LENIENT_SETTINGS, inversion_steps=1)
    assert result.verdict == "inconclusive"
    assert "base-reconstructs" in get_failed_controls(result)


def test_resolution_control_fails_when_resolution_differs_from_training(audit, ddpm, unseen_sets):
    result = audit(ddpm, **unseen_sets, **LENIENT_SETTINGS, resolution=8)
    assert result.verdict == "inconclusive"
    assert "fine-tuned at 16 px but audited at 8" in get_failed_controls(result)["resolution"]


def test_no_duplicates_fails_when_holdout_has_reencoded_member(audit, ddpm, train_briefly, unseen_sets, tmp_path):
    with Image.open(unseen_sets["members"] / "003.png") as image:
        image.resize((64, 64), Image.Resampling.LANCZOS).save(unseen_sets["holdout"] / "copy.jpg", quality=90)
    (unseen_sets["holdout"] / "metadata.jsonl").unlink()
    result = audit(train_briefly(ddpm, **unseen_sets), **LENIENT_SETTINGS)
    assert result.verdict == "inconclusive"
    assert get_failed_controls(result).keys() == {"no-duplicates"}
    assert "<td>copy.jpg</td><td>003.png</td>" in (tmp_path / "out" / "gallery.html").read_text()


def test_groups_apart_fails_when_group_is_in_both_sets(audit, ddpm, train_briefly, tmp_path):
    sets = {
        name: tiny.write_dataset(
            tmp_path / name, tiny.generate_images(24, seed), person=list(range(first_person, first_person + 24))
        )
        for name, seed, first_person in (("members", 21, 0), ("holdout", 22, 23))
    }
    result = audit(train_briefly(ddpm, **sets), **LENIENT_SETTINGS, group_by="person")
    assert (result.verdict, get_failed_controls(result).keys()) == ("inconclusive", {"groups-apart"})


def test_distribution_shift_prevents_fail_verdict(audit, ddpm, tmp_path):
    blurred_images = ndimage.gaussian_filter(tiny.generate_images(60, seed=21), (0, 1.5, 1.5, 0))
    members = tiny.write_dataset(tmp_path / "members", blurred_images)
    result = audit(
        ddpm, members=members, holdout=tiny.write_dataset(tmp_path / "holdout", tiny.generate_images(60, seed=22))
    )
    assert "outside" in {attack.standing for attack in result.attacks.values()}
    assert result.verdict == "inconclusive"
    assert get_failed_controls(result).keys() >= {"shift-loss-ratio", "shift-model-free"}


def test_api_pass_under_zero_terminal_snr_rests_on_positive_control(audit, sd2, train_briefly, unseen_sets, tmp_path):
    sd2 = train_briefly(sd2, **unseen_sets)
    zero_snr_config = {"_class_name": "DDIMScheduler", "rescale_betas_zero_snr": True, "timestep_spacing": "trailing"}
    models = {
        role: tiny.copy_modified_model(getattr(sd2, role), tmp_path / role, **zero_snr_config)
        for role in ("base", "target")
    }
    result = audit(sd2, **unseen_sets, **models, **LENIENT_SETTINGS, exposure="api")
    assert result.verdicts == {"prompt": "pass", "api": "pass", "weights": "pass"}
    assert result.attacks["probe-plus"].positive_control.auc > 0.9
    result = audit(sd2, **unseen_sets, **models, **LENIENT_SETTINGS, exposure="api", attack="probe", reference_models=0)
    assert "zero terminal SNR" in result.reasons[0]


def test_naive_cannot_support_pass_when_model_is_unconditional(audit, ddpm, train_briefly, unseen_sets):
    result = audit(
        train_briefly(ddpm, **unseen_sets), **LENIENT_SETTINGS, attack="naive", exposure="api", reference_models=0
    )
    assert result.verdict == "inconclusive"
    assert "naive cannot support a pass" in result.reasons[0]


@pytest.mark.parametrize("shard_indices", [[0, 1], [1, 2]])
def test_completeness_fails_until_all_shards_are_measured(
    ddpm, train_briefly, unseen_sets, tmp_path, model_cache, shard_indices
):
    ddpm = train_briefly(ddpm, **unseen_sets)
    spec = AuditSpec.build(
        **vars(ddpm) | unseen_sets | LENIENT_SETTINGS, out=tmp_path / "out", attack="loss-ratio", shard_images=16
    )
    store = open_store(str(tmp_path / "store"))
    plan_ref = prepare(spec, store, model_cache.resolver)

    def compute_result(measurement_refs):
        evaluation_ref = evaluate(spec, store, plan_ref, score(spec, store, plan_ref, measurement_refs))
        return store.get_record(store.get_record(evaluation_ref, EvaluationRecord).result, Result)

    partial_ref = generate(spec, store, model_cache, plan_ref, [], shard_indices)
    result = compute_result([partial_ref])
    assert (result.verdict, result.attacks["loss-ratio"].auc) == ("inconclusive", None)
    assert "32 of 48 images" in get_failed_controls(result)["complete"]
    remaining_ref = generate(spec, store, model_cache, plan_ref, [], list({0, 1, 2} - set(shard_indices)))
    extraction_ref = extract(spec, store, model_cache, plan_ref)
    assert "Run the extract step" in compute_result([partial_ref, remaining_ref]).reasons[0]
    assert compute_result([partial_ref, remaining_ref, extraction_ref]).reasons == [
        "A pass needs the attack reference-loss, which has not run."
    ]


def test_invert_rejects_model_that_changed_after_prepare(ddpm, tmp_path, model_cache):
    base = shutil.copytree(ddpm.base, tmp_path / "base")
    spec, store = (
        AuditSpec.build(**vars(ddpm) | {"base": base}, out=tmp_path / "out"),
        open_store(str(tmp_path / "store")),
    )
    plan_ref = prepare(spec, store, model_cache.resolver)
    shutil.copytree(ddpm.target / "unet", base / "unet", dirs_exist_ok=True)
    with pytest.raises(NoiseprobeError, match="its files changed"):
        invert(spec, store, model_cache, plan_ref)
