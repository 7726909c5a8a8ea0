"""Sanity controls on the models. They are needed because a broken model scores at chance, like a private one."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from noiseprobe.attacks.registry import ATTACK_CLASSES
from noiseprobe.config.spec import InspectionSpec
from noiseprobe.config.types import ROLES, Role
from noiseprobe.controls.endpoint import NoiseSensitivityQuery, check_endpoint_outputs
from noiseprobe.diffusion.settings import InversionConfig, SamplingConfig
from noiseprobe.measurements.measurement import Batch, Measurement
from noiseprobe.measurements.queries import add_noise_and_predict
from noiseprobe.metrics.distances import extract_detail
from noiseprobe.models.interfaces import Denoiser
from noiseprobe.schemas.result import Control
from noiseprobe.store.codecs import Array

# The prediction type that each type can be mistaken for.
OTHER_PREDICTION_TYPE = {"epsilon": "v_prediction", "v_prediction": "epsilon", "flow": "flow"}
SANITY_IMAGE_COUNT = 8
WEIGHT_SAMPLE_SIZE = 256  # from each weight tensor
MAX_ROUND_TRIP_STEPS = 20  # in each direction, unless an attack has `uses_full_inversion`
MIN_ROUND_TRIP_AGREEMENT = 0.6  # between the detail of an image and that of its reconstruction
PREDICTION_SIGNAL_FRACTION = 0.05  # At this noise level, the targets of the two prediction types are unrelated.
MIN_PREDICTION_CORRELATION = 0.25  # between the denoiser's output and its training target
PREDICTION_TYPE_MARGIN = 0.1  # by which the other prediction type must correlate better than the declared one
MIN_STEERING_CORRELATION = 0.3  # between the detail of an image and that of the generation steered to it


@dataclass(frozen=True)
class WeightSampleQuery:
    """A sample of the loaded weights. Unlike file digests, it detects a target that is a re-saved base."""

    cache_name: ClassVar[str] = "Sketch"
    title: ClassVar[str] = "checking weights"
    generated_image_count: ClassVar[int] = 0

    def count_denoiser_calls(self, *, uses_cfg: bool) -> int:
        return 0

    def __call__(self, model: Denoiser, batch: Batch) -> Tensor:
        # The stride is odd, so that the sample does not stay in one column of a matrix.
        samples = [
            weight.flatten()[:: weight.numel() // WEIGHT_SAMPLE_SIZE | 1].float() for weight in model.list_weights()
        ]
        return torch.cat(samples)[None]


@dataclass(frozen=True)
class PredictionCorrelationQuery:
    """The correlation of the denoiser's output with the targets of the declared and the other prediction type."""

    cache_name: ClassVar[str] = "Fit"
    title: ClassVar[str] = "checking predictions"
    generated_image_count: ClassVar[int] = 0

    def count_denoiser_calls(self, *, uses_cfg: bool) -> int:
        return 1

    def __call__(self, model: Denoiser, batch: Batch) -> Tensor:
        clean_latents = model.encode(batch.images.pixels)
        timestep = int((model.schedule.alphas - PREDICTION_SIGNAL_FRACTION).abs().argmin())
        noise = batch.draw_noise(clean_latents.shape[1:], "fit")
        text_embeddings = model.embed(batch.images.captions)
        noised_latents, output = add_noise_and_predict(model, clean_latents, text_embeddings, noise, timestep)
        declared_type = model.schedule.prediction_type
        targets = map(noised_latents.get_target, (declared_type, OTHER_PREDICTION_TYPE[declared_type]))
        return torch.stack([_compute_correlation(output, target) for target in targets], dim=1)


@dataclass(frozen=True)
class RoundTripQuery:
    """The agreement of each image with the model's reconstruction of it from the model's own inversion."""

    inversion: InversionConfig
    sampling: SamplingConfig
    cache_name: ClassVar[str] = "RoundTrip"
    title: ClassVar[str] = "checking the round trip"
    generated_image_count: ClassVar[int] = 0

    def count_denoiser_calls(self, *, uses_cfg: bool) -> int:
        return self.inversion.steps + self.sampling.steps

    def __call__(self, model: Denoiser, batch: Batch) -> Tensor:
        pixels, captions = batch.images.pixels, batch.images.captions
        images = model.generate(model.invert(pixels, captions, self.inversion), captions, self.sampling)
        generated_detail = extract_detail(images).flatten(1)
        original_detail = extract_detail(torch.tensor(pixels, device=images.device) / 255).flatten(1)
        total_energy = (generated_detail.square() + original_detail.square()).sum(dim=1).clamp(min=1e-12)
        # Unlike a correlation, this also drops if the edges are in the right positions but have the wrong contrast.
        return 2 * (generated_detail * original_detail).sum(dim=1) / total_energy


