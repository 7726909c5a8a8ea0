"""Sana: Gemma 2, a deterministic autoencoder, and a flow-matching transformer with linear attention."""

from typing import Any

import torch
from torch import Tensor

from noiseprobe.diffusion.sampling import TextEmbeddings
from noiseprobe.models.families.language_model import LanguageConditionedModel
from noiseprobe.models.formats.key_mapping import KeyRules


class Sana(LanguageConditionedModel):
    """A prompt follows the "complex human instruction" of the training run, which is empty in diffusers' script."""

    token_count = 300

    @property
    def instruction(self) -> str:
        return self.ref.metadata.conditioning.prompt_instruction

    def format_prompt(self, prompt: str) -> str:
        return self.instruction + prompt.lower().strip()

    def tokenize_text(self, text: str, **options: Any) -> Any:
        tokenizer, length = self.frozen_parts["tokenizer"], self.token_count
        if text and self.instruction:  # The prompt shares two of the instruction's tokens: the first and the last.
            length += len(tokenizer.encode(self.instruction)) - 2
        options |= {"padding": "max_length", "padding_side": "right", "max_length": length}
        return tokenizer(text, truncation=True, **options)

    def encode_tokens(self, tokens: Any) -> TextEmbeddings:
        states, positions = self.run_language_model(tokens).last_hidden_state, self._list_kept_positions()
        return {
            "tokens": states[:, positions].to(self.device_config.dtype),
            "mask": tokens.attention_mask[:, positions],
        }

    def embed_empty_prompt(self) -> TextEmbeddings:
        """The negative prompt has no instruction."""
        return self._embedding_cache.get_or_compute("negative", lambda: self.encode_text(""))

    def get_token_texts(self, prompt: str) -> list[str | None]:
        texts = super().get_token_texts(prompt)
        return [texts[position] for position in self._list_kept_positions()]

    def _list_kept_positions(self) -> list[int]:
        """Return the positions of the BOS token and of the tokens after the instruction."""
        return [0, *range(1 - self.token_count, 0)]

    def encode_posterior(self, images: Tensor) -> tuple[Tensor, Tensor]:
        latents = self.vae.encode(images).latent
        return latents, torch.zeros_like(latents)

    def count_activations(self, latent_area: int) -> int:
        width = self.config.num_attention_heads * self.config.attention_head_dim
        return int(width * (latent_area // self.config.patch_size**2 + self.token_count))

    def forward(self, latents: Tensor, timesteps: Tensor, text_embeddings: TextEmbeddings) -> Any:
        tokens, mask = text_embeddings["tokens"], text_embeddings["mask"]
        scaled_timesteps = timesteps * self.config.timestep_scale
        return self.denoiser(latents, tokens, scaled_timesteps, encoder_attention_mask=mask, return_dict=False)[0]


def get_key_rules(denoiser: Any) -> KeyRules:
    """Return the rules for NVIDIA's layer names, which do not depend on the config of `denoiser`."""
    return {
        r"^patch_embed": "x_embedder",
        r"^time_embed\.emb\.timestep_embedder\.linear_1": "t_embedder.mlp.0",
        r"^time_embed\.emb\.timestep_embedder\.linear_2": "t_embedder.mlp.2",
        r"^time_embed\.linear": "t_block.1",
        r"^caption_projection\.linear_": "y_embedder.y_proj.fc",
        r"^caption_norm": "attention_y_norm",
        r"^proj_out": "final_layer.linear",
        r"^scale_shift_table": "final_layer.scale_shift_table",
        r"^transformer_blocks": "blocks",
        r"attn1\.to_[qkv]": "attn1.qkv",
        r"attn2\.to_q": "attn2.q_linear",
        r"attn2\.to_[kv]": "attn2.kv_linear",
        r"to_out\.0": "proj",
        r"norm_([qk])$": r"\1_norm",
        r"attn1": "attn",
        r"attn2": "cross_attn",
        r"ff\.conv_(\w+)": r"mlp.\1_conv.conv",
    }
