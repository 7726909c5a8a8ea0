"""The `distill-samples` defense: a student that sees only the teachers' samples, and never a training image."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from noiseprobe.diffusion.sampling import integrate_field
from noiseprobe.diffusion.settings import SamplingConfig
from noiseprobe.training.defenses.base import TrainingContext
from noiseprobe.training.defenses.distill import DistillDefense
from noiseprobe.training.losses import DenoiserInputs
from noiseprobe.utils.hashing import derive_seed

SAMPLING = SamplingConfig(steps=10, guidance=1, scheduler="own")


class SampleDistillDefense(DistillDefense):
    """Replaces each image with one sample that its fold's teacher generates from its caption."""

    def load_data(self, context: TrainingContext) -> None:
        super().load_data(context)
        self._captions = [entry.caption for entry in context.entries]
        self._noise_shape = context.base.geometry.get_noise_shape(context.preprocessor.sizes[0])

    def transform_inputs(self, inputs: DenoiserInputs) -> DenoiserInputs:
        if not self._is_student_training:
            return inputs
        samples = self._samples[list(inputs.entry_indices)].to(inputs.target.device)
        return super().transform_inputs(replace(inputs, noised_latents=replace(inputs.noised_latents, clean=samples)))

    @cached_property
    @torch.no_grad()
    def _samples(self) -> Tensor:
        """The latents for all images. They follow from the teachers and the seed, so no checkpoint stores them."""
        model, batch_size = self._model, self.config.batch_size
        generator = torch.Generator().manual_seed(derive_seed(self.config.seed, "teachers' samples"))
        samples = torch.randn((len(self._captions), *self._noise_shape), generator=generator)
        for fold in range(self._teacher_count):
            indices = np.flatnonzero(self.folds == fold).tolist()
            for rows in (indices[start : start + batch_size] for start in range(0, len(indices), batch_size)):
                noise = samples[rows].to(model.device_config.device)
                sampler = model.schedule.create_sampler(SAMPLING, noise.shape)
                field = model.create_vector_field([self._captions[row] for row in rows], SAMPLING.guidance)
                with self._use_teacher(fold):
                    samples[rows] = integrate_field(field, sampler, noise * sampler.init_noise_sigma).cpu()
        return samples
