"""The scores of `probe`, `naive` and `loss-ratio`, compared with stock diffusers."""

import json
from itertools import product

import numpy as np
import pytest
import torch
from diffusers import DDPMScheduler
from scipy.spatial import distance

from tests.support import stock, tiny
from tests.support.attack_references import CAPTIONS, IMAGES, draw_audit_noise

PAPER_STEPS = {"inversion_steps": 100, "sampling_steps": 50}


@pytest.mark.parametrize("scheduler", ["own", "pndm", "ddim", "dpmsolver", "euler"])
@pytest.mark.parametrize("family", ["sd1", "sd2", "ddpm"])
def test_probe_matches_stock_pipeline(request, audit, read_scores, three_image_sets, family, scheduler):
    models = request.getfixturevalue(family)
    # None leaves the steps at their defaults, which must be the paper's.
    audit(models, **three_image_sets, attack="probe", scheduler=scheduler, inversion_steps=None, sampling_steps=None)
    expected = stock.compute_probe_scores(
        stock.load_pipeline(models.base), stock.load_pipeline(models.target, scheduler), IMAGES, CAPTIONS
    )
    assert read_scores("probe") == pytest.approx(expected, abs=1e-4)
    assert np.ptp(expected) > 1e-3


def test_provenance_records_paper_timesteps(audit, sd1, three_image_sets):
    provenance = audit(sd1, **three_image_sets, attack="probe", **PAPER_STEPS).provenance
    assert (provenance["base"]["inversion_ends_at"], provenance["target"]["sampling_starts_at"]) == (991, 981)
    assert provenance["target"]["scheduler"] == "PNDMScheduler"
    assert provenance["base"]["terminal_snr"] == pytest.approx(4.68e-3, rel=1e-2)  # the paper's Table 2


def test_probe_uses_target_components(audit, read_scores, sd1, sd2, three_image_sets):
    """The target's text encoder, VAE and prediction type all differ from the base's."""
    audit(sd1, **three_image_sets, target=sd2.target, attack="probe", guidance=2)
    expected = stock.compute_probe_scores(
        stock.load_pipeline(sd1.base), stock.load_pipeline(sd2.target), IMAGES, CAPTIONS, 20, 20, guidance=2
    )
    assert read_scores("probe") == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("class_name", ["HeunDiscreteScheduler", "UniPCMultistepScheduler", "LMSDiscreteScheduler"])
def test_probe_uses_target_scheduler(audit, read_scores, sd1, three_image_sets, tmp_path, class_name):
    pipeline = stock.load_pipeline(sd1.target)
    pipeline.scheduler = getattr(stock.diffusers, class_name).from_config(pipeline.scheduler.config)
    pipeline.save_pretrained(tmp_path / "target")
    audit(sd1, **three_image_sets, target=tmp_path / "target", attack="probe")
    expected = stock.compute_probe_scores(
        stock.load_pipeline(sd1.base), stock.load_pipeline(tmp_path / "target"), IMAGES, CAPTIONS, 20, 20
    )
    assert read_scores("probe") == pytest.approx(expected, abs=1e-4)


def test_audit_replaces_stochastic_scheduler_with_ddim(audit, sd1, three_image_sets, tmp_path):
    target = tiny.copy_modified_model(sd1.target, tmp_path / "target", _class_name="EulerAncestralDiscreteScheduler")
    assert audit(sd1, **three_image_sets, target=target).provenance["target"]["scheduler"] == "DDIMScheduler"


def test_probe_matches_stock_pipeline_when_scheduler_config_is_outdated(
    audit, read_scores, sd1, three_image_sets, tmp_path
):
    outdated_config = {"_class_name": "DDIMScheduler", "steps_offset": 0, "clip_sample": True}
    target = tiny.copy_modified_model(sd1.target, tmp_path / "target", **outdated_config)
    model_index = json.loads((target / "model_index.json").read_text()) | {"scheduler": ["diffusers", "DDIMScheduler"]}
    (target / "model_index.json").write_text(json.dumps(model_index))
    audit(sd1, **three_image_sets, target=target, attack="probe")
    with pytest.warns(FutureWarning):
        expected = stock.compute_probe_scores(
            stock.load_pipeline(sd1.base), stock.load_pipeline(target), IMAGES, CAPTIONS, 20, 20
        )
    assert read_scores("probe") == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "compute_expected"),
    [("l1", lambda a, b: -distance.cityblock(a, b) / len(a)), ("cosine", lambda a, b: 1 - distance.cosine(a, b))],
    ids=["l1", "cosine"],
)
def test_probe_uses_requested_distance(audit, read_scores, sd1, three_image_sets, name, compute_expected):
    audit(sd1, **three_image_sets, attack="probe", distance=name)
    generated_images = stock.generate_from_noise(
        stock.load_pipeline(sd1.target),
        stock.invert_images(stock.load_pipeline(sd1.base), IMAGES, CAPTIONS, 20),
        CAPTIONS,
        20,
        3.5,
    )
    expected = [
        compute_expected(np.ravel(image) / 255, original.ravel() / 255)
        for image, original in zip(generated_images, IMAGES, strict=True)
    ]
    assert read_scores("probe") == pytest.approx(expected, abs=1e-4)


