"""Targets without a training record: the audit must find their view, and must not pass on the wrong sets."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from diffusers import DDPMPipeline, UNet2DModel
from peft import LoraConfig, get_peft_model
from PIL import Image
from safetensors.torch import load_file, save_file

import noiseprobe
from noiseprobe.calibration import optimal_step
from noiseprobe.calibration.optimal_step import ResidualQuery, StepTerms, remove_linear_component
from noiseprobe.calibration.transforms import compute_layout_descriptor, measure_detectability, transform_pixels
from noiseprobe.data.shards import Shard
from noiseprobe.jobs import workers
from noiseprobe.jobs.job import JobHandle, list_worker_ids
from noiseprobe.jobs.preparation import add_job_target, prepare_job
from noiseprobe.jobs.publishing import publish_job
from noiseprobe.measurements.measurement import Batch
from noiseprobe.models.runtime.device import DeviceConfig
from noiseprobe.models.runtime.model_cache import open_model_cache
from noiseprobe.training.lora import get_adapter_weights
from tests.support import tiny
from tests.support.controls import get_control
from tests.view_simulation import simulate_fail_rates

LOSS_RATIO_ONLY = {"attack": "loss-ratio"}
EXIF_ORIENTATION = 274


def export_denoiser(model, output_directory):
    """Copy the UNet alone, with the base's sample_size, like the output of a trainer that writes no record."""
    shutil.copytree(model / "unet", output_directory / "unet")
    config_path = output_directory / "unet" / "config.json"
    config_path.write_text(json.dumps(json.loads(config_path.read_text()) | {"sample_size": tiny.IMAGE_SIZE}))
    return output_directory


@pytest.fixture(scope="module")
def unrecorded_targets(get_shared_directory, ddpm):
    def train_targets(root):
        settings = {"base": ddpm.base, "device": "cpu"}
        export_denoiser(ddpm.target, root / "leaking")
        noiseprobe.finetune(
            **settings, data=ddpm.members, out=root / "recorded_8px", resolution=8, steps=900, learning_rate=3e-3
        )
        export_denoiser(root / "recorded_8px", root / "leaking_8px")
        images = tiny.generate_images(1200, seed=40)
        for name, rows in {"training": slice(900), "members": slice(300), "holdout": slice(900, None)}.items():
            tiny.write_dataset(root / name, images[rows])
        noiseprobe.finetune(**settings, data=root / "training", out=root / "recorded", steps=60, learning_rate=2e-4)
        export_denoiser(root / "recorded", root / "clean")

    root = get_shared_directory("unrecorded", train_targets)
    return SimpleNamespace(**{path.name: path for path in root.iterdir()})


@pytest.fixture(scope="module")
def write_lora(get_shared_directory, ddpm):
    """Return a function that writes a trained LoRA without its alpha, so that its true scale is `scale`."""

    def train_lora(root):
        torch.manual_seed(0)
        pipeline = DDPMPipeline.from_pretrained(ddpm.base)
        unet = get_peft_model(pipeline.unet, LoraConfig(r=16, lora_alpha=16, target_modules=["conv1", "conv2"]))
        tiny.pretrain_unet(
            unet,
            pipeline.scheduler,
            tiny.convert_to_tensor(tiny.generate_images(24, seed=1)).repeat(22, 1, 1, 1),
            steps=200,
        )
        save_file(get_adapter_weights(unet, "unet"), root / "lora.safetensors")

    root = get_shared_directory("convolutional-lora", train_lora)

    def write_scaled_lora(path, scale):
        tensors = load_file(root / "lora.safetensors")
        save_file({key: value / scale if "lora_B" in key else value for key, value in tensors.items()}, path)
        return path

    return write_scaled_lora


