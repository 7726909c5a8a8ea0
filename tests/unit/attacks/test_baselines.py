"""The scores of `secmi`, `pia` and `clid`, compared with their formulas on stock diffusers."""

import numpy as np
import pytest

from tests.support.attack_references import ReferenceModel


@pytest.mark.parametrize("family", ["sd1", "sd2", "ddpm"])
def test_secmi_and_pia_match_formulas(request, audit, read_scores, three_image_sets, family):
    models = request.getfixturevalue(family)
    result = audit(models, **three_image_sets, attack=["secmi", "pia"])
    reference = ReferenceModel(models.target)
    latents = reference.clean_latents
    for t in range(0, 100, 10):
        latents = reference.take_ddim_step(latents, t, t + 10)
    error = (
        (reference.take_ddim_step(reference.take_ddim_step(latents, 100, 110), 110, 100) - latents)
        .square()
        .sum((1, 2, 3))
    )
    assert read_scores("secmi") == pytest.approx(-error.numpy(), rel=1e-2)

    t, initial_noise = 200 if family == "ddpm" else 500, reference.predict_noise(reference.clean_latents, 0)
    norm = (initial_noise - reference.predict_noise(reference.add_noise(initial_noise, t), t)).pow(4).sum(
        (1, 2, 3)
    ) ** 0.25
    assert read_scores("pia") == pytest.approx(-norm.numpy(), rel=1e-3)
    assert {attack.exposure for attack in result.attacks.values()} == {"weights"}


@pytest.mark.parametrize("family", ["sd1", "sd2"])
def test_clid_equals_caption_gap_when_no_shadow_model(request, audit, read_scores, three_image_sets, family):
    models = request.getfixturevalue(family)
    audit(models, **three_image_sets, attack="clid")
    gap, _ = ReferenceModel(models.target).compute_clid_terms()
    assert read_scores("clid") == pytest.approx(gap, abs=1e-6)
    assert np.ptp(gap) > 1e-4
