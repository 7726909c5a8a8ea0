"""The training of one group of reference models or replicas."""

import statistics
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from noiseprobe.config.sizes import format_resolution
from noiseprobe.config.spec import AuditSpec
from noiseprobe.data.shards import Shard
from noiseprobe.errors import DivergenceError, NoiseprobeError
from noiseprobe.models.model_ref import ModelRef
from noiseprobe.models.resolver import ModelResolver
from noiseprobe.models.runtime.loading import load_trainable_model
from noiseprobe.models.runtime.networks import validate_against_base
from noiseprobe.references.batches import BatchSchedule, ReplicaSchedule, spool_samples
from noiseprobe.references.fitting import FitMonitor, TargetFit
from noiseprobe.references.planning import TrainingGroup
from noiseprobe.references.recipe import Recipe
from noiseprobe.references.stacking import LoraStack
from noiseprobe.references.storage import save_reference
from noiseprobe.store import Ref, Store
from noiseprobe.store.layout import REFERENCE_CHECKPOINTS_DIRECTORY
from noiseprobe.training.checkpoints import Checkpoint
from noiseprobe.training.config import TrainingConfig, get_default_batch_size
from noiseprobe.training.defenses.distill import DistillDefense
from noiseprobe.training.defenses.registry import create_defenses
from noiseprobe.training.loop import TrainingTask, create_accelerator, run_training_steps, select_weight_precision
from noiseprobe.training.lora import list_attention_modules
from noiseprobe.utils.files import write_private_file
from noiseprobe.utils.hashing import derive_seed

MAX_EPOCH_FACTOR = 4  # the most by which replicas are trained longer than the target, in order to reach its fit


@torch.inference_mode(False)  # also enables gradients, which a caller of the Python API may have disabled
def train_group(
    spec: AuditSpec,
    store: Store,
    resolver: ModelResolver,
    base: ModelRef,
    shards: Sequence[Ref],
    group: TrainingGroup,
    target_fit: TargetFit | None = None,
) -> None:
    """Train the models of `group` from `base` on their images in `shards`, and store them.

    An interrupted call resumes from a checkpoint in the store. Replicas need `target_fit`, which ends their training.
    """
    recipe, model_count, seed = group.recipe, len(group.keys), derive_seed(group.keys)
    samples = spool_samples((Shard.unpack(store.get(ref)) for ref in shards), group.training_sets)
    batch_size = model_count * (recipe.batch_size or get_default_batch_size(samples[0].size))
    epoch_factor = MAX_EPOCH_FACTOR if group.replicas and group.replicas.has_epochs else 1
    schedule = (
        ReplicaSchedule(samples, batch_size, epoch_factor * recipe.epochs, seed, model_count)
        if group.replicas
        else BatchSchedule(samples, batch_size, recipe.epochs, seed)
    )
    accelerator = create_accelerator(spec.device, "fp32" if spec.precision == "fp32" else "auto")
    model = load_trainable_model(
        resolver.resolve_local_paths(base), select_weight_precision(accelerator, base, recipe.lora_rank)
    )
    config = TrainingConfig(
        **recipe.model_dump(include={"lora_rank", "defense", "ss_criterion", "ss_threshold", "teachers", "ema"}),
        resolution=format_resolution(sample.size for sample in samples),
        steps=schedule.step_count,
        batch_size=batch_size,
        processes=1,
        learning_rate=recipe.learning_rate or recipe.relative_learning_rate / _compute_median_width(model.denoiser),
        seed=seed,
    )
    if base.family_info.is_large:
        model.denoiser.enable_gradient_checkpointing()
    torch.manual_seed(seed)
    stack, target = None, resolver.resolve_local_paths(target_fit.target) if target_fit else None
    if recipe.lora_rank:
        stack = LoraStack(model.denoiser, model_count, recipe.lora_rank, _list_layers(model.denoiser, recipe, target))
    model.denoiser = stack.denoiser if stack else model.denoiser.requires_grad_(True)

    route_rows = stack.route_rows if stack else lambda model_indices: None
    defenses = create_defenses(config)
    for defense in defenses:
        if isinstance(defense, DistillDefense):  # The samples are in digest order, so these folds are random.
            defense.folds = np.arange(len(samples)) % (recipe.teachers or 1)
    task = TrainingTask(
        group.title,
        partial(schedule.iter_batches, defenses),
        # The decay removes the optimizer's noise from the references' scores. Replicas keep it, as the target does.
        decays_learning_rate=not group.replicas and not recipe.ema,
        before_forward=lambda step, rows: route_rows(
            [sample.model_index for sample in schedule.get_samples(step)[rows]]
        ),
    )
    if target_fit:
        recipe_steps = max(1, round(schedule.step_count / epoch_factor)) if epoch_factor > 1 else None
        monitor = FitMonitor(model, target_fit, group.training_sets, route_rows, recipe_steps, config, spec.seed)
        task = replace(task, is_finished=monitor.is_finished)
    checkpoint_name = f"{REFERENCE_CHECKPOINTS_DIRECTORY}/{group.keys[0]}"
    checkpoint = _open_checkpoint(store, checkpoint_name, resolver.downloads.create_scratch_directory())
    try:
        step_count = run_training_steps(model, task, config, defenses, accelerator, checkpoint)
    except DivergenceError:
        raise NoiseprobeError(
            f"{group.title}: the loss became NaN or infinite at the learning rate {config.learning_rate:g}; "
            "set a lower `learning_rate` in the setting `reference`"
        ) from None
    for index, key in enumerate(group.keys):
        weights = stack.get_weights(index, base.family_info.denoiser) if stack else model.denoiser.state_dict()
        save_reference(store, key, weights, step_count * batch_size / len(samples))
    checkpoint.remove()
    store.backend.delete(checkpoint_name)


def _list_layers(denoiser: Any, recipe: Recipe, target: ModelRef | None) -> list[str]:
    """Return the names of the modules that the LoRAs of `recipe` adapt. `target` must have this process's paths."""
    if recipe.lora_layers == "attention":
        return list_attention_modules(denoiser)
    names = [
        name
        for name, module in denoiser.named_modules()
        # PEFT splits the ranks of a grouped convolution among its groups, so such LoRAs cannot be stacked.
        if isinstance(module, torch.nn.Linear) or (isinstance(module, torch.nn.Conv2d) and module.groups == 1)
    ]
    if recipe.lora_layers == "all" or not target:
        return names
    layers = (layer.layer for layer in validate_against_base(target) if layer.part == target.family_info.denoiser)
    return sorted({name for layer in layers for name in layer.module_names}.intersection(names))


def _compute_median_width(denoiser: Any) -> float:
    widths = [module.in_features for module in denoiser.modules() if isinstance(module, torch.nn.Linear)]
    return float(statistics.median(widths))


def _open_checkpoint(store: Store, name: str, directory: Path) -> Checkpoint:
    """Return a checkpoint in `directory` that starts as a copy of the object `name`, and replaces it at each save."""

    def upload_checkpoint(path: Path) -> None:
        store.backend.delete(name)
        store.backend.create(name, path.read_bytes())

    checkpoint = Checkpoint(directory, name, None, upload_checkpoint)
    if data := store.backend.read(name):
        write_private_file(checkpoint.path, data)
    return checkpoint
