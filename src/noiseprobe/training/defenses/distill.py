"""The `distill` defense: a student that learns each image from a teacher that was not trained on it."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from noiseprobe.data.array_types import IntArray
from noiseprobe.errors import InputError
from noiseprobe.models.families.base import LocalModel
from noiseprobe.training.config import TrainingConfig
from noiseprobe.training.defenses.base import Defense, TrainingContext, TrainingStage
from noiseprobe.training.losses import DenoiserInputs
from noiseprobe.training.weights import Weights, clone_weights, copy_weights, pack_weights, unpack_weights, use_weights
from noiseprobe.utils.hashing import hash_values


class DistillDefense(Defense):
    """Divides the images into folds, and trains teacher i on all folds except i. The student's target for an image
    is the prediction of its fold's teacher, never the true noise.

    Attributes:
        folds: The fold of each training image.
    """

    folds: IntArray

    @classmethod
    def calibrate(cls, config: TrainingConfig, context: TrainingContext) -> tuple[TrainingConfig, dict[str, Any]]:
        folds = assign_folds(context, context.spec.teachers, config.seed)
        updates = {"teachers": context.spec.teachers, "partition_digest": hash_values(context.digests, folds.tolist())}
        return config.model_copy(update=updates), {}

    def load_data(self, context: TrainingContext) -> None:
        self.folds = assign_folds(context, context.spec.teachers, self.config.seed)

    def start_training(self, model: LocalModel, parameters: Weights) -> None:
        assert self.config.teachers
        self._model, self._parameters, self._teacher_count = model, parameters, self.config.teachers
        self._initial_weights = [parameter.detach().to("cpu", copy=True) for parameter in parameters]
        self._teachers: list[Weights] = []

    def list_preceding_stages(self) -> list[TrainingStage]:
        """Each teacher is trained for the fine-tune's number of epochs."""
        training_sets = (np.flatnonzero(self.folds != fold).tolist() for fold in range(self._teacher_count))
        return [
            TrainingStage(
                f"training teacher {fold + 1} of {self._teacher_count}",
                math.ceil(self.config.steps * len(indices) / len(self.folds)),
                indices,
            )
            for fold, indices in enumerate(training_sets)
        ]

    def after_stage(self) -> None:
        self._teachers.append(clone_weights(self._parameters))
        copy_weights(self._parameters, self._initial_weights)

    @torch.no_grad()
    def transform_inputs(self, inputs: DenoiserInputs) -> DenoiserInputs:
        if not self._is_student_training:
            return inputs
        folds, latents = self.folds[inputs.entry_indices], inputs.noised_latents.latents
        target = torch.empty_like(inputs.target)
        for fold in np.unique(folds):
            rows = torch.from_numpy(np.flatnonzero(folds == fold)).to(latents.device, non_blocking=True)
            text_embeddings = {name: values[rows] for name, values in inputs.text_embeddings.items()}
            with self._use_teacher(fold):
                target[rows] = self._model.predict(latents[rows], inputs.model_timesteps[rows], text_embeddings)
        return replace(inputs, target=target)

    def state_dict(self) -> dict[str, Tensor]:
        state = {"teacher_count": torch.tensor(len(self._teachers))}
        for fold, weights in enumerate(self._teachers):
            state |= pack_weights(f"teacher_{fold}", weights)
        return state

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        folds = range(int(state["teacher_count"]))
        self._teachers = [unpack_weights(f"teacher_{fold}", state, self._parameters) for fold in folds]

    @property
    def _is_student_training(self) -> bool:
        return len(self._teachers) == self._teacher_count

    @contextmanager
    def _use_teacher(self, fold: int) -> Iterator[None]:
        self._model.denoiser.eval()
        try:
            with use_weights(self._parameters, self._teachers[fold]):
                yield
        finally:
            self._model.denoiser.train()


def assign_folds(context: TrainingContext, fold_count: int, seed: int) -> IntArray:
    """Return each training image's fold. Whole units go to the smallest fold, the largest units first."""
    _, first_rows, units, unit_sizes = np.unique(
        context.units[: len(context.entries)], return_index=True, return_inverse=True, return_counts=True
    )
    if len(unit_sizes) < fold_count:
        raise InputError(
            f"--defense distill: {fold_count} teachers need at least {fold_count} independent images, but the groups "
            f"and near-duplicates of {context.spec.data} leave {len(unit_sizes)}"
        )
    sort_keys = [
        (-size, hash_values(seed, "folds", context.digests[row]))
        for size, row in zip(unit_sizes, first_rows, strict=True)
    ]
    unit_folds, fold_sizes = np.empty(len(unit_sizes), np.int64), np.zeros(fold_count)
    for unit in sorted(range(len(unit_sizes)), key=sort_keys.__getitem__):
        unit_folds[unit] = fold_sizes.argmin()
        fold_sizes[unit_folds[unit]] += unit_sizes[unit]
    return unit_folds[units]
