"""The operations on a model that each exposure allows an attacker."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from torch import Tensor

from noiseprobe.config.sizes import Size
from noiseprobe.data.preprocessing import Pixels
from noiseprobe.diffusion.sampling import TextEmbeddings
from noiseprobe.diffusion.schedules import Schedule
from noiseprobe.diffusion.settings import InversionConfig, SamplingConfig


class ImageGenerator(Protocol):
    """The `api` exposure: the attacker supplies the initial noise and a prompt, and receives only the final image."""

    def get_noise_shape(self, size: Size) -> tuple[int, int, int]:
        """Return the channels, height and width of the initial noise for an image of `size`."""

    def generate(self, noise: Tensor, prompts: Sequence[str], sampling: SamplingConfig) -> Tensor:
        """Generate one image for each row of `noise`.

        Args:
            noise: The initial noise with unit variance: a batch of tensors of the shape from `get_noise_shape`.
            prompts: One prompt for each row.
            sampling: The step count, guidance scale and scheduler.

        Returns:
            Channels-last RGB images in [0, 1], with NaN wherever the model's output was not finite.
        """


class Denoiser(ImageGenerator, Protocol):
    """The `weights` exposure: the attacker has full access to the networks."""

    schedule: Schedule

    def encode(self, pixels: Pixels) -> Tensor:
        """Return the mean latents of channels-last 8-bit RGB images."""

    def decode(self, latents: Tensor) -> Tensor:
        """Return the images for `latents`, in the format that `generate` returns."""

    def embed(self, prompts: Sequence[str]) -> TextEmbeddings:
        """Return the conditioning tensors with one row for each prompt, or none for an unconditional model."""

    def predict(self, latents: Tensor, timesteps: Tensor, text_embeddings: TextEmbeddings) -> Tensor:
        """Run the denoiser once.

        Args:
            latents: A batch of noisy latents.
            timesteps: The model's timestep for each latent, or one timestep for all of them.
            text_embeddings: The result of `embed`.

        Returns:
            The float32 prediction, of the type `schedule.prediction_type`.
        """

    def use_float32(self) -> AbstractContextManager[None]:
        """Return a context in which `predict` computes in float32, regardless of the precision of the weights."""

    def invert(self, pixels: Pixels, prompts: Sequence[str], inversion: InversionConfig) -> Tensor:
        """Return the initial noise from which sampling with `prompts` approximately reproduces `pixels`."""

    def list_weights(self) -> list[Tensor]:
        """Return the parameters of the denoiser and the text encoders."""


class FeatureEncoder(Protocol):
    """A public image encoder, which is available to any attacker."""

    def extract_tokens(self, pixels: Tensor) -> Tensor:
        """Return features of shape (image, token, channel) for channels-last 8-bit RGB images."""