@pytest.mark.parametrize("max_values", [4096, 400])
def test_optimal_step_minimizes_loss_along_model_difference(ddpm, monkeypatch, max_values):
    monkeypatch.setattr(optimal_step, "MAX_SAMPLED_VALUES", max_values)
    batch = Batch(Shard(list("abcdefgh"), [""] * 8, tiny.generate_images(8, seed=5)), None, 0)
    with open_model_cache() as model_cache, torch.inference_mode():
        models = [
            model_cache.get_or_load(model_cache.resolver.resolve_model(str(path)), DeviceConfig.select("cpu", "fp32"))
            for path in (ddpm.base, ddpm.target)
        ]
        terms = StepTerms.from_outputs(
            *(list(ResidualQuery((300,))(model, batch).numpy()) for model in models), np.arange(8)
        )
        noise, alpha = batch.draw_noise((3, 16, 16), "residual 300"), models[0].schedule.alphas[300].float()
        latents = alpha.sqrt() * tiny.convert_to_tensor(batch.images.pixels) + (1 - alpha).sqrt() * noise
        base, target = (
            remove_linear_component(UNet2DModel.from_pretrained(path / "unet")(latents, 300).sample - noise, latents)
            for path in (ddpm.base, ddpm.target)
        )
    steps = np.linspace(-1, 2, 601)
    expected = steps[np.argmin([float(torch.lerp(base, target, float(step)).square().sum()) for step in steps])]
    assert terms.step == pytest.approx(expected, abs=0.005 if max_values > 768 else 0.04)


def test_remove_linear_component_equals_least_squares():
    residual, latents = torch.randn(2, 1, 1, 6, 6, generator=torch.Generator().manual_seed(0))
    local_mean = torch.nn.functional.avg_pool2d(latents, 3, 1, 1, count_include_pad=False)
    features = np.stack([np.ones(36), latents.flatten(), local_mean.flatten()], axis=1)
    expected = residual.flatten().numpy() - features @ np.linalg.lstsq(features, residual.flatten().numpy())[0]
    np.testing.assert_allclose(remove_linear_component(residual, latents).flatten(), expected, atol=1e-5)


def test_detectability_separates_asymmetric_from_symmetric_datasets():
    symmetric_images = tiny.generate_images(200, seed=3)
    asymmetric_images = symmetric_images.copy()
    asymmetric_images[:, :, :4] //= 2

    def measure_mirror_detectability(images):
        copies = [transform_pixels(image, "mirrored") for image in images]
        assert np.array_equal(copies, images[:, :, ::-1])
        descriptors = ([compute_layout_descriptor(image) for image in group] for group in (images, copies))
        return measure_detectability(*descriptors, np.arange(len(images)))

    assert measure_mirror_detectability(symmetric_images) < 0.7
    assert measure_mirror_detectability(asymmetric_images) > 0.95


@pytest.mark.parametrize("size", [20, 300])
def test_view_search_rarely_fails_model_without_leakage(size):
    assert simulate_fail_rates(size, auc=0.5, correlation=0, trial_count=200)[1] <= 0.01


def test_clean_target_passes_within_call_budget_and_reports_assumptions(audit, ddpm, unrecorded_targets, tmp_path):
    sets = {
        "target": unrecorded_targets.clean,
        "members": unrecorded_targets.members,
        "holdout": unrecorded_targets.holdout,
    }
    call_counts = []
    hook = torch.nn.modules.module.register_module_forward_hook(
        lambda module, inputs, _: call_counts.append(len(inputs[0])) if isinstance(module, UNet2DModel) else None
    )
    with hook:
        result = audit(ddpm, **sets, **LOSS_RATIO_ONLY, store=tmp_path / "store", policy={"max_tpr": 0.2})
        first_count = sum(call_counts)
        audit(ddpm, **sets, **LOSS_RATIO_ONLY, store=tmp_path / "store", policy={"max_tpr": 0.2})
    assert result.verdict == "pass", result.reasons
    assert sum(call_counts) == first_count  # The repeated audit ran no model.

    added_calls = result.provenance["calibration"]["denoiser_calls"]
    # Minus loss-ratio, the sanity controls, reference-loss on three models, one epoch of the references, and 20 steps
    # for each sample: one call for `base` and for `prompt`, and two for `guided`. Minus both models' holdout losses.
    assert added_calls == first_count - 600 * 16 - 2 * 8 * 41 - 600 * 3 * 24 - 600 - 600 * 20 * 4 - 2 * 300 * 10
    assert added_calls <= 600 * 23
    assert noiseprobe.inspect(base=ddpm.base, **sets).calibration_calls == pytest.approx(added_calls, rel=0.25)
    report = (tmp_path / "out" / "report.html").read_text()
    assert "No record confirms" in report
    assert "16 px, Lanczos resampling, center crop" in report


