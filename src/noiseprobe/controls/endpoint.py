"""Sanity controls for an endpoint target, which returns only images."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from noiseprobe.diffusion.settings import SamplingConfig
from noiseprobe.measurements.measurement import Batch
from noiseprobe.models.interfaces import ImageGenerator
from noiseprobe.schemas.result import Control
from noiseprobe.store.codecs import Array

PERTURBATION_SCALE = 0.02  # relative to the standard deviation of the noise
# The noise distance is the RMS distance between images that are generated from independent noise.
MIN_NOISE_DISTANCE = 1  # of 255
MAX_PERTURBED_DISTANCE_RATIO = 0.5  # of the distance that the perturbation causes to the noise distance
MAX_IDENTICAL_DISTANCE_RATIO = 0.05  # of the distance between target and base to the noise distance
MIN_CORRELATION_GAIN = 0.1  # in the correlation with the base's image, from using the same noise


@dataclass(frozen=True)
class NoiseSensitivityQuery:
    """Three generated images: from a reference noise, from a slight perturbation of it, and from independent noise.

    Identical noise would prove nothing: a server that caches responses, or derives its seed from the request, also
    repeats its image.
    """

    sampling: SamplingConfig
    cache_name: ClassVar[str] = "Trials"
    title: ClassVar[str] = "checking noise sensitivity"
    generated_image_count: ClassVar[int] = 3

    def count_denoiser_calls(self, *, uses_cfg: bool) -> int:
        return self.generated_image_count * self.sampling.count_denoiser_calls(uses_cfg=uses_cfg)

    def __call__(self, model: ImageGenerator, batch: Batch) -> Tensor:
        shape = model.get_noise_shape(batch.images.size)
        reference_noise, perturbation, independent_noise = (
            batch.draw_noise(shape, f"trial {index}") for index in range(3)
        )
        perturbed_noise = math.sqrt(1 - PERTURBATION_SCALE**2) * reference_noise + PERTURBATION_SCALE * perturbation
        noises = reference_noise, perturbed_noise, independent_noise
        return torch.stack([model.generate(noise, batch.images.captions, self.sampling) for noise in noises], dim=1)


def check_endpoint_outputs(target_outputs: Array, base_outputs: Array | None) -> list[Control]:
    """Check that the endpoint uses the submitted noise, and that it differs from the base.

    Both arguments are outputs of `NoiseSensitivityQuery`. Without `base_outputs`, only the first control runs.
    """
    reference_images, perturbed_images, independent_images = (target_outputs[:, index] for index in range(3))
    base_images = None if base_outputs is None else base_outputs[:, 0]
    noise_distance = _compute_median_distance(reference_images, independent_images)
    if noise_distance < MIN_NOISE_DISTANCE:
        failure = "It returns the same image for any noise, so it ignores the submitted noise."
    elif _compute_median_distance(reference_images, perturbed_images) > MAX_PERTURBED_DISTANCE_RATIO * noise_distance:
        failure = (
            "It returns unrelated images for nearly the same noise, so it ignores the submitted noise or adds its own."
        )
    elif base_images is not None and (
        _compute_mean_correlation(reference_images, base_images)
        - _compute_mean_correlation(independent_images, base_images)
        < MIN_CORRELATION_GAIN
    ):
        failure = (
            "Its images do not correlate with the base's for the same noise. Check that it reads the noise in the "
            "documented layout and scale, and that --base is its base model."
        )
    else:
        failure = None
    detail = (
        f"The endpoint cannot be probed. {failure} If it takes only prompts, use --exposure prompt."
        if failure
        else "The endpoint's images depend on the submitted noise."
    )
    controls = [Control(name="target-uses-noise", kind="sanity", held=not failure, detail=detail)]
    if base_images is not None:
        base_distance = _compute_median_distance(reference_images, base_images)
        is_identical = base_distance <= MAX_IDENTICAL_DISTANCE_RATIO * noise_distance
        detail = (
            "The target is the same as the base: the endpoint returns the base's images. Check that it has loaded "
            "the fine-tuned model."
            if is_identical
            else "The endpoint's images differ from the base's."
        )
        controls.append(Control(name="target-differs", kind="sanity", held=not is_identical, detail=detail))
    return controls


def _compute_median_distance(images: Array, other_images: Array) -> float:
    """Return the median RMS distance of the image pairs."""
    pairs = zip(images, other_images, strict=True)
    return float(np.median([np.sqrt(np.mean((image.astype(float) - other) ** 2)) for image, other in pairs]))


def _compute_mean_correlation(images: Array, other_images: Array) -> float:
    """Return the mean correlation of the image pairs, without their mean colors, which fine-tuning shifts."""
    x, y = (torch.tensor(stack - stack.mean(axis=(1, 2), keepdims=True)).flatten(1) for stack in (images, other_images))
    return float(torch.cosine_similarity(x, y).mean())