def get_sanity_measurements(spec: InspectionSpec, attack_names: Collection[str]) -> dict[str, Measurement]:
    """Return the measurements that `check_model_sanity` needs in an audit with these attacks, by name."""
    inversion_steps, sampling_steps = spec.inversion_steps, spec.sampling_steps
    if not any(ATTACK_CLASSES[name].uses_full_inversion for name in attack_names):
        inversion_steps = min(inversion_steps, MAX_ROUND_TRIP_STEPS)
        sampling_steps = min(sampling_steps, MAX_ROUND_TRIP_STEPS)
    round_trip_query = RoundTripQuery(
        InversionConfig(inversion_steps, 1.0), SamplingConfig(sampling_steps, 1.0, spec.scheduler)
    )
    sensitivity_query = NoiseSensitivityQuery(SamplingConfig(spec.sampling_steps, spec.guidance, spec.scheduler))
    # With `inversion_model`, the role `base` is a substitute model, so comparing the target with it is meaningless.
    compared_roles = ROLES[1:] if spec.inversion_model else ROLES
    requests = {}
    for role in ROLES:
        if spec.is_remote and spec.exposure != "prompt" and role in compared_roles:
            requests[f"{role} noise sensitivity"] = Measurement(
                sensitivity_query, role, "random", image_limit=SANITY_IMAGE_COUNT
            )
        elif not spec.is_remote and compared_roles == ROLES:
            requests[f"{role} weights"] = Measurement(WeightSampleQuery(), role, image_limit=1)
        if role == "base" or not spec.is_remote:
            requests[f"{role} correlation"] = Measurement(
                PredictionCorrelationQuery(), role, "random", image_limit=SANITY_IMAGE_COUNT
            )
            requests[f"{role} round trip"] = Measurement(round_trip_query, role, image_limit=SANITY_IMAGE_COUNT)
    return requests


def check_model_sanity(outputs: Mapping[str, Array]) -> list[Control]:
    """Return the controls on the models, given the output of each request of `get_sanity_measurements`."""
    controls = []
    if "base weights" in outputs:
        controls.append(_check_weights_differ(outputs["base weights"], outputs["target weights"]))
    if "target noise sensitivity" in outputs:
        controls += check_endpoint_outputs(outputs["target noise sensitivity"], outputs.get("base noise sensitivity"))
    local_roles = [role for role in ROLES if f"{role} correlation" in outputs]
    controls += [_check_denoising(role, *np.median(outputs[f"{role} correlation"], axis=0)) for role in local_roles]
    controls += [_check_reconstruction(role, float(np.median(outputs[f"{role} round trip"]))) for role in local_roles]
    return controls


def check_steering(attack_name: str, correlation: float) -> Control:
    """Fail if the generated images of an attack correlate too little with the images that it steers to."""
    passed = correlation >= MIN_STEERING_CORRELATION
    detail = (
        f"The target's generated images match the images that {attack_name} steers them to "
        f"(correlation {correlation:.2f})."
        if passed
        else f"The generated images do not match the images that {attack_name} steers them to (correlation "
        f"{correlation:.2f}, below {MIN_STEERING_CORRELATION}). Set --plus-steps to 10, or to the target's "
        "step count if that is fixed."
    )
    return Control(name=f"{attack_name}-steers", kind="sanity", held=passed, detail=detail)


def _compute_correlation(output: Tensor, target: Tensor) -> Tensor:
    x, y = (rows.flatten(1) - rows.flatten(1).mean(dim=1, keepdim=True) for rows in (output, target))
    return torch.cosine_similarity(x, y)


def _check_weights_differ(base_weights: Array, target_weights: Array) -> Control:
    # The tolerance is that of saving in bfloat16, the least precise common format.
    is_identical = base_weights.shape == target_weights.shape and np.allclose(
        base_weights, target_weights, rtol=2**-7, atol=1e-7
    )
    detail = (
        "The target is the same as the base: their weights are identical, up to rounding. "
        "Set --target to the fine-tuned model or its LoRA."
        if is_identical
        else "The target's weights differ from the base's."
    )
    return Control(name="target-differs", kind="sanity", held=not is_identical, detail=detail)


def _check_denoising(role: Role, declared_correlation: float, other_correlation: float) -> Control:
    passed = False
    if not np.isfinite(declared_correlation):
        detail = f"The {role}'s denoiser returns NaN or infinite values."
    elif other_correlation > max(declared_correlation + PREDICTION_TYPE_MARGIN, MIN_PREDICTION_CORRELATION):
        detail = (
            f"The {role} behaves as if it had the other prediction type (correlation {other_correlation:.2f}, "
            f"against {declared_correlation:.2f} for the declared type). Correct `prediction_type` in its "
            "scheduler_config.json" + (", or set --prediction-type." if role == "target" else ".")
        )
    elif declared_correlation < MIN_PREDICTION_CORRELATION:
        detail = (
            f"The {role} does not denoise (correlation {declared_correlation:.2f}): its weights are "
            "untrained or damaged."
        )
    else:
        passed = True
        detail = f"The {role} denoises with its declared prediction type (correlation {declared_correlation:.2f})."
    return Control(name=f"{role}-denoises", kind="sanity", held=passed, detail=detail)


def _check_reconstruction(role: Role, agreement: float) -> Control:
    passed = agreement >= MIN_ROUND_TRIP_AGREEMENT
    if passed:
        detail = f"The {role} reconstructs images from its own inversions (agreement {agreement:.2f})."
    elif np.isfinite(agreement):
        detail = (
            f"The {role} does not reconstruct images from its own inversions (agreement {agreement:.2f}, below "
            f"{MIN_ROUND_TRIP_AGREEMENT}). Use more steps, and check the resolution, the scheduler and the VAE."
        )
    else:
        detail = f"The {role}'s reconstructions are NaN or infinite."
    return Control(name=f"{role}-reconstructs", kind="sanity", held=passed, detail=detail)
