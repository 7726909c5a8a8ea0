"""The score, the cost and the steering of `probe-plus`."""

import numpy as np
import pytest
import torch
from scipy import ndimage

import noiseprobe
from noiseprobe.attacks.probe_plus import compute_restoration_score
from noiseprobe.attacks.steering import find_shortest_sampling
from noiseprobe.diffusion.schedules import NoiseSchedule
from tests.support import stock, tiny
from tests.support.attack_references import CAPTIONS, ReferenceModel, draw_audit_noise
from tests.support.controls import get_control, get_failed_controls


def compute_expected_score(target, base, ideal):
    def compute_cosine(a, b):
        return (a * b).sum() / np.linalg.norm(a) / np.linalg.norm(b)

    def apply_high_pass(image):
        box_sums = [
            ndimage.uniform_filter(values, (3, 3, 1), mode="constant") for values in (image, np.ones_like(image))
        ]
        return image - box_sums[0] / box_sums[1]

    differences = [np.asarray(image, float) - np.asarray(base, float) for image in (target, ideal)]
    downsampled_differences = [image.reshape(8, 2, 8, 2, 3).mean((1, 3)) for image in differences]
    return (
        compute_cosine(*differences) / 2
        + (
            compute_cosine(*map(apply_high_pass, differences))
            + compute_cosine(*map(apply_high_pass, downsampled_differences))
        )
        / 4
    )


@torch.no_grad()
def test_probe_plus_matches_formula(audit, read_scores, sd1, three_image_sets):
    audit(sd1, **three_image_sets, attack="probe-plus", reference_models=0)
    reference, expected = ReferenceModel(sd1.base), 0
    base, target, memorizing = (stock.load_pipeline(model, "ddim") for model in (sd1.base, sd1.target, sd1.base))

    def move_towards_exact_noise(unet, inputs, output):
        latents, alpha = inputs[0], reference.alphas[inputs[1]]
        exact_noise = (latents - alpha.sqrt() * reference.clean_latents) / (1 - alpha).sqrt()
        return (0.75 * output[0] + 0.25 * exact_noise,)

    memorizing.unet.register_forward_hook(move_towards_exact_noise)
    for sign in (0, 1, -1):
        latents = reference.add_noise(sign * draw_audit_noise(CAPTIONS, (4, 8, 8), "steer"), 501)
        images = (
            stock.generate_from_noise(pipeline, latents, CAPTIONS, 2, 1) for pipeline in (target, base, memorizing)
        )
        expected += np.array([compute_expected_score(*triple) for triple in zip(*images, strict=True)]) / 3
    assert read_scores("probe-plus") == pytest.approx(expected, abs=2e-3)
    assert np.ptp(expected) > 0.02


@pytest.mark.parametrize(
    "settings", [{}, {"scheduler": "pndm", "plus_steps": 4}, {"scheduler": "pndm", "plus_steps": 10}]
)
def test_probe_plus_is_not_reversed_when_model_has_multistep_sampler(audit, sd1, settings):
    assert audit(sd1, attack="probe-plus", reference_models=0, **settings).attacks["probe-plus"].auc > 0.75


@pytest.mark.parametrize(
    ("config", "expected_steps"),
    [
        ({"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear"}, 2),  # t = 500, alpha 0.28
        ({"beta_schedule": "linear"}, 3),  # alpha is 0.08 at t = 500, and 0.32 at t = 333
    ],
)
def test_step_count_follows_noise_schedule(config, expected_steps):
    schedule = NoiseSchedule(config | {"_class_name": "DDIMScheduler"}, is_latent=True, force_steps_offset=False)
    assert find_shortest_sampling(schedule, "ddim", (4, 8, 8)).steps == expected_steps


@pytest.mark.parametrize("size", [(5, 7), (512, 384)])
def test_restoration_score_is_one_when_target_equals_ideal(size):
    base, ideal = np.random.default_rng(0).integers(0, 256, (2, *size, 3), dtype=np.uint8)
    assert compute_restoration_score(
        np.stack([ideal, base]), np.stack([base] * 2), np.stack([ideal] * 2)
    ) == pytest.approx([1, 0], abs=1e-3)


def test_default_attacks_stay_within_call_budget(sd1):
    def count_calls(attack, **settings):
        return sum(noiseprobe.inspect(**vars(sd1), attack=attack, **settings).denoiser_calls.values())

    for attack, budget in (("probe-plus", 40), ("loss-ratio", 16)):
        assert 0 < (count_calls(attack, candidates=sd1.holdout) - count_calls(attack)) / 16 <= budget


def test_probe_plus_uses_more_steps_when_target_timesteps_differ(audit, sd1, tmp_path):
    target = tiny.copy_modified_model(
        sd1.target, tmp_path / "target", _class_name="EulerDiscreteScheduler", timestep_spacing="trailing"
    )
    same_grid_result, other_grid_result = (
        audit(sd1, target=model, attack="probe-plus") for model in (sd1.target, target)
    )
    assert [result.provenance["settings"]["plus_steps"] for result in (same_grid_result, other_grid_result)] == [
        None,
        20,
    ]
    assert (get_failed_controls(other_grid_result), other_grid_result.attacks["probe-plus"].auc > 0.7) == ({}, True)


@pytest.mark.parametrize("name", ["sdxl", "sd3", "flux"])
def test_probe_plus_steers_each_family(audit, get_family_base, sd1, three_image_sets, name):
    short_round_trip = {"inversion_steps": 2, "sampling_steps": 2}
    result = audit(
        sd1,
        **three_image_sets,
        **short_round_trip,
        base=get_family_base(name),
        target=get_family_base(name),
        reference_models=0,
        attack="probe-plus",
    )
    assert get_control(result, "probe-plus-steers").held
