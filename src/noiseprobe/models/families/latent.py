"""The base class of the text-to-image families: a VAE and text encoders, with cached outputs."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from noiseprobe.data.preprocessing import Pixels
from noiseprobe.diffusion.sampling import TextEmbeddings
from noiseprobe.models.families.base import LocalModel
from noiseprobe.models.families.registry import get_tokenizer_name, is_text_encoder
from noiseprobe.models.model_ref import ModelRef
from noiseprobe.models.runtime.device import DeviceConfig, map_batches
from noiseprobe.models.runtime.tensor_cache import TensorCache
from noiseprobe.models.runtime.tokenizers import load_tokenizer
from noiseprobe.utils.hashing import hash_bytes


class LatentModel(LocalModel):
    """A latent diffusion model. A subclass implements `encode_prompts` and `forward`."""

    primary_tokenizer = "tokenizer"  # the tokenizer that corresponds to the first positions of the "tokens" embedding

    def __init__(self, ref: ModelRef, device_config: DeviceConfig, networks: dict[str, Any]) -> None:
        super().__init__(ref, device_config, networks)
        self.vae = networks["vae"]
        shift_factor = self.vae.config.get("shift_factor") if ref.family_info.is_flow_matching else None
        self._latent_shift = float(shift_factor or 0)
        for part in filter(is_text_encoder, networks):
            self.frozen_parts[get_tokenizer_name(part)] = load_tokenizer(ref, part)
        # Keys cover a whole batch, so that earlier calls cannot change the rounding of an output.
        self._embedding_cache, self._latent_cache = TensorCache(), TensorCache()

    @abstractmethod
    def encode_prompts(self, prompts: Sequence[str]) -> TextEmbeddings:
        """Run the text encoders without caching. Do not use diffusers' `encode_prompt`, which logs long prompts."""

    def run_text_encoder(self, part: str, prompts: Sequence[str], token_count: int | None = None) -> Any:
        """Return the output of the text encoder `part`.

        Args:
            part: The encoder's name in the pipeline.
            prompts: The prompts, which are padded or truncated.
            token_count: The sequence length, for T5. If None, as for CLIP, it is the encoder's maximum, and the output
                includes the hidden states.
        """
        encoder, tokenizer = self.frozen_parts[part], self.frozen_parts[get_tokenizer_name(part)]
        length = token_count or min(tokenizer.model_max_length, encoder.config.max_position_embeddings)
        tokens = tokenizer([*prompts], padding="max_length", max_length=length, truncation=True, return_tensors="pt")
        tokens = tokens.to(self.device_config.device)
        mask = tokens.attention_mask if getattr(encoder.config, "use_attention_mask", False) else None
        return encoder(tokens.input_ids, attention_mask=mask, output_hidden_states=not token_count)

    def embed(self, prompts: Sequence[str]) -> TextEmbeddings:
        unique_prompts = tuple(dict.fromkeys(prompts))
        embeddings = self._embedding_cache.get_or_compute(unique_prompts, lambda: self.encode_prompts(unique_prompts))
        indices = [unique_prompts.index(prompt) for prompt in prompts]
        return {name: torch.stack([tensor[index] for index in indices]) for name, tensor in embeddings.items()}

    def get_token_texts(self, prompt: str) -> list[str | None]:
        """Return the text of each token of `prompt` with its leading whitespace, or None for a special token."""
        tokenizer = self.frozen_parts[self.primary_tokenizer]
        spans = [(0, 0), *tokenizer(prompt, truncation=True, return_offsets_mapping=True).offset_mapping]
        return [
            prompt[previous_end:end] if end > start else None for (_, previous_end), (start, end) in pairwise(spans)
        ]

    def to_latents(self, images: Tensor) -> Tensor:
        means = self._run_vae(lambda batch: self.encode_posterior(batch)[0], images, images[0, 0].numel())
        return self.normalize_latents(means)

    def to_images(self, latents: Tensor) -> Tensor:
        image_area = latents[0, 0].numel() * self.ref.geometry.downscale_factor**2
        return self._run_vae(self.decode_vae_latents, self.denormalize_latents(latents), image_area)

    def encode_posterior(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return the mean and the standard deviation of the VAE latents on which the denoiser is trained."""
        posterior = self.vae.encode(images).latent_dist
        return posterior.mean, posterior.std

    def decode_vae_latents(self, vae_latents: Tensor) -> Tensor:
        images: Tensor = self.vae.decode(vae_latents).sample
        return images

    def normalize_latents(self, vae_latents: Tensor) -> Tensor:
        """Convert the VAE's latents to the denoiser's."""
        return (vae_latents - self._latent_shift) * float(self.vae.config.scaling_factor)

    def denormalize_latents(self, latents: Tensor) -> Tensor:
        return latents / float(self.vae.config.scaling_factor) + self._latent_shift

    def encode(self, pixels: Pixels) -> Tensor:
        encode, key = super().encode, ("mean", _compute_cache_key(pixels))
        return self._latent_cache.get_or_compute(key, lambda: {"mean": encode(pixels)})["mean"]

    def sample_training_inputs(self, pixels: Pixels, prompts: Sequence[str]) -> tuple[Tensor, TextEmbeddings]:
        """Sample each image's posterior. Images and prompts are cached singly, since batches differ between steps."""
        posterior = concatenate_batches([self._get_posterior(image[None]) for image in pixels])
        mean, std = posterior["mean"], posterior["std"]
        latents = mean + std * torch.randn(mean.shape).to(mean.device, non_blocking=True)
        return self.normalize_latents(latents), concatenate_batches([self.embed([prompt]) for prompt in prompts])

    def _get_posterior(self, pixels: Pixels) -> Mapping[str, Tensor]:
        def compute_posterior() -> dict[str, Tensor]:
            mean, std = self.encode_posterior(self.normalize_pixels(pixels).to(self.vae.dtype))
            return {"mean": mean.to(torch.float32, copy=True), "std": std.float()}

        return self._latent_cache.get_or_compute(("posterior", _compute_cache_key(pixels)), compute_posterior)

    def _run_vae(self, function: Callable[[Tensor], Tensor], inputs: Tensor, image_area: int) -> Tensor:
        """Apply `function` in batches that are sized for the VAE, which runs at the full image resolution."""
        first_layer_width = len(next(self.vae.encoder.parameters()))
        batch_size = self.device_config.estimate_batch_size(first_layer_width * image_area)
        outputs = map_batches(lambda rows: function(inputs[rows].to(self.vae.dtype)).float(), len(inputs), batch_size)
        return torch.cat(list(outputs))


def _compute_cache_key(pixels: Pixels) -> tuple[tuple[int, ...], str]:
    return pixels.shape, hash_bytes(pixels.tobytes())


def concatenate_batches(batches: Sequence[Mapping[str, Tensor]]) -> dict[str, Tensor]:
    return {name: torch.cat([batch[name] for batch in batches]) for name in batches[0]}
