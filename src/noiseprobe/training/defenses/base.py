"""The base class of defenses, with the hooks that training calls."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from accelerate import Accelerator
from torch import Tensor, nn
from torch.optim import Optimizer

from noiseprobe.config.spec import FinetuneSpec
from noiseprobe.data.array_types import IntArray
from noiseprobe.data.duplicates.near_duplicates import join_units
from noiseprobe.data.duplicates.signatures import compute_signature, label_duplicates
from noiseprobe.data.entries import ImageEntry
from noiseprobe.data.pixels import read_images
from noiseprobe.data.preprocessing import ImagePreprocessor, Pixels
from noiseprobe.models.families.base import LocalModel
from noiseprobe.models.model_ref import ModelRef
from noiseprobe.training.config import TrainingConfig
from noiseprobe.training.losses import DenoiserInputs, ForwardPass, LossTotals, TrainingBatch
from noiseprobe.training.weights import Weights


@dataclass(frozen=True)
class TrainingContext:
    """The inputs of a fine-tune.

    Attributes:
        entries: The training images, in the order of `digests` on every process.
        digests: The sorted digests of their pixels and captions.
        validation_entries: The images that are reserved for early stopping, also in digest order.
        load_model: Returns the model to train, and loads it on the first call.
    """

    spec: FinetuneSpec
    base: ModelRef
    entries: Sequence[ImageEntry]
    digests: Sequence[str]
    validation_entries: Sequence[ImageEntry]
    preprocessor: ImagePreprocessor
    accelerator: Accelerator
    load_model: Callable[[], LocalModel]

    @cached_property
    def units(self) -> IntArray:
        """A label for each of `entries` and then `validation_entries`, shared by a group and by near-duplicates."""
        entries = [*self.entries, *self.validation_entries]
        signatures = list(read_images(entries, lambda _, image: compute_signature(image)))
        return join_units(label_duplicates(signatures), [entry.unit for entry in entries])


@dataclass(frozen=True)
class TrainingStage:
    """The training of one model. `entry_indices` are its training images, or None for all of them."""

    title: str
    step_count: int
    entry_indices: Sequence[int] | None = None

    @property
    def seed_labels(self) -> tuple[str, ...]:
        """What distinguishes this stage's noise from that of the fine-tune's last stage."""
        return () if self.entry_indices is None else (self.title,)


class Defense:
    """A modification of training that reduces membership leakage.

    Every hook does nothing by default. To add a defense, override the hooks that it needs and add it to
    `noiseprobe.config.defenses.DEFENSES`. Derive random values from `config.seed` and the sample index, or keep the
    generator's state in `state_dict`, so that a resumed run equals an uninterrupted one.

    Attributes:
        requires_captions: Whether the base model must be text-conditional.
        config: The fine-tune's configuration, after `calibrate`.
    """

    requires_captions: ClassVar[bool] = False

    def __init__(self, config: TrainingConfig) -> None:
        self.config = config

    @classmethod
    def calibrate(cls, config: TrainingConfig, context: TrainingContext) -> tuple[TrainingConfig, dict[str, Any]]:
        """Resolve this defense's settings. Every process calls this once, before the fingerprint is computed.

        Args:
            config: The configuration, with this defense's fields at their defaults.
            context: The user's settings, the base model and the training set.

        Returns:
            The configuration to train with, and JSON fields to add to the training record and the checkpoint. A
            resumed run can read those with `checkpoints.read_stored_record` instead of calibrating again.
        """
        return config, {}

    def load_data(self, context: TrainingContext) -> None:
        """Read what the defense needs of the images, before `start_training`. Reference models omit this call."""

    def freeze_parameters(self, denoiser: nn.Module) -> None:
        """Exclude parameters from training. `denoiser` has its LoRA attached, if it has one."""

    def start_training(self, model: LocalModel, parameters: Weights) -> None:
        """Receive the model in training and its trainable `parameters`, before a checkpoint is restored."""

    def list_preceding_stages(self) -> list[TrainingStage]:
        """Return the models to train before the one that is saved. All stages update the same parameters."""
        return []

    def after_stage(self) -> None:
        """Prepare the next stage, whose optimizer state is empty. The parameters hold the finished stage's result."""

    def select_batch(self, step: int) -> Sequence[int] | None:
        """Return the indices of this process's images in `step`, or None for the next ones in shuffled order."""
        return None

    def get_crop_position(self, sample_index: int) -> float | None:
        """Return the crop's position along the image's longer side, from 0 to 1, or None for the default crop.

        Args:
            sample_index: The sample's index over all epochs and processes.
        """
        return None

    def augment(self, pixels: Pixels, sample_index: int) -> Pixels:
        """Return the cropped image to train on. This runs in a thread pool, and must not modify `pixels` in place.

        Args:
            pixels: One image, as height x width x RGB.
            sample_index: The sample's index over all epochs and processes.
        """
        return pixels

    def transform_inputs(self, inputs: DenoiserInputs) -> DenoiserInputs:
        """Return the denoiser's inputs and target for one micro-batch."""
        return inputs

    def compute_gradients(self, batch: TrainingBatch) -> Tensor | None:
        """Replace the forward and backward passes, the gradient clipping and the reduction over processes.

        Returns:
            The `LossTotals` to log, as a tensor on the device, or None for the default computation.
        """
        return None

    @property
    def requires_token_gradients(self) -> bool:
        """Whether `compute_loss_mask` differentiates the output with respect to the token embeddings."""
        return False

    def compute_loss_mask(self, forward_pass: ForwardPass) -> Tensor | None:
        """Select the samples that contribute to the loss, which is then averaged over those samples.

        A step that keeps no sample makes no update. That test synchronizes the device, so it is skipped without a mask.

        Args:
            forward_pass: The denoiser's inputs, output and losses for one micro-batch.

        Returns:
            1.0 for each sample to keep and 0.0 for each to drop. A defense that drops nothing always returns None.
        """
        return None

    def wrap_optimizer(self, optimizer: Optimizer, denoiser: nn.Module) -> Optimizer:
        """Return the optimizer to train with. This is called once, before a checkpoint is restored.

        Args:
            optimizer: AdamW over the trainable parameters of `denoiser`, or the previous defense's optimizer.
            denoiser: The network to train, with its LoRA attached if it has one.

        Returns:
            An optimizer over the same parameters in the same order. Checkpoints store its per-parameter state.
        """
        return optimizer

    def after_step(self, stage: TrainingStage, completed_steps: int, weights: Weights) -> None:
        """Observe `weights`: the parameters after a step, passed through the earlier defenses' `select_weights`."""

    def select_weights(self, weights: Weights) -> Weights:
        """Return the result of the stage if it ended now. `weights` is as in `after_step`."""
        return weights

    def is_finished(self, completed_steps: int) -> bool:
        """Return whether the stage ends before its next step. All processes must agree."""
        return False

    def get_record_fields(self) -> dict[str, Any]:
        """Return JSON fields for the training record, after training. The record is distributed with the weights."""
        return {}

    def state_dict(self) -> dict[str, Tensor]:
        """Return the tensors to store in a checkpoint. Only the main process's state is stored."""
        return {}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        """Restore the result of `state_dict`, as CPU tensors. This is called only when a run resumes."""

    def get_metrics(self, totals: LossTotals) -> dict[str, float]:
        """Return MLflow metrics by name.

        Args:
            totals: The sums over all processes since the previous logged step.
        """
        return {}