def test_members_control_fails_when_members_are_from_another_run(audit, ddpm, unrecorded_targets, tmp_path):
    correct_result = audit(ddpm, target=unrecorded_targets.leaking, **LOSS_RATIO_ONLY)
    assert correct_result.verdict == "fail"
    assert all(get_control(correct_result, name).held for name in ("view", "members-trained", "holdout-unseen"))

    members = tiny.write_dataset(tmp_path / "other", tiny.generate_images(24, seed=41))
    result = audit(ddpm, target=unrecorded_targets.leaking, members=members, **LOSS_RATIO_ONLY)
    assert get_control(result, "members-trained").held is False
    assert result.provenance["settings"]["resolution"] == 16


def test_members_control_fails_when_base_and_target_are_swapped(audit, ddpm, unrecorded_targets):
    result = audit(ddpm, base=ddpm.target, target=ddpm.base, **LOSS_RATIO_ONLY)
    assert get_control(result, "members-trained").held is False


def test_members_control_fails_when_lora_scale_is_wrong_despite_verified_record(audit, ddpm, tmp_path):
    training_settings = {"lora_rank": 8, "steps": 60, "learning_rate": 3e-3}
    model = noiseprobe.finetune(base=ddpm.base, data=ddpm.members, out=tmp_path / "model", **training_settings)
    result = audit(ddpm, target=model / "pytorch_lora_weights.safetensors", lora_scale=16, **LOSS_RATIO_ONLY)
    assert [get_control(result, name).held for name in ("training-record", "members-trained")] == [True, False]


def test_holdout_control_fails_when_holdout_was_trained_on(audit, ddpm, unrecorded_targets, tmp_path):
    images = tiny.generate_images(24, seed=1)
    sets = {
        name: tiny.write_dataset(tmp_path / name, images[offset::2])
        for offset, name in enumerate(("members", "holdout"))
    }
    result = audit(ddpm, target=unrecorded_targets.leaking, **sets, **LOSS_RATIO_ONLY)
    assert (get_control(result, "members-trained").held, get_control(result, "holdout-unseen").held) == (True, False)


def test_calibration_finds_unrecorded_resolution(audit, read_scores, ddpm, unrecorded_targets):
    correct_result = audit(ddpm, target=unrecorded_targets.recorded_8px, **LOSS_RATIO_ONLY)
    expected = read_scores("loss-ratio")
    result = audit(ddpm, target=unrecorded_targets.leaking_8px, **LOSS_RATIO_ONLY)
    assert (result.verdict, result.provenance["settings"]["resolution"]) == (correct_result.verdict, 8) == ("fail", 8)
    assert read_scores("loss-ratio") == pytest.approx(expected, abs=1e-4)


def test_view_control_fails_when_applied_resolution_flag_is_wrong(audit, ddpm, unrecorded_targets):
    result = audit(ddpm, target=unrecorded_targets.leaking_8px, resolution=16, **LOSS_RATIO_ONLY)
    assert result.provenance["settings"]["resolution"] == 16
    assert get_control(result, "view").held is False
    assert "--resolution 16: it behaves as if trained at 8 px" in get_control(result, "view").detail


