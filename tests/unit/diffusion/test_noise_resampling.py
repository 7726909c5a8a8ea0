"""Resampling of noise to another latent shape."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from noiseprobe.diffusion.regridding import resample_noise


@pytest.mark.parametrize("shape", [(4, 32, 32), (16, 8, 8)])
def test_resample_noise_returns_white_noise_with_same_low_frequencies(shape):
    torch.manual_seed(0)
    noise = torch.randn(200, 4, 16, 16)
    resampled_noise = resample_noise(noise, torch.randn(200, *shape))
    assert resampled_noise.std() == pytest.approx(1, abs=0.01)
    assert abs((resampled_noise[..., 1:] * resampled_noise[..., :-1]).mean()) < 0.01
    block_means = [functional.adaptive_avg_pool2d(tensor[:, :4], 2).flatten() for tensor in (noise, resampled_noise)]
    assert np.corrcoef(*block_means)[0, 1] > 0.9
