"""The training loop, built on accelerate."""

import copy
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from torch import Tensor

from noiseprobe.config.types import Precision
from noiseprobe.errors import DivergenceError
from noiseprobe.models.families.base import LocalModel
from noiseprobe.models.model_ref import ModelRef
from noiseprobe.models.runtime.device import DeviceConfig
from noiseprobe.training.batches import iter_batches
from noiseprobe.training.checkpoints import Checkpoint
from noiseprobe.training.config import TrainingConfig
from noiseprobe.training.defenses.base import Defense, TrainingContext, TrainingStage
from noiseprobe.training.gradients import GradientAccumulator
from noiseprobe.training.lora import attach_lora
from noiseprobe.training.losses import LossTotals, TrainingBatch
from noiseprobe.training.saving import is_adapter_only
from noiseprobe.training.weights import Weights, copy_weights, use_weights
from noiseprobe.utils.hashing import derive_seed
from noiseprobe.utils.progress import log_message, track_progress

LOG_POINT_COUNT = 100

MetricsCallback = Callable[[Mapping[str, float], int], None]


@dataclass(frozen=True)
class TrainingTask:
    """The data and the schedule of `run_training_steps`.

    Attributes:
        title: The label of the progress bar.
        iter_batches: Yields the batches of a stage, starting at the given step.
        decays_learning_rate: Whether the learning rate falls linearly to zero.
        before_forward: Receives the step and the rows of each micro-batch, before its forward pass.
        is_finished: Receives the completed step count before each step, and returns whether to stop early.
    """

    title: str
    iter_batches: Callable[[TrainingStage, int], Iterator[TrainingBatch]]
    decays_learning_rate: bool = False
    before_forward: Callable[[int, slice], None] = lambda step, rows: None
    is_finished: Callable[[int], bool] = lambda completed_steps: False


def create_accelerator(device: str, precision: Precision) -> Accelerator:
    """Return an accelerator for `device`. On a GPU that supports it, the precision `auto` means bf16."""
    device_config = DeviceConfig.select(device, precision)
    mixed_precision = "no" if device_config.precision == "fp32" else device_config.precision
    if device_config.device.type == "cuda":
        if device_config.device.index is not None:
            torch.cuda.set_device(device_config.device)
        if precision == "auto" and torch.cuda.is_bf16_supported(including_emulation=False):
            mixed_precision = "bf16"
    # Without a reset, accelerate keeps the first call's device and precision for the whole process.
    if not torch.distributed.is_initialized():
        AcceleratorState._reset_state(reset_partial_state=True)
    return Accelerator(mixed_precision=mixed_precision, cpu=device_config.device.type == "cpu")


def select_weight_precision(accelerator: Accelerator, base: ModelRef, lora_rank: int | None) -> DeviceConfig:
    """Return the device and the precision to load `base` in. Flux's frozen weights would take 67 GB in float32."""
    has_bf16_weights = is_adapter_only(base, lora_rank) and accelerator.mixed_precision == "bf16"
    return DeviceConfig(accelerator.device, "bf16" if has_bf16_weights else "fp32")


def train_denoiser(
    context: TrainingContext,
    config: TrainingConfig,
    defenses: Sequence[Defense],
    checkpoint: Checkpoint,
    log_metrics: MetricsCallback | None,
    extra_log_steps: Collection[int] = (),
) -> None:
    """Train the denoiser of `context.load_model()` in place, starting from `checkpoint` if it exists.

    Args:
        context: The model and the training images. With `config.lora_rank`, the adapter is left attached.
        config: The hyperparameters, after the defenses' calibration.
        defenses: The defenses of `config`.
        checkpoint: The file that the training state is restored from and saved to.
        log_metrics: A callback that receives the metrics and the completed step count of the last stage, up to
            LOG_POINT_COUNT times. During the call, the model has the weights that training would return at that step.
        extra_log_steps: Further completed step counts at which `log_metrics` is called.

    Raises:
        NoiseprobeError: If the loss is not finite, or if memory runs out and the batch cannot be split.
    """
    model, accelerator = context.load_model(), context.accelerator
    torch.manual_seed(config.seed)
    model.denoiser = (
        attach_lora(model.denoiser, config.lora_rank) if config.lora_rank else model.denoiser.requires_grad_(True)
    )
    for defense in defenses:
        defense.load_data(context)
    task = TrainingTask(
        "fine-tuning",
        partial(iter_batches, context.entries, context.preprocessor, config, defenses, accelerator.process_index),
    )
    run_training_steps(model, task, config, defenses, accelerator, checkpoint, log_metrics, extra_log_steps)


