"""Stable Diffusion 3 and 3.5: two CLIP text encoders, an optional T5, and a flow-matching transformer."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from noiseprobe.diffusion.sampling import TextEmbeddings
from noiseprobe.models.families.latent import LatentModel
from noiseprobe.models.families.text_encoding import encode_with_both_clips, encode_with_t5
from noiseprobe.models.formats.key_mapping import TRANSFORMER_OUTPUT_RULES, KeyRules

T5_TOKEN_COUNT = 256


class Sd3(LatentModel):
    @property
    def t5_token_count(self) -> int:
        return self.ref.metadata.conditioning.t5_token_count or T5_TOKEN_COUNT

    def encode_prompts(self, prompts: Sequence[str]) -> TextEmbeddings:
        clip_tokens, pooled_embeddings = encode_with_both_clips(self, prompts)
        width = self.config.joint_attention_dim
        if "text_encoder_3" in self.frozen_parts and not self.ref.metadata.conditioning.omits_t5:
            t5_tokens = encode_with_t5(self, "text_encoder_3", prompts, self.t5_token_count)[0].to(clip_tokens.dtype)
        else:
            t5_tokens = clip_tokens.new_zeros(len(prompts), self.t5_token_count, width)
        return {
            "tokens": torch.cat([functional.pad(clip_tokens, (0, width - clip_tokens.shape[-1])), t5_tokens], dim=1),
            "pooled": torch.cat(pooled_embeddings, dim=-1),
        }

    def count_activations(self, latent_area: int) -> int:
        return int(self.denoiser.inner_dim * (latent_area // self.config.patch_size**2 + self.t5_token_count))

    def forward(self, latents: Tensor, timesteps: Tensor, text_embeddings: TextEmbeddings) -> Any:
        tokens, pooled = text_embeddings["tokens"], text_embeddings["pooled"]
        return self.denoiser(latents, tokens, pooled, timesteps, return_dict=False)[0]


def get_key_rules(denoiser: Any) -> KeyRules:
    """Return the rules for Stability AI's layer names, which do not depend on the config of `denoiser`."""
    return TRANSFORMER_OUTPUT_RULES | {
        r"^pos_embed\.proj": "x_embedder.proj",
        r"^time_text_embed\.timestep_embedder": "t_embedder",
        r"^time_text_embed\.text_embedder": "y_embedder",
        r"linear_1$": "mlp.0",
        r"linear_2$": "mlp.2",
        r"^transformer_blocks": "joint_blocks",
        r"attn\.add_[qkv]_proj": "context_block.attn.qkv",
        r"attn\.to_add_out": "context_block.attn.proj",
        r"attn\.norm_added_([qk])": r"context_block.attn.ln_\1",
        r"(attn2?)\.to_[qkv]": r"x_block.\1.qkv",
        r"(attn2?)\.to_out\.0": r"x_block.\1.proj",
        r"(attn2?)\.norm_([qk])": r"x_block.\1.ln_\2",
        r"norm1\.linear": "x_block.adaLN_modulation.1",
        r"norm1_context\.linear": "context_block.adaLN_modulation.1",
        r"ff\.net": "x_block.mlp",
        r"ff_context\.net": "context_block.mlp",
        r"mlp\.0\.proj": "mlp.fc1",
        r"_block\.mlp\.2": "_block.mlp.fc2",
    }
