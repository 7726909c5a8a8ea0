"""Qwen-Image: Qwen2.5-VL, a video VAE, and a flow-matching transformer with packed patches and masked text."""

import math
from typing import Any

import torch
from diffusers.pipelines.qwenimage.pipeline_qwenimage import QwenImagePipeline
from torch import Tensor
from torch.nn import functional

from noiseprobe.diffusion.sampling import TextEmbeddings
from noiseprobe.models.families.language_model import LanguageConditionedModel
from noiseprobe.models.families.patches import pack_patches, unpack_patches
from noiseprobe.models.model_ref import ModelRef
from noiseprobe.models.runtime.device import DeviceConfig

TEXT_LENGTH_MULTIPLE = 64  # limits the number of input shapes for torch.compile


class QwenImage(LanguageConditionedModel):
    token_count = 512

    def __init__(self, ref: ModelRef, device_config: DeviceConfig, networks: dict[str, Any]) -> None:
        super().__init__(ref, device_config, networks)
        pipeline = QwenImagePipeline(None, None, None, None, None)  # The template is set by its constructor.
        self._template: str = pipeline.prompt_template_encode
        self._system_token_count: int = pipeline.prompt_template_encode_start_idx
        self._latent_mean, self._latent_std = (
            torch.tensor(self.vae.config[key], device=device_config.device).view(-1, 1, 1)
            for key in ("latents_mean", "latents_std")
        )
        # diffusers caches its own device copy, which could not be differentiated if it were made in inference mode.
        self.denoiser.pos_embed.pos_freqs = self.denoiser.pos_embed.pos_freqs.to(device_config.device)

    def format_prompt(self, prompt: str) -> str:
        return self._template.format(prompt)

    def tokenize_text(self, text: str, **options: Any) -> Any:
        max_length = self._system_token_count + self.token_count
        return self.frozen_parts["tokenizer"](text, max_length=max_length, truncation=True, **options)

    def encode_tokens(self, tokens: Any) -> TextEmbeddings:
        states = self.run_language_model(tokens).last_hidden_state[:, self._system_token_count :]
        return {
            "tokens": functional.pad(states, (0, 0, 0, self.token_count - states.shape[1])),
            "mask": torch.arange(self.token_count, device=states.device)[None] < states.shape[1],
        }

    def get_token_texts(self, prompt: str) -> list[str | None]:
        return super().get_token_texts(prompt)[self._system_token_count :]

    def encode_posterior(self, images: Tensor) -> tuple[Tensor, Tensor]:
        mean, std = super().encode_posterior(images[:, :, None])  # a video of one frame
        return mean[:, :, 0], std[:, :, 0]

    def decode_vae_latents(self, vae_latents: Tensor) -> Tensor:
        return super().decode_vae_latents(vae_latents[:, :, None])[:, :, 0]

    def normalize_latents(self, vae_latents: Tensor) -> Tensor:
        return (vae_latents - self._latent_mean) / self._latent_std

    def denormalize_latents(self, latents: Tensor) -> Tensor:
        return latents * self._latent_std + self._latent_mean

    def apply_guidance(self, unconditional_output: Tensor, conditional_output: Tensor, guidance: float) -> Tensor:
        """Rescale each patch of the guided prediction to the norm that it has in `conditional_output`."""
        guided_output = super().apply_guidance(unconditional_output, conditional_output, guidance)
        guided_patches, conditional_patches = pack_patches(guided_output), pack_patches(conditional_output)
        ratios = conditional_patches.norm(dim=-1, keepdim=True) / guided_patches.norm(dim=-1, keepdim=True)
        return unpack_patches(guided_patches * ratios, guided_output.shape)

    def count_activations(self, latent_area: int) -> int:
        return int(self.denoiser.inner_dim * (latent_area // self.config.patch_size**2 + self.token_count))

    def freeze_unused_parameters(self) -> None:
        last_block = self.denoiser.transformer_blocks[-1]  # Its text output is discarded.
        last_block.attn.to_add_out.requires_grad_(False)
        last_block.txt_mlp.requires_grad_(False)

    def forward(self, latents: Tensor, timesteps: Tensor, text_embeddings: TextEmbeddings) -> Any:
        # The padding is masked, so removing it changes only the cost.
        max_length = int(text_embeddings["mask"].sum(dim=1).max())
        length = math.ceil(max_length / TEXT_LENGTH_MULTIPLE) * TEXT_LENGTH_MULTIPLE
        output = self.denoiser(
            pack_patches(latents),
            text_embeddings["tokens"][:, :length],
            text_embeddings["mask"][:, :length],
            timesteps / 1000,
            img_shapes=[[(1, *(side // self.config.patch_size for side in latents.shape[2:]))]],
            return_dict=False,
        )[0]
        return unpack_patches(output, latents.shape)