@pytest.mark.parametrize(("setting", "expected"), [("exif_rotation", False), ("crop", "start"), ("crop", "end")])
def test_calibration_finds_unrecorded_preprocessing(
    audit, read_scores, ddpm, unrecorded_targets, tmp_path, setting, expected
):
    audit(ddpm, **LOSS_RATIO_ONLY)
    expected_scores, sets = read_scores("loss-ratio"), {}
    for seed, name in enumerate(("members", "holdout"), start=1):
        sets[name] = tmp_path / name
        sets[name].mkdir()
        for index, (pixels, filler) in enumerate(
            zip(tiny.generate_images(24, seed), tiny.generate_images(24, 50 + seed), strict=True)
        ):
            exif = Image.Exif()
            if setting == "crop":
                pixels = np.hstack([pixels, filler] if expected == "start" else [filler, pixels])
            else:
                exif[EXIF_ORIENTATION] = 6
            Image.fromarray(pixels).save(sets[name] / f"{index:03}.png", exif=exif)
    result = audit(ddpm, target=unrecorded_targets.leaking, **sets, **LOSS_RATIO_ONLY)
    assert result.provenance["settings"][setting] == expected
    assert read_scores("loss-ratio") == pytest.approx(expected_scores, abs=1e-4)


@pytest.mark.parametrize("scale", [0.25, 8])
def test_calibration_estimates_scale_when_lora_alpha_is_missing(audit, read_scores, ddpm, write_lora, tmp_path, scale):
    audit(ddpm, target=write_lora(tmp_path / "plain.safetensors", 1), **LOSS_RATIO_ONLY)
    expected = read_scores("loss-ratio")
    result = audit(ddpm, target=write_lora(tmp_path / "scaled.safetensors", scale), **LOSS_RATIO_ONLY)
    lora_provenance = result.provenance["target"]["lora"]
    assert (lora_provenance["scales"], lora_provenance["scale_from"]) == ([scale], "estimated")
    assert read_scores("loss-ratio") == pytest.approx(expected, abs=1e-4)


def test_members_control_fails_when_members_are_wrong_and_lora_alpha_is_missing(audit, ddpm, write_lora, tmp_path):
    members = tiny.write_dataset(tmp_path / "other", tiny.generate_images(100, seed=41))
    result = audit(ddpm, target=write_lora(tmp_path / "lora.safetensors", 1), members=members, **LOSS_RATIO_ONLY)
    assert get_control(result, "members-trained").held is False


@pytest.mark.parametrize(("lora_scale", "expected"), [(1, False), (4, True), (16, False)])
def test_view_control_fails_when_lora_scale_flag_is_wrong(audit, ddpm, write_lora, tmp_path, lora_scale, expected):
    result = audit(ddpm, target=write_lora(tmp_path / "lora.safetensors", 4), lora_scale=lora_scale, **LOSS_RATIO_ONLY)
    assert get_control(result, "view").held is expected
    assert result.provenance["target"]["lora"]["scales"] == [lora_scale]


@pytest.mark.parametrize("is_target_deferred", [False, True])
def test_pipeline_workers_use_calibrated_view(ddpm, unrecorded_targets, tmp_path, monkeypatch, is_target_deferred):
    monkeypatch.setenv("NOISEPROBE_STORE", str(tmp_path / "store"))
    target, settings = str(unrecorded_targets.leaking_8px), "{shard_images: 16, plus_steps: 10, device: cpu}"
    sets = {name: str(getattr(ddpm, name)) for name in ("base", "members", "holdout")}
    job_ref = prepare_job(
        f"run-{is_target_deferred}", 2, settings, target="later" if is_target_deferred else target, **sets
    )
    for worker in list_worker_ids(job_ref):
        workers.run_inversion_worker(job_ref, worker)
    job_ref = add_job_target(job_ref, target, "late", "auto") if is_target_deferred else job_ref
    for worker in list_worker_ids(job_ref):
        workers.run_generation_worker(job_ref, worker)
    published_result = publish_job(workers.evaluate_job(workers.score_job(job_ref)))
    assert len(JobHandle.load(job_ref).job.worker_shards) == 2
    assert published_result.verdict == "fail"
    assert "8 px, Lanczos resampling" in published_result.html
    assert published_result.metrics["optimal_step/member"] > published_result.metrics["optimal_step/holdout"]
