"""Resampling of noise for a model with another latent size or channel count."""

import torch
from scipy import fft
from torch import Tensor


def resample_noise(noise: Tensor, fill_noise: Tensor) -> Tensor:
    """Return `fill_noise` with the channels and spatial frequencies that both tensors have replaced from `noise`.

    Inverted noise retains the image's signal in its low frequencies. Interpolation would preserve those too, but its
    result is not the white noise that denoisers are trained on. An orthonormal DCT keeps the noise white.
    """
    source_spectrum, output_spectrum = (
        fft.dctn(values.numpy(), axes=(2, 3), norm="ortho") for values in (noise, fill_noise)
    )
    common_region = tuple(slice(min(sizes)) for sizes in zip(source_spectrum.shape, output_spectrum.shape, strict=True))
    output_spectrum[common_region] = source_spectrum[common_region]
    return torch.tensor(fft.idctn(output_spectrum, axes=(2, 3), norm="ortho"))
