"""Conversions between prediction types."""

import pytest
import torch

from noiseprobe.diffusion.denoising import NoisedLatents


@pytest.mark.parametrize("prediction_type", ["epsilon", "v_prediction", "flow"])
def test_decompose_prediction_recovers_image_and_noise_from_training_target(prediction_type):
    signal_scale, noise_scale = torch.tensor([0.3, 0.7] if prediction_type == "flow" else [0.6, 0.8])
    expected = NoisedLatents(*torch.randn(2, 5, generator=torch.manual_seed(0)), signal_scale, noise_scale)
    actual = NoisedLatents(None, None, signal_scale, noise_scale).decompose_prediction(
        expected.latents, expected.get_target(prediction_type), prediction_type
    )
    torch.testing.assert_close((actual.clean, actual.noise), (expected.clean, expected.noise))
