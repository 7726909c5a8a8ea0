"""Steer sampling through a noised image, and measure whether the target deviates from the base as if it knew it."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from noiseprobe.attacks.base import Attack
from noiseprobe.attacks.steering import MemorizedGenerationQuery, SteeringQuery
from noiseprobe.config.types import ROLES
from noiseprobe.measurements.measurement import Measurement, MeasurementOutputs, MeasurementRequests
from noiseprobe.measurements.queries import GenerationQuery
from noiseprobe.metrics.distances import compute_similarity, extract_detail
from noiseprobe.store.codecs import Array

NOISE_SIGNS = {"": 0, " plus": 1, " minus": -1}  # by the suffix of each query's output names
MIN_OCTAVE_SIDE = 8  # in pixels
MAX_CHUNK_VALUES = 2**18  # pixel values that are scored at once


class ProbePlusAttack(Attack):
    exposure = "api"

    def get_steering_measurements(self) -> dict[str, Measurement]:
        """Return the source of each query's initial noise, by the suffix of the query's output names."""
        return {
            suffix: Measurement(SteeringQuery(self.steering, noise_sign), "base", "random")
            for suffix, noise_sign in NOISE_SIGNS.items()
        }

    def get_measurements(self) -> MeasurementRequests:
        requests: dict[str, Measurement] = {}
        for suffix, start in self.get_steering_measurements().items():
            requests |= {role + suffix: Measurement(GenerationQuery(self.steering), role, start) for role in ROLES}
            requests["memorized" + suffix] = Measurement(MemorizedGenerationQuery(self.steering), "base", start)
        return requests

    def compute_scores(self, outputs: MeasurementOutputs) -> Array:
        query_scores = [
            compute_restoration_score(*(outputs[name + suffix] for name in ("target", "base", "memorized")))
            for suffix in NOISE_SIGNS
        ]
        return np.asarray(np.mean(query_scores, axis=0))

    def compute_control_scores(self, outputs: MeasurementOutputs) -> Array:
        similarities = [
            compute_similarity("l2", outputs["base" + suffix], outputs["original"]) for suffix in NOISE_SIGNS
        ]
        return np.asarray(np.mean(similarities, axis=0))

    def compute_steering_correlation(self, outputs: MeasurementOutputs) -> Array:
        """Return the correlation of the target's detail with that of the memorized generation, for the best query."""

        def get_detail(name: str) -> Tensor:
            return extract_detail(torch.tensor(outputs[name]) / 255).flatten(1)

        correlations = [
            torch.cosine_similarity(get_detail("memorized" + suffix), get_detail("target" + suffix))
            for suffix in NOISE_SIGNS
        ]
        return np.asarray(np.max(correlations, axis=0))


def compute_restoration_score(target_images: Array, base_images: Array, ideal_images: Array) -> Array:
    """Return the cosine similarity of `target_images - base_images` and `ideal_images - base_images` for each image.

    The score is the average of the similarity on the pixels and the mean similarity over the octaves of detail. The
    octaves give each spatial scale the same weight at any resolution.
    """
    chunk_size = max(1, MAX_CHUNK_VALUES // ideal_images[0].size)
    chunks = (torch.tensor(images).split(chunk_size) for images in (target_images, base_images, ideal_images))
    return torch.cat([_score_chunk(*images) for images in zip(*chunks, strict=True)]).numpy()


def _score_chunk(target_images: Tensor, base_images: Tensor, ideal_images: Tensor) -> Tensor:
    # The first half of the rows holds the target's differences to the base, and the second half the ideal ones.
    differences = (torch.stack([target_images, ideal_images]).float() - base_images).flatten(0, 1).permute(0, 3, 1, 2)

    def compare_halves(images: Tensor) -> Tensor:
        return torch.cosine_similarity(*images.flatten(1).unflatten(0, (2, -1))).double()

    pixel_similarity, octave_similarities = compare_halves(differences), list[Tensor]()
    while not octave_similarities or min(differences.shape[2:]) >= MIN_OCTAVE_SIDE:
        low_pass = functional.avg_pool2d(differences, 3, stride=1, padding=1, count_include_pad=False)
        octave_similarities.append(compare_halves(differences - low_pass))
        differences = functional.avg_pool2d(differences, 2, ceil_mode=True)
    return (pixel_similarity + torch.stack(octave_similarities).mean(dim=0)) / 2
