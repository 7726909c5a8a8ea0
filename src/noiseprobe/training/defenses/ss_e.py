"""The `ss-e` defense (Wen et al. 2024) and the calibration of its threshold."""

import math
from typing import Any

import numpy as np
import torch
from accelerate.utils import broadcast_object_list
from torch import Tensor

from noiseprobe.config.types import SsCriterion
from noiseprobe.diffusion.memorization import compute_caption_gap, compute_token_scores
from noiseprobe.models.families.base import LocalModel
from noiseprobe.models.runtime.device import halve_batch_size
from noiseprobe.training.batches import iter_batches
from noiseprobe.training.checkpoints import read_stored_record
from noiseprobe.training.config import TrainingConfig
from noiseprobe.training.defenses.base import Defense, TrainingContext, TrainingStage
from noiseprobe.training.defenses.registry import create_defenses
from noiseprobe.training.losses import ForwardPass, LossTotals, draw_denoiser_inputs, run_forward_pass
from noiseprobe.utils.hashing import derive_seed
from noiseprobe.utils.progress import log_message

PAPER_THRESHOLD = 4
PAPER_LATENT_SIZE = 4 * 64 * 64  # The paper uses Stable Diffusion's latents.
CALIBRATION_QUANTILE = 0.75
CALIBRATION_SAMPLE_COUNT = 256
CALIBRATION_BATCH_SIZE = 4  # This is fixed, because the random draws depend on it.
SIGNIFICANT_DIGITS = 3  # With so few digits, a device's rounding errors rarely change the fingerprint.


class SsEDefense(Defense):
    """Drops each sample whose prediction depends on its caption as strongly as a memorized sample's does."""

    requires_captions = True

    @classmethod
    def calibrate(cls, config: TrainingConfig, context: TrainingContext) -> tuple[TrainingConfig, dict[str, Any]]:
        """Use `--ss-threshold`, or else a quantile of the base model's scores, whose scale depends on the model.

        A fine-tune that is already in the output directory is never calibrated again. If it stores no calibration,
        or if calibration fails, the threshold is the paper's, scaled to the size of the latents.
        """
        spec = context.spec
        threshold = spec.ss_threshold or _scale_paper_threshold(context)
        config = config.model_copy(update={"ss_criterion": spec.ss_criterion, "ss_threshold": threshold})
        if spec.ss_threshold is not None:
            return config, {}
        record_fields: dict[str, Any] = {}
        if (stored_record := read_stored_record(spec.out)) is None:
            if calibrated_threshold := _calibrate_threshold(config, context):
                record_fields = {"ss_threshold": calibrated_threshold, "ss_quantile": CALIBRATION_QUANTILE}
        elif "ss_quantile" in stored_record:
            record_fields = {name: stored_record.get(name) for name in ("ss_threshold", "ss_quantile")}
        return config.model_copy(update={"ss_threshold": record_fields.get("ss_threshold", threshold)}), record_fields

    @property
    def requires_token_gradients(self) -> bool:
        return self.config.ss_criterion == "token"

    def compute_loss_mask(self, forward_pass: ForwardPass) -> Tensor:
        assert self.config.ss_threshold is not None
        return (_compute_scores(forward_pass, self.config.ss_criterion) < self.config.ss_threshold).float()

    def get_metrics(self, totals: LossTotals) -> dict[str, float]:
        return {"train/dropped_share": 1 - totals.unmasked_count / totals.sample_count}


def _compute_scores(forward_pass: ForwardPass, criterion: SsCriterion) -> Tensor:
    """Return the value that is compared with the threshold: each sample's caption gap or highest token score."""
    model, latents = forward_pass.model, forward_pass.noisy_latents
    with torch.no_grad():
        unconditional_output = model.predict(latents, forward_pass.model_timesteps, model.embed([""] * len(latents)))
    gaps = compute_caption_gap(forward_pass.output, unconditional_output)
    if criterion == "token":
        return compute_token_scores(gaps, forward_pass.text_embeddings["tokens"]).amax(dim=1)
    return gaps


def _scale_paper_threshold(context: TrainingContext) -> float:
    # The caption gap is a norm over all latent values, so it grows with the square root of their count.
    latent_size = math.prod(context.base.geometry.get_noise_shape(context.preprocessor.sizes[0]))
    return PAPER_THRESHOLD * math.sqrt(latent_size / PAPER_LATENT_SIZE)


def _calibrate_threshold(config: TrainingConfig, context: TrainingContext) -> float | None:
    """Return the CALIBRATION_QUANTILE of the base model's positive scores, or None if there are none."""
    model = context.load_model()
    with context.accelerator.autocast():
        scores = [score for score in _sample_scores(model, config, context) if 0 < score < math.inf]
    local_threshold = float(f"{np.quantile(scores, CALIBRATION_QUANTILE):.{SIGNIFICANT_DIGITS}g}") if scores else None
    # Devices can round differently, so all processes use the main process's value.
    threshold: float | None = broadcast_object_list([local_threshold])[0]
    if context.accelerator.is_main_process:
        log_message(
            f"calibrated the SS-e threshold to {threshold:g}, "
            f"which the base model reaches on {1 - CALIBRATION_QUANTILE:.0%} of the samples"
            if threshold
            else "cannot calibrate the SS-e threshold, because no caption changes the base model's prediction"
        )
    return threshold


def _sample_scores(model: LocalModel, config: TrainingConfig, context: TrainingContext) -> list[float]:
    """Return the scores of the captioned samples among CALIBRATION_SAMPLE_COUNT that are drawn as in training."""
    step_count = math.ceil(CALIBRATION_SAMPLE_COUNT / CALIBRATION_BATCH_SIZE)
    micro_batch_size = min(CALIBRATION_BATCH_SIZE, config.batch_size)
    config = config.model_copy(update={"processes": 1, "batch_size": CALIBRATION_BATCH_SIZE})
    token_gradients = config.ss_criterion == "token"
    scores: list[float] = []
    stage = TrainingStage("calibration", step_count)
    for batch in iter_batches(context.entries, context.preprocessor, config, create_defenses(config), 0, stage):
        seed, offset = derive_seed(config.seed, "ss-e calibration", batch.step), 0
        while offset < CALIBRATION_BATCH_SIZE:
            rows = slice(offset, offset + micro_batch_size)
            try:
                with torch.set_grad_enabled(token_gradients):
                    inputs = draw_denoiser_inputs(model, batch, seed, rows)
                    # No variable holds the forward pass, so its graph is freed before the next one is built.
                    batch_scores = _compute_scores(
                        run_forward_pass(model, inputs, token_gradients=token_gradients), config.ss_criterion
                    ).tolist()
            except RuntimeError as error:
                micro_batch_size = halve_batch_size(micro_batch_size, error)
                continue
            # A sample without a caption is never dropped, and would only bias the quantile toward zero.
            scores += [score for score, caption in zip(batch_scores, batch.captions[rows], strict=True) if caption]
            offset += micro_batch_size
    return scores
