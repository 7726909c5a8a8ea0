"""The base class of all models with local weights."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor

from noiseprobe.config.sizes import Size
from noiseprobe.data.preprocessing import Pixels
from noiseprobe.diffusion.flows import FlowSchedule
from noiseprobe.diffusion.sampling import (
    TextEmbeddings,
    VectorField,
    create_conditional_field,
    create_guided_field,
    integrate_field,
)
from noiseprobe.diffusion.schedules import NoiseSchedule, Schedule
from noiseprobe.diffusion.settings import InversionConfig, SamplingConfig
from noiseprobe.errors import InputError
from noiseprobe.models.families.registry import is_text_encoder
from noiseprobe.models.model_ref import ModelRef
from noiseprobe.models.runtime.device import DeviceConfig
from noiseprobe.models.runtime.tf32 import disable_tf32
from noiseprobe.models.runtime.upcast import UpcastMode


def read_schedule(ref: ModelRef) -> Schedule:
    """Build the model's schedule from its scheduler config, without loading any weights."""
    family = ref.family_info
    try:
        if family.is_flow_matching:
            patch_size = ref.geometry.size_multiple // ref.geometry.downscale_factor
            return FlowSchedule(
                ref.scheduler,
                patch_size,
                has_uniform_sigmas=family.has_uniform_sigmas,
                has_empirical_shift=family.has_empirical_shift,
            )
        return NoiseSchedule(ref.scheduler, is_latent=family.has_vae, force_steps_offset=family.forces_steps_offset)
    except (InputError, NotImplementedError, TypeError, ValueError) as error:
        raise InputError(f"{ref.name}, scheduler_config.json: {error}") from None


