"""An interpretation of NA-P (Wu et al. 2022): classify an image's difference to a generation from its caption."""

import torch
from torch import nn
from torch.nn import functional

from noiseprobe.attacks.base import AuxiliaryAttack, AuxiliaryOutputs
from noiseprobe.attacks.classifiers import train_classifier
from noiseprobe.config.types import ROLES
from noiseprobe.measurements.measurement import Measurement, MeasurementOutputs, MeasurementRequests
from noiseprobe.measurements.queries import create_generation_query
from noiseprobe.store.codecs import Array

DIFFERENCE_SIZE = 32


class NaPAttack(AuxiliaryAttack):
    requires_captions = True

    def get_measurements(self) -> MeasurementRequests:
        return {role: Measurement(create_generation_query(self.spec), role, "random") for role in ROLES}

    def get_auxiliary_measurements(self) -> MeasurementRequests:
        return {"target": Measurement(create_generation_query(self.spec), "shadow", "random", dataset="aux")}

    def fit(self, auxiliary: AuxiliaryOutputs) -> None:
        differences = auxiliary.collect_rows(compute_pixel_differences)
        self.scorer = train_classifier(
            _build_network, differences, auxiliary.is_member, learning_rate=1e-3, seed=self.spec.seed
        )

    def compute_scores(self, outputs: MeasurementOutputs) -> Array:
        return self.scorer(compute_pixel_differences(outputs))


def compute_pixel_differences(outputs: MeasurementOutputs) -> Array:
    """Return the absolute difference of the generated and original images, pooled to `DIFFERENCE_SIZE` per side."""
    generated_images, original_images = (
        torch.tensor(outputs[name]).permute(0, 3, 1, 2) / 255 for name in ("target", "original")
    )
    return functional.adaptive_avg_pool2d((generated_images - original_images).abs(), DIFFERENCE_SIZE).numpy()


def _build_network() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(3, 16, 3, stride=2, padding=1), nn.ReLU()),
        *(nn.Conv2d(16, 32, 3, stride=2, padding=1), nn.ReLU()),
        *(nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(128, 2)),
    )
