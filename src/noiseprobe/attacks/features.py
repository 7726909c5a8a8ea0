"""Feature-T, -D and -C (Pang and Wang 2025): feature similarity of an image to generations from its caption."""

from abc import abstractmethod
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn

from noiseprobe.attacks.base import AuxiliaryAttack, AuxiliaryOutputs
from noiseprobe.attacks.classifiers import Scorer, train_classifier
from noiseprobe.config.types import ROLES, Role
from noiseprobe.diffusion.settings import SamplingConfig
from noiseprobe.measurements.measurement import Batch, Measurement, MeasurementOutputs, MeasurementRequests
from noiseprobe.models.interfaces import FeatureEncoder, ImageGenerator
from noiseprobe.store.codecs import Array

SAMPLING_STEPS, GUIDANCE_SCALE = 30, 7.5
COVARIANCE_RIDGE = 1e-5
HIDDEN_WIDTHS = (1024, 512, 256, 128, 64, 32)


@dataclass(frozen=True)
class MultiSampleQuery:
    """Three generated images per caption, from independent noise."""

    sampling: SamplingConfig
    cache_name: ClassVar[str] = "Samples"
    title: ClassVar[str] = "generating 3 samples"
    generated_image_count: ClassVar[int] = 3

    def count_denoiser_calls(self, *, uses_cfg: bool) -> int:
        return self.generated_image_count * self.sampling.count_denoiser_calls(uses_cfg=uses_cfg)

    def __call__(self, model: ImageGenerator, batch: Batch) -> Tensor:
        shape = model.get_noise_shape(batch.images.size)
        noises = (batch.draw_noise(shape, f"sample {index}") for index in range(self.generated_image_count))
        return torch.stack([model.generate(noise, batch.images.captions, self.sampling) for noise in noises], dim=1)


@dataclass(frozen=True)
class FeatureSimilarityQuery:
    """The cosine similarity along the tokens for each extractor channel, averaged over the generated images."""

    cache_name: ClassVar[str] = "Likeness"
    title: ClassVar[str] = "comparing features"
    generated_image_count: ClassVar[int] = 0

    def count_denoiser_calls(self, *, uses_cfg: bool) -> int:
        return 0

    def __call__(self, model: FeatureEncoder, batch: Batch) -> Tensor:
        assert batch.initial_values is not None
        original_tokens = model.extract_tokens(torch.tensor(batch.images.pixels))
        similarities = [
            torch.cosine_similarity(original_tokens, model.extract_tokens(generated_images), dim=1)
            for generated_images in batch.initial_values.unbind(1)
        ]
        return torch.stack(similarities).mean(dim=0)


class FeatureAttack(AuxiliaryAttack):
    """Standardizes the similarity features with the shadow model's statistics, and scores them."""

    requires_captions = True

    def get_measurements(self) -> MeasurementRequests:
        return {role: self._create_measurement(role, "audit") for role in ROLES}

    def get_auxiliary_measurements(self) -> MeasurementRequests:
        return {"shadow": self._create_measurement("shadow", "aux")}

    def fit(self, auxiliary: AuxiliaryOutputs) -> None:
        features = auxiliary.get_outputs("shadow").astype(np.float64)
        self.mean, self.std = features.mean(axis=0), np.maximum(features.std(axis=0), 1e-12)
        self.scorer = self.fit_scorer((features - self.mean) / self.std, auxiliary.is_member)

    def compute_scores(self, outputs: MeasurementOutputs) -> Array:
        return self.scorer((np.nan_to_num(outputs["target"]) - self.mean) / self.std)

    @abstractmethod
    def fit_scorer(self, features: Array, is_member: Array) -> Scorer:
        """Return a scoring function, given the shadow model's standardized `features` and their labels."""

    def _create_measurement(self, role: Role, dataset: Literal["audit", "aux"]) -> Measurement:
        query = MultiSampleQuery(SamplingConfig(SAMPLING_STEPS, GUIDANCE_SCALE, self.spec.scheduler))
        generation = Measurement(query, role, "random", dataset=dataset)
        return Measurement(FeatureSimilarityQuery(), "extractor", generation, dataset=dataset)


class FeatureThresholdAttack(FeatureAttack):
    """Scores the maximum feature."""

    def fit_scorer(self, features: Array, is_member: Array) -> Scorer:
        return lambda features: np.asarray(features.max(axis=1))


class FeatureDistributionAttack(FeatureAttack):
    """Scores the log-likelihood ratio of Gaussians fitted to the shadow model's members and non-members."""

    def fit_scorer(self, features: Array, is_member: Array) -> Scorer:
        from scipy.stats import Covariance, multivariate_normal

        member_density, nonmember_density = (
            multivariate_normal(
                group.mean(axis=0),
                Covariance.from_cholesky(
                    np.linalg.cholesky(np.cov(group.T) + COVARIANCE_RIDGE * np.eye(features.shape[1]))
                ),
            )
            for group in (features[is_member], features[~is_member])
        )
        return lambda features: np.atleast_1d(member_density.logpdf(features) - nonmember_density.logpdf(features))


class FeatureClassifierAttack(FeatureAttack):
    """Scores the log-odds from a multilayer perceptron."""

    def fit_scorer(self, features: Array, is_member: Array) -> Scorer:
        def build_network() -> nn.Module:
            layers = [nn.Linear(features.shape[1], HIDDEN_WIDTHS[0]), nn.BatchNorm1d(HIDDEN_WIDTHS[0])]
            for input_width, output_width in pairwise((*HIDDEN_WIDTHS, 2)):
                layers += [nn.ReLU(), nn.Dropout(0.5), nn.Linear(input_width, output_width)]
            return nn.Sequential(*layers)

        return train_classifier(build_network, features, is_member, learning_rate=1e-4, seed=self.spec.seed)
