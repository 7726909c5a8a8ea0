"""The sum of the clipped gradients of a batch's privacy units, computed in micro-batches."""

from collections.abc import Iterator, Sequence
from functools import partial

import torch
from accelerate import Accelerator
from torch import Tensor

from noiseprobe.models.families.base import LocalModel
from noiseprobe.models.runtime.device import halve_batch_size
from noiseprobe.training.losses import TrainingBatch, run_forward_pass
from noiseprobe.training.privacy.randomness import draw_private_inputs
from noiseprobe.training.privacy.unit_gradients import UnitGradientComputer, UnitGradients
from noiseprobe.training.weights import Weights
from noiseprobe.utils.progress import log_message

MAX_GRADIENT_BYTES = 2**30  # for the per-unit gradients of a micro-batch, unless one unit needs more

Unit = Sequence[int]  # the indices of its images in the batch


class GradientClipper:
    """Sums one clipped gradient for each unit: that of its mean loss over its images and their `draw_count` draws.

    Args:
        model: The model in training.
        parameters: Its trainable parameters.
        accelerator: The precision of the forward pass. Norms and sums are always float32.
        clipping_norm: The largest L2 norm of a unit's gradient, over all `parameters`.
        draw_count: The number of timesteps and noise draws for each image.
        max_row_count: The initial size of a micro-batch, which is halved whenever memory runs out.
    """

    def __init__(
        self,
        model: LocalModel,
        parameters: Weights,
        accelerator: Accelerator,
        clipping_norm: float,
        draw_count: int,
        max_row_count: int,
    ) -> None:
        self._model, self._parameters, self._accelerator = model, parameters, accelerator
        self._clipping_norm, self._draw_count = clipping_norm, draw_count
        self._computer = UnitGradientComputer(model.denoiser)
        max_unit_count = max(1, MAX_GRADIENT_BYTES // (4 * sum(parameter.numel() for parameter in parameters)))
        self._max_row_count = min(max_row_count, max_unit_count * draw_count)

    def sum_gradients(self, batch: TrainingBatch, units: Sequence[Unit]) -> tuple[list[Tensor], Tensor]:
        """Return the sum for each parameter, and the number of units in it. A non-finite gradient counts as zero."""
        while True:
            try:
                return self._sum_gradients(batch, units)
            except RuntimeError as error:  # The partial sums are discarded, so that no unit is added twice.
                self._max_row_count = halve_batch_size(self._max_row_count, error)
                log_message(f"out of memory: lowering the micro-batch size to {self._max_row_count}")

    def _sum_gradients(self, batch: TrainingBatch, units: Sequence[Unit]) -> tuple[list[Tensor], Tensor]:
        sums = {parameter: torch.zeros_like(parameter) for parameter in self._parameters}
        finite_count = torch.zeros((), device=self._accelerator.device)
        for chunk in self._iter_chunks(units):
            finite_count += self._add_clipped_gradients(sums, self._compute_unit_gradients(batch, chunk))
        return list(sums.values()), finite_count

    def _iter_chunks(self, units: Sequence[Unit]) -> Iterator[list[Unit]]:
        """Yield as many units as fit into one micro-batch, or a single unit that needs several."""
        chunk: list[Unit] = []
        for unit in units:
            if chunk and (sum(map(len, chunk)) + len(unit)) * self._draw_count > self._max_row_count:
                yield chunk
                chunk = []
            chunk.append(unit)
        if chunk:
            yield chunk

    def _compute_unit_gradients(self, batch: TrainingBatch, chunk: Sequence[Unit]) -> UnitGradients:
        image_indices = [index for unit in chunk for index in unit]
        image_units = [unit_index for unit_index, unit in enumerate(chunk) for _ in unit]
        weights = torch.tensor([1 / (len(unit) * self._draw_count) for unit in chunk for _ in unit])
        max_image_count = max(1, self._max_row_count // self._draw_count)
        gradients: UnitGradients = {}
        for first_image in range(0, len(image_indices), max_image_count):
            images = slice(first_image, first_image + max_image_count)
            for first_draw in range(0, self._draw_count, self._max_row_count):
                draw_count = min(self._max_row_count, self._draw_count - first_draw)
                compute_loss = partial(self._compute_loss, batch, image_indices[images], weights[images], draw_count)
                self._computer.accumulate(gradients, compute_loss, image_units[images], draw_count)
        return gradients

    def _compute_loss(
        self, batch: TrainingBatch, image_indices: Sequence[int], weights: Tensor, draw_count: int
    ) -> Tensor:
        with self._accelerator.autocast():
            inputs = draw_private_inputs(self._model, batch, image_indices, draw_count)
            losses = run_forward_pass(self._model, inputs).losses
        return (losses.view(-1, draw_count) * weights.to(losses.device)[:, None]).sum()

    def _add_clipped_gradients(self, sums: dict[Tensor, Tensor], gradients: UnitGradients) -> Tensor:
        """Return the number of units whose gradient is finite."""
        # On the CPU, `sum` is accurate for millions of values, whereas `norm` underestimates.
        norms = torch.stack([rows.flatten(1).square().sum(dim=1) for rows in gradients.values()]).sum(dim=0).sqrt()
        is_finite = norms.isfinite()
        factors = torch.where(is_finite, (self._clipping_norm / norms).clamp(max=1), 0)
        has_nonfinite_rows = not is_finite.all()
        for parameter, rows in gradients.items():
            if has_nonfinite_rows:
                rows[~is_finite] = 0
            sums[parameter] += (factors @ rows.flatten(1)).view(parameter.shape)
        return is_finite.sum()