class LocalModel(ABC):
    """A `Denoiser` whose networks run in the configured precision, while latents and predictions are float32.

    Args:
        ref: The resolved model.
        device_config: The device and precision of `networks`.
        networks: The loaded networks, by part.
    """

    def __init__(self, ref: ModelRef, device_config: DeviceConfig, networks: dict[str, Any]) -> None:
        self.ref = ref
        self.device_config = device_config
        self._compute_dtype = device_config.dtype
        self.schedule = read_schedule(ref)
        self.denoiser = networks[ref.family_info.denoiser]
        self.config = self.denoiser.config  # training wraps the denoiser, and a wrapper may hide its `config`
        self.frozen_parts = {part: network for part, network in networks.items() if part != ref.family_info.denoiser}

    @abstractmethod
    def to_latents(self, images: Tensor) -> Tensor:
        """Return the mean latents of channels-first RGB `images` in [-1, 1]."""

    @abstractmethod
    def to_images(self, latents: Tensor) -> Tensor:
        """Return channels-first RGB images on the scale of [-1, 1], without clamping."""

    @abstractmethod
    def embed(self, prompts: Sequence[str]) -> TextEmbeddings:
        """Return the conditioning tensors with one row for each prompt, or none for an unconditional model."""

    @abstractmethod
    def forward(self, latents: Tensor, timesteps: Tensor, text_embeddings: TextEmbeddings) -> Any:
        """Call the denoiser with one timestep for each latent, and return its output tensor."""

    def optimize_for_inference(self) -> None:  # noqa: B027 - overriding is optional
        """Apply optimizations that are valid only if the weights no longer change."""

    def freeze_unused_parameters(self) -> None:  # noqa: B027 - overriding is optional
        """Freeze the denoiser's parameters that get no gradient, for which distributed training would wait."""

    def predict(self, latents: Tensor, timesteps: Tensor, text_embeddings: TextEmbeddings) -> Tensor:
        with self._enforce_precision():
            latents, timesteps = latents.to(self._compute_dtype), timesteps.expand(len(latents))
            output: Tensor = self.forward(latents, timesteps, text_embeddings)
        return output.float()

    def _enforce_precision(self) -> AbstractContextManager[None]:
        """Disable TF32 under float32. In half precision, a float32 part such as SDXL's VAE needs only the range."""
        return disable_tf32() if self._compute_dtype == torch.float32 else nullcontext()

    @contextmanager
    def use_float32(self) -> Iterator[None]:
        self._compute_dtype = torch.float32
        try:
            with nullcontext() if self.device_config.precision == "fp32" else UpcastMode():
                yield
        finally:
            self._compute_dtype = self.device_config.dtype

    def embed_empty_prompt(self) -> TextEmbeddings:
        """Return the embeddings for the unconditional branch of classifier-free guidance."""
        return self.embed([""])

    def list_weights(self) -> list[Tensor]:
        text_encoders = (network for part, network in self.frozen_parts.items() if is_text_encoder(part))
        return [weight for network in (self.denoiser, *text_encoders) for weight in network.parameters()]

    def get_noise_shape(self, size: Size) -> tuple[int, int, int]:
        return self.ref.geometry.get_noise_shape(size)

    def estimate_batch_size(self, size: Size) -> int:
        _, height, width = self.get_noise_shape(size)
        return self.device_config.estimate_batch_size(self.count_activations(height * width))

    def count_activations(self, latent_area: int) -> int:
        """Return the output size of the denoiser's first layer for one latent with `latent_area` positions."""
        return int(self.config.block_out_channels[0]) * latent_area

    def register_call_hook(self, callback: Callable[[], None]) -> AbstractContextManager[Any]:
        """Call `callback` after each denoiser call, until the returned context exits."""
        handle: AbstractContextManager[Any] = self.denoiser.register_forward_hook(lambda *_: callback())
        return handle

    def encode(self, pixels: Pixels) -> Tensor:
        with self._enforce_precision():
            return self.to_latents(self.normalize_pixels(pixels))

    def sample_training_inputs(self, pixels: Pixels, prompts: Sequence[str]) -> tuple[Tensor, TextEmbeddings]:
        """Return the latents and the text embeddings for one training step."""
        return self.encode(pixels), self.embed(prompts)

    def normalize_pixels(self, pixels: Pixels) -> Tensor:
        """Convert channels-last 8-bit images to channels-first float32 in [-1, 1] on the model's device."""
        images = torch.tensor(pixels, device=self.device_config.device).permute(0, 3, 1, 2).contiguous()
        return images.float() / 255 * 2 - 1

    def invert(self, pixels: Pixels, prompts: Sequence[str], inversion: InversionConfig) -> Tensor:
        latents = self.encode(pixels)
        vector_field = self.create_vector_field(prompts, inversion.guidance)
        return integrate_field(vector_field, self.schedule.create_inverter(inversion, latents.shape), latents)

    def generate(self, noise: Tensor, prompts: Sequence[str], sampling: SamplingConfig) -> Tensor:
        sampler = self.schedule.create_sampler(sampling, noise.shape)
        initial_latents = noise.to(self.device_config.device) * sampler.init_noise_sigma
        return self.decode(
            integrate_field(self.create_vector_field(prompts, sampling.guidance), sampler, initial_latents)
        )

    def decode(self, latents: Tensor) -> Tensor:
        with self._enforce_precision():
            images = self.to_images(latents)
        # Non-finite values become NaN, because clamping would turn an infinity into a valid pixel value.
        return torch.where(images.isfinite(), (images / 2 + 0.5).clamp(0, 1), torch.nan).permute(0, 2, 3, 1)

    def create_vector_field(self, prompts: Sequence[str], guidance: float) -> VectorField:
        """Return the prediction function that samplers integrate, with classifier-free guidance where it applies."""
        text_embeddings = self.embed(prompts)
        if self.ref.family_info.has_distilled_guidance:  # The user's guidance replaces the input of training.
            text_embeddings = {**text_embeddings, "guidance": torch.full_like(text_embeddings["guidance"], guidance)}
        if guidance == 1 or not self.ref.family_info.uses_cfg(self.ref.index):
            return create_conditional_field(self.predict, text_embeddings)
        combine = partial(self.apply_guidance, guidance=guidance)
        return create_guided_field(self.predict, text_embeddings, self.embed_empty_prompt(), combine)

    def apply_guidance(self, unconditional_output: Tensor, conditional_output: Tensor, guidance: float) -> Tensor:
        return unconditional_output + guidance * (conditional_output - unconditional_output)
