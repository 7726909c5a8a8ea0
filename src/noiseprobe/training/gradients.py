"""The gradient of one training step."""

from collections.abc import Callable, Sequence
from functools import reduce

import torch
from accelerate import Accelerator
from torch import Tensor

from noiseprobe.errors import NoiseprobeError
from noiseprobe.models.families.base import LocalModel
from noiseprobe.models.runtime.device import halve_batch_size
from noiseprobe.training.defenses.base import Defense
from noiseprobe.training.losses import TrainingBatch, draw_denoiser_inputs, run_forward_pass
from noiseprobe.utils.progress import log_message

MAX_GRADIENT_NORM = 1.0


class GradientAccumulator:
    """Backpropagates batches in micro-batches, whose size is halved whenever memory runs out.

    Args:
        model: The model in training.
        parameters: Its trainable parameters.
        defenses: The defenses, which may change the inputs and mask the losses.
        accelerator: The device, precision and process group.
        batch_size: The initial size of a micro-batch.
        before_forward: Receives the step and the rows of each micro-batch, before its forward pass.
    """

    def __init__(
        self,
        model: LocalModel,
        parameters: Sequence[Tensor],
        defenses: Sequence[Defense],
        accelerator: Accelerator,
        batch_size: int,
        before_forward: Callable[[int, slice], None],
    ) -> None:
        self._model, self._parameters, self._defenses, self._accelerator = model, parameters, defenses, accelerator
        self._micro_batch_size, self._before_forward = batch_size, before_forward

    def compute_gradients(self, batch: TrainingBatch, seed: int) -> tuple[Tensor, bool]:
        """Set the clipped gradients. Return the `LossTotals` of all processes, and whether any sample is unmasked."""
        while True:
            try:
                local_totals, is_masked = self._accumulate_gradients(batch, seed)
                totals = self._accelerator.reduce(local_totals, "sum")
                break
            except RuntimeError as error:
                self._micro_batch_size = halve_batch_size(self._micro_batch_size, error)
                if self._accelerator.num_processes > 1:  # The others are already waiting for this one's gradients.
                    raise NoiseprobeError("out of memory; lower --batch-size") from None
                self._model.denoiser.zero_grad()
                log_message(
                    f"out of memory: splitting each batch of {len(batch.pixels)} into micro-batches of "
                    f"{self._micro_batch_size}"
                )
        if is_masked:  # Rescale from the mean over all samples to the mean over the unmasked ones.
            _, unmasked_count, sample_count = totals
            if unmasked_count == 0:
                return totals, False
            gradients = [parameter.grad for parameter in self._parameters if parameter.grad is not None]
            torch._foreach_mul_(gradients, sample_count / unmasked_count)
        self._accelerator.clip_grad_norm_(self._parameters, MAX_GRADIENT_NORM)
        return totals, True

    def _accumulate_gradients(self, batch: TrainingBatch, seed: int) -> tuple[Tensor, bool]:
        """Return the batch's `LossTotals` as a tensor, and whether it had a loss mask."""
        totals, is_masked = [], False
        for offset in range(0, len(batch.pixels), self._micro_batch_size):
            rows = slice(offset, offset + self._micro_batch_size)
            self._before_forward(batch.step, rows)
            with self._accelerator.autocast():
                losses, mask = compute_sample_losses(self._model, self._defenses, batch, seed, rows)
            is_masked |= mask is not None
            mask = torch.ones_like(losses) if mask is None else mask
            loss_sum = (losses * mask).sum()
            self._accelerator.backward(loss_sum / len(batch.pixels))
            totals.append(torch.stack([loss_sum.detach(), mask.sum(), torch.ones_like(mask).sum()]))
        return torch.stack(totals).sum(dim=0), is_masked


def compute_sample_losses(
    model: LocalModel, defenses: Sequence[Defense], batch: TrainingBatch, seed: int, rows: slice = slice(None)
) -> tuple[Tensor, Tensor | None]:
    """Return the denoising loss of each sample in `rows`, and the product of the defenses' loss masks, if any."""
    inputs = draw_denoiser_inputs(model, batch, seed, rows)
    for defense in defenses:
        inputs = defense.transform_inputs(inputs)
    token_gradients = any(defense.requires_token_gradients for defense in defenses)
    forward_pass = run_forward_pass(model, inputs, token_gradients=token_gradients)
    masks = [mask for defense in defenses if (mask := defense.compute_loss_mask(forward_pass)) is not None]
    return forward_pass.losses, reduce(torch.mul, masks) if masks else None
