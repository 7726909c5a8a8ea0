"""GD (Zhang et al. 2024): a member resembles the target's generated images more than other real images do."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from noiseprobe.attacks.base import AuxiliaryAttack, AuxiliaryOutputs
from noiseprobe.config.types import ROLES
from noiseprobe.measurements.measurement import Batch, Measurement, MeasurementOutputs, MeasurementRequests
from noiseprobe.measurements.queries import create_generation_query
from noiseprobe.models.interfaces import FeatureEncoder
from noiseprobe.store.codecs import Array


@dataclass(frozen=True)
class MeanFeatureQuery:
    """The mean of the extractor's tokens for the source measurement's generated image, or else for the input image."""

    cache_name: ClassVar[str] = "Features"
    title: ClassVar[str] = "extracting features"
    generated_image_count: ClassVar[int] = 0

    def count_denoiser_calls(self, *, uses_cfg: bool) -> int:
        return 0

    def __call__(self, model: FeatureEncoder, batch: Batch) -> Tensor:
        images = torch.tensor(batch.images.pixels) if batch.initial_values is None else batch.initial_values
        return model.extract_tokens(images).mean(dim=1)


class GdAttack(AuxiliaryAttack):
    """Scores an image with a classifier of generated against real auxiliary images. Needs no shadow model."""

    def get_measurements(self) -> MeasurementRequests:
        return {"real": Measurement(MeanFeatureQuery(), "extractor")}

    def get_auxiliary_measurements(self) -> MeasurementRequests:
        query = create_generation_query(self.spec)
        sources = [("real", None), *((role, Measurement(query, role, "random", dataset="aux")) for role in ROLES)]
        return {name: Measurement(MeanFeatureQuery(), "extractor", source, dataset="aux") for name, source in sources}

    def fit(self, auxiliary: AuxiliaryOutputs) -> None:
        from sklearn.linear_model import LogisticRegression
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        real_features = auxiliary.get_outputs("real")
        self.target_classifier, self.base_classifier = (
            make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)).fit(
                np.concatenate([generated_features, real_features], dtype=np.float64),
                np.repeat([1, 0], len(real_features)),
            )
            for generated_features in map(auxiliary.get_outputs, ("target", "base"))
        )

    def compute_scores(self, outputs: MeasurementOutputs) -> Array:
        return np.asarray(self.target_classifier.decision_function(np.nan_to_num(outputs["real"])))

    def compute_control_scores(self, outputs: MeasurementOutputs) -> Array:
        return np.asarray(self.base_classifier.decision_function(np.nan_to_num(outputs["real"])))
