"""Flux.2: a language model's hidden states, batch-normalized latents, and a transformer with packed patches."""

from typing import Any, ClassVar

import torch
from diffusers.pipelines.flux2.pipeline_flux2 import format_input
from torch import Tensor

from noiseprobe.diffusion.sampling import TextEmbeddings
from noiseprobe.errors import InvalidModelError
from noiseprobe.models.families.language_model import LanguageConditionedModel
from noiseprobe.models.families.patches import PATCH_SIZE, pack_patches, unpack_patches
from noiseprobe.models.formats.key_mapping import FLUX_ATTENTION_RULES, TRANSFORMER_OUTPUT_RULES, KeyRules
from noiseprobe.models.model_ref import ModelRef
from noiseprobe.models.runtime.device import DeviceConfig


class Flux2Model(LanguageConditionedModel):
    """The parts that Flux.2 dev and Flux.2 klein have in common."""

    token_count = 512
    default_text_layers: ClassVar[tuple[int, ...]]  # the text encoder's layers whose outputs are concatenated

    def __init__(self, ref: ModelRef, device_config: DeviceConfig, networks: dict[str, Any]) -> None:
        super().__init__(ref, device_config, networks)
        if not self.frozen_parts["tokenizer"].chat_template:
            raise InvalidModelError(f"{ref.directory / 'tokenizer'}: the tokenizer's chat_template.jinja is missing")
        layer_count = networks["text_encoder"].config.get_text_config().num_hidden_layers
        self._text_layers = ref.metadata.conditioning.text_layers or self.default_text_layers
        if layer_count < max(self._text_layers):
            raise InvalidModelError(
                f"{ref.networks['text_encoder']}: has {layer_count} layers, "
                f"but {ref.family_info.pipelines[0]} reads the layers {self._text_layers}"
            )
        self._patch_mean = self.vae.bn.running_mean.float()
        self._patch_std = (self.vae.bn.running_var.float() + self.vae.config.batch_norm_eps).sqrt()

    def tokenize_text(self, text: str, **options: Any) -> Any:
        tokenizer = self.frozen_parts["tokenizer"]
        has_bos_token = bool(tokenizer.bos_token) and text.startswith(tokenizer.bos_token)
        options |= {"padding": "max_length", "max_length": self.token_count, "add_special_tokens": not has_bos_token}
        return tokenizer(text, truncation=True, **options)

    def encode_tokens(self, tokens: Any) -> TextEmbeddings:
        hidden_states = self.run_language_model(tokens, output_hidden_states=True).hidden_states
        return {"tokens": torch.cat([hidden_states[layer] for layer in self._text_layers], dim=-1)}

    def encode_posterior(self, images: Tensor) -> tuple[Tensor, Tensor]:
        mean, std = super().encode_posterior(images)
        return mean, torch.zeros_like(std)  # diffusers' scripts train on the mode

    def normalize_latents(self, vae_latents: Tensor) -> Tensor:
        return unpack_patches((pack_patches(vae_latents) - self._patch_mean) / self._patch_std, vae_latents.shape)

    def denormalize_latents(self, latents: Tensor) -> Tensor:
        return unpack_patches(pack_patches(latents) * self._patch_std + self._patch_mean, latents.shape)

    def count_activations(self, latent_area: int) -> int:
        return int(self.denoiser.inner_dim * (latent_area // PATCH_SIZE**2 + self.token_count))

    def forward(self, latents: Tensor, timesteps: Tensor, text_embeddings: TextEmbeddings) -> Any:
        def create_position_ids(*counts: int) -> Tensor:  # The axes are time, row, column and token.
            return torch.cartesian_prod(*(torch.arange(count, device=latents.device) for count in counts))

        output = self.denoiser(
            pack_patches(latents),
            text_embeddings["tokens"],
            timesteps / 1000,
            img_ids=create_position_ids(1, *(side // PATCH_SIZE for side in latents.shape[2:]), 1),
            txt_ids=create_position_ids(1, 1, 1, self.token_count),
            guidance=text_embeddings.get("guidance"),
            return_dict=False,
        )[0]
        return unpack_patches(output, latents.shape)


class Flux2Dev(Flux2Model):
    """Mistral, and distilled guidance. The pipeline's `PixtralProcessor` only wraps the tokenizer for text."""

    default_text_layers = (10, 20, 30)

    def format_prompt(self, prompt: str) -> str:
        return str(self.frozen_parts["tokenizer"].apply_chat_template(format_input([prompt])[0], tokenize=False))

    def encode_tokens(self, tokens: Any) -> TextEmbeddings:
        guidance = torch.full((1,), self.ref.metadata.conditioning.guidance, device=self.device_config.device)
        return {**super().encode_tokens(tokens), "guidance": guidance}


class Flux2Klein(Flux2Model):
    """Qwen3, and classifier-free guidance unless the model is distilled."""

    default_text_layers = (9, 18, 27)

    def format_prompt(self, prompt: str) -> str:
        options = {"tokenize": False, "add_generation_prompt": True, "enable_thinking": False}
        return str(self.frozen_parts["tokenizer"].apply_chat_template([{"role": "user", "content": prompt}], **options))


def get_key_rules(denoiser: Any) -> KeyRules:
    """Return the rules for Black Forest Labs' layer names, which do not depend on the config of `denoiser`."""
    return TRANSFORMER_OUTPUT_RULES | {
        r"^x_embedder": "img_in",
        r"^context_embedder": "txt_in",
        r"^time_guidance_embed\.timestep_embedder": "time_in",
        r"^time_guidance_embed\.guidance_embedder": "guidance_in",
        r"linear_1$": "in_layer",
        r"linear_2$": "out_layer",
        r"(stream_modulation\w*)\.linear": r"\1.lin",
        r"^single_transformer_blocks\.(\d+)\.attn": r"single_blocks.\1",
        r"to_qkv_mlp_proj$": "linear1",
        r"to_out$": "linear2",
        **FLUX_ATTENTION_RULES,
        r"\.ff\.": ".img_mlp.",
        r"\.ff_context\.": ".txt_mlp.",
        r"linear_in$": "0",
        r"linear_out$": "2",
    }