def run_training_steps(
    model: LocalModel,
    task: TrainingTask,
    config: TrainingConfig,
    defenses: Sequence[Defense],
    accelerator: Accelerator,
    checkpoint: Checkpoint,
    log_metrics: MetricsCallback | None = None,
    extra_log_steps: Collection[int] = (),
) -> int:
    """Optimize the parameters of `model.denoiser` that require gradients, and return the last stage's step count.

    The arguments are as in `train_denoiser`.
    """
    denoiser = model.denoiser.train().to(memory_format=torch.channels_last)
    model.freeze_unused_parameters()
    for defense in defenses:
        defense.freeze_parameters(denoiser)
    parameters = [parameter for parameter in denoiser.parameters() if parameter.requires_grad]
    for defense in defenses:
        # The copy keeps the plain denoiser, whose calls do not synchronize the processes.
        defense.start_training(copy.copy(model), parameters)
    stages = [stage for defense in defenses for stage in defense.list_preceding_stages()]
    stages.append(TrainingStage(task.title, config.steps))
    optimizer: torch.optim.Optimizer = torch.optim.AdamW(parameters, lr=config.learning_rate, fused=True)
    for defense in defenses:
        optimizer = defense.wrap_optimizer(optimizer, denoiser)
    if first_step := checkpoint.restore(parameters, optimizer, defenses):
        stage = stages[checkpoint.stage_index]
        log_message(f"resuming from step {first_step:,} of {stage.step_count:,} ({stage.title})")
    model.denoiser, optimizer = accelerator.prepare(denoiser, optimizer)
    accumulator = GradientAccumulator(model, parameters, defenses, accelerator, config.batch_size, task.before_forward)

    def run_step(stage: TrainingStage, batch: TrainingBatch) -> Tensor:
        if task.decays_learning_rate:
            for parameter_group in optimizer.param_groups:
                parameter_group["lr"] = config.learning_rate * (1 - batch.step / stage.step_count)
        defense_totals = (defense.compute_gradients(batch) for defense in defenses)
        totals, has_gradients = next((totals for totals in defense_totals if totals is not None), None), True
        if totals is None:
            seed = derive_seed(config.seed, batch.step, accelerator.process_index, *stage.seed_labels)
            totals, has_gradients = accumulator.compute_gradients(batch, seed)
        if has_gradients:
            optimizer.step()
        optimizer.zero_grad()
        return totals

    def run_stage(stage: TrainingStage, completed_steps: int) -> int:
        # The totals stay on the device between logged steps, because reading them synchronizes it.
        running_totals = torch.zeros(len(LossTotals._fields), device=accelerator.device)
        log_interval = math.ceil(stage.step_count / LOG_POINT_COUNT)
        with track_progress(stage.title, stage.step_count - completed_steps) as advance_progress:
            for batch in task.iter_batches(stage, completed_steps):
                if task.is_finished(batch.step) or any(defense.is_finished(batch.step) for defense in defenses):
                    advance_progress(stage.step_count - batch.step)
                    break
                running_totals += run_step(stage, batch)
                completed_steps = batch.step + 1
                for index, defense in enumerate(defenses):
                    defense.after_step(stage, completed_steps, _select_weights(parameters, defenses[:index]))
                if completed_steps % log_interval == 0 or completed_steps in (stage.step_count, *extra_log_steps):
                    metrics = _compute_metrics(LossTotals(*running_totals.tolist()), defenses, completed_steps)
                    running_totals.zero_()
                    if log_metrics and stage is stages[-1]:
                        with use_weights(parameters, _select_weights(parameters, defenses)):
                            log_metrics(metrics, completed_steps)
                if accelerator.is_main_process and checkpoint.is_due(completed_steps):
                    checkpoint.save(completed_steps, parameters, optimizer, defenses)
                advance_progress(1)
        copy_weights(parameters, _select_weights(parameters, defenses))
        return completed_steps

    for stage in stages[checkpoint.stage_index : -1]:
        run_stage(stage, first_step)
        for defense in defenses:
            defense.after_stage()
        optimizer.state.clear()
        checkpoint.stage_index, first_step = checkpoint.stage_index + 1, 0
    step_count = run_stage(stages[-1], first_step)
    model.denoiser = accelerator.unwrap_model(model.denoiser, keep_fp32_wrapper=False).eval()
    return step_count


def _select_weights(weights: Weights, defenses: Sequence[Defense]) -> Weights:
    for defense in defenses:
        weights = defense.select_weights(weights)
    return weights


def _compute_metrics(totals: LossTotals, defenses: Sequence[Defense], completed_steps: int) -> dict[str, float]:
    if not math.isfinite(totals.loss_sum):
        raise DivergenceError(f"the loss became NaN or infinite by step {completed_steps}; lower --learning-rate")
    metrics = {"train/loss": totals.loss_sum / totals.unmasked_count} if totals.unmasked_count else {}
    for defense in defenses:
        metrics |= defense.get_metrics(totals)
    return metrics