def test_naive_starts_from_random_noise(audit, read_scores, sd1, three_image_sets):
    audit(sd1, **three_image_sets, attack="naive", seed=5)
    generated_images = stock.generate_from_noise(
        stock.load_pipeline(sd1.target), draw_audit_noise(CAPTIONS, (4, 8, 8), "start", seed=5), CAPTIONS, 20, 3.5
    )
    expected = [
        -np.sqrt(np.mean((np.asarray(image) / 255 - original / 255) ** 2))
        for image, original in zip(generated_images, IMAGES, strict=True)
    ]
    assert read_scores("naive") == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("family", ["sd1", "sd2", "ddpm"])
@torch.no_grad()
def test_loss_ratio_matches_formula(request, audit, read_scores, three_image_sets, family):
    with torch.enable_grad():
        models = request.getfixturevalue(family)
    audit(models, **three_image_sets, attack="loss-ratio")
    captions = [""] * 3 if family == "ddpm" else CAPTIONS

    def compute_losses(pipeline):
        clean_latents, conditioning = stock.encode_inputs(pipeline, IMAGES, captions)
        scheduler = DDPMScheduler.from_config(pipeline.scheduler.config)
        for (index, t), noise_scale in product(enumerate(torch.tensor([100, 200, 300, 400])), (1, 0)):
            noise = noise_scale * draw_audit_noise(captions, clean_latents.shape[1:], f"loss {index}")
            training_target = scheduler.get_velocity(clean_latents, noise, t[None]) if family == "sd2" else noise
            yield (
                (pipeline.unet(scheduler.add_noise(clean_latents, noise, t), t, *conditioning).sample - training_target)
                .square()
                .mean((1, 2, 3))
            )

    target_losses, base_losses = (compute_losses(stock.load_pipeline(model)) for model in (models.target, models.base))
    ratios = [target_loss / base_loss for target_loss, base_loss in zip(target_losses, base_losses, strict=True)]
    assert read_scores("loss-ratio") == pytest.approx(-torch.stack(ratios).log().mean(0).numpy(), abs=1e-4)


def test_scores_are_independent_of_batch_size_shard_size_and_file_order(audit, read_scores, sd1, tmp_path):
    attacks = ["probe", "naive", "loss-ratio", "pia", "clid"]
    settings = {"preset": "thorough", "inversion_steps": 6, "sampling_steps": 6}
    first_result = audit(sd1, **settings, store=tmp_path / "one")
    expected = {name: read_scores(name) for name in attacks}
    expected_probe_plus = read_scores("probe-plus")

    file_names = [f"{index:03}.png" for index in reversed(range(16))]
    renamed_sets = {
        name: tiny.write_dataset(
            tmp_path / name, tiny.generate_images(16, seed), tiny.generate_captions(16, seed), file_names
        )
        for seed, name in ((1, "members"), (2, "holdout"))
    }
    second_result = audit(sd1, **renamed_sets, **settings, store=tmp_path / "two", batch_size=3, shard_images=7)
    for name in attacks:
        assert read_scores(name)[15::-1] + read_scores(name)[:15:-1] == pytest.approx(expected[name], abs=1e-4)
    # The tolerance is wider, because rounding to 8 bits can change a pixel.
    assert read_scores("probe-plus")[15::-1] == pytest.approx(expected_probe_plus[:16], abs=5e-3)
    for fingerprint in ("data_fingerprint", "settings_fingerprint"):
        assert first_result.provenance[fingerprint] == second_result.provenance[fingerprint]
    first_aucs, second_aucs = (
        [control.auc for control in result.controls if "free" in control.name]
        for result in (first_result, second_result)
    )
    assert first_aucs == second_aucs
