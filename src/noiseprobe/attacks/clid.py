"""CLiD (Zhai et al. 2024): truncating the caption increases the denoising loss more for a member."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from noiseprobe.attacks.base import Attack, AttackConditions, AuxiliaryOutputs
from noiseprobe.config.types import ROLES
from noiseprobe.measurements.measurement import Batch, Measurement, MeasurementOutputs, MeasurementRequests
from noiseprobe.measurements.queries import add_noise_and_predict, scale_timestep
from noiseprobe.models.interfaces import Denoiser
from noiseprobe.stats.auc import estimate_auc
from noiseprobe.stats.sample import Labels
from noiseprobe.store.codecs import Array

GAP_WEIGHTS = np.linspace(1, 0, 21)  # candidates for the paper's alpha; the loss has the weight 1 - alpha


def truncate_caption(caption: str) -> list[str]:
    """Return the three thirds of `caption`, split by characters, and the empty caption."""
    return [*(caption[len(caption) * index // 3 : len(caption) * (index + 1) // 3] for index in range(3)), ""]


@dataclass(frozen=True)
class CaptionLossQuery:
    """The mean loss with the full caption and with each truncated caption, using the same noise."""

    timesteps: tuple[int, ...] = (440, 450, 460)
    cache_name: ClassVar[str] = "CaptionLosses"
    title: ClassVar[str] = "computing caption losses"
    generated_image_count: ClassVar[int] = 0

    def count_denoiser_calls(self, *, uses_cfg: bool) -> int:
        return 5 * len(self.timesteps)

    def __call__(self, model: Denoiser, batch: Batch) -> Tensor:
        clean_latents, captions = model.encode(batch.images.pixels), batch.images.captions
        caption_variants = captions, *zip(*map(truncate_caption, captions), strict=True)
        variant_embeddings = [model.embed(prompts) for prompts in caption_variants]
        losses = []
        for index, thousandths in enumerate(self.timesteps):
            noise = batch.draw_noise(clean_latents.shape[1:], f"clid {index}")
            timestep, variant_losses = scale_timestep(model, thousandths), []
            for text_embeddings in variant_embeddings:
                noised_latents, output = add_noise_and_predict(model, clean_latents, text_embeddings, noise, timestep)
                variant_losses.append(noised_latents.compute_noise_loss(output, model.schedule.prediction_type))
            losses.append(torch.stack(variant_losses, dim=1))
        return torch.stack(losses).mean(dim=0)


class ClidAttack(Attack):
    """Scores a weighted sum of the caption gap and the loss. Without a shadow model to fit on, uses only the gap."""

    exposure = "weights"
    requires_captions = True
    center, weights = np.zeros(2), np.array([1.0, 0.0])

    def get_measurements(self) -> MeasurementRequests:
        return {role: Measurement(CaptionLossQuery(), role, "random") for role in ROLES}

    def get_auxiliary_measurements(self) -> MeasurementRequests:
        return {"shadow": Measurement(CaptionLossQuery(), "shadow", "random", dataset="aux")} if self.spec.aux else {}

    def fit(self, auxiliary: AuxiliaryOutputs) -> None:
        terms = auxiliary.collect_rows(lambda outputs: _compute_score_terms(outputs["shadow"]))
        lower_quartile, self.center, upper_quartile = np.percentile(terms, [25, 50, 75], axis=0)
        labels = Labels(auxiliary.is_member, ~auxiliary.is_member, np.arange(len(terms)))
        candidate_weights = (
            np.array([alpha, 1 - alpha]) / np.maximum(upper_quartile - lower_quartile, 1e-12) for alpha in GAP_WEIGHTS
        )
        self.weights = max(
            candidate_weights, key=lambda weights: estimate_auc(*labels.split_scores(terms @ weights)).value
        )

    def compute_scores(self, outputs: MeasurementOutputs) -> Array:
        return np.asarray((_compute_score_terms(outputs["target"]) - self.center) @ self.weights)

    def get_limitation(self, conditions: AttackConditions) -> str | None:
        return None if conditions.has_distinct_captions else "it requires a distinct caption for each image"


def _compute_score_terms(losses: Array) -> Array:
    """Return two columns: the mean loss increase under truncated captions, and the negated loss."""
    losses = losses.astype(np.float64)
    return np.column_stack([losses[:, 1:].mean(axis=1) - losses[:, 0], -losses[:, 0]])
