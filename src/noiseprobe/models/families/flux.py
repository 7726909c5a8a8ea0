"""Flux.1: CLIP, T5, and a flow-matching transformer with packed patches and distilled guidance."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from noiseprobe.diffusion.sampling import TextEmbeddings
from noiseprobe.models.families.latent import LatentModel
from noiseprobe.models.families.patches import PATCH_SIZE, pack_patches, unpack_patches
from noiseprobe.models.families.text_encoding import encode_with_t5
from noiseprobe.models.formats.key_mapping import FLUX_ATTENTION_RULES, TRANSFORMER_OUTPUT_RULES, KeyRules

T5_TOKEN_COUNT = 512


class Flux(LatentModel):
    primary_tokenizer = "tokenizer_2"

    @property
    def t5_token_count(self) -> int:
        return self.ref.metadata.conditioning.t5_token_count or T5_TOKEN_COUNT

    def encode_prompts(self, prompts: Sequence[str]) -> TextEmbeddings:
        settings = self.ref.metadata.conditioning
        pooled = self.run_text_encoder("text_encoder", prompts).pooler_output
        tokens, mask = encode_with_t5(self, "text_encoder_2", prompts, self.t5_token_count)
        guidance = torch.full((len(prompts),), settings.guidance, device=pooled.device)
        embeddings = {"tokens": tokens.to(pooled.dtype), "pooled": pooled, "guidance": guidance}
        return embeddings | ({"mask": mask} if settings.masks_t5_padding else {})

    def count_activations(self, latent_area: int) -> int:
        patch_count = latent_area // self.ref.family_info.packed_patch_size**2
        return int(self.denoiser.inner_dim * (patch_count + self.t5_token_count))

    def forward(self, latents: Tensor, timesteps: Tensor, text_embeddings: TextEmbeddings) -> Any:
        patches, grid_shape = pack_patches(latents), [side // PATCH_SIZE for side in latents.shape[2:]]
        coordinates = (torch.arange(count, device=latents.device).float() for count in (1, *grid_shape))
        attention_arguments = None
        if "mask" in text_embeddings:  # The joint sequence is the text followed by the patches.
            key_mask = functional.pad(text_embeddings["mask"], (0, patches.shape[1]), value=True)
            attention_arguments = {"attention_mask": key_mask[:, None, None]}
        output = self.denoiser(
            patches,
            text_embeddings["tokens"],
            text_embeddings["pooled"],
            timesteps / 1000,
            img_ids=torch.cartesian_prod(*coordinates),
            txt_ids=torch.zeros(self.t5_token_count, 3, device=latents.device),
            guidance=text_embeddings["guidance"] if self.config.guidance_embeds else None,
            joint_attention_kwargs=attention_arguments,
            return_dict=False,
        )[0]
        return unpack_patches(output, latents.shape)


def get_key_rules(denoiser: Any) -> KeyRules:
    """Return the rules for Black Forest Labs' layer names, which do not depend on the config of `denoiser`."""
    return TRANSFORMER_OUTPUT_RULES | {
        r"^x_embedder": "img_in",
        r"^context_embedder": "txt_in",
        r"^time_text_embed\.timestep_embedder": "time_in",
        r"^time_text_embed\.text_embedder": "vector_in",
        r"^time_text_embed\.guidance_embedder": "guidance_in",
        r"linear_1$": "in_layer",
        r"linear_2$": "out_layer",
        r"^single_transformer_blocks\.(\d+)\.(attn\.to_[qkv]|proj_mlp)": r"single_blocks.\1.linear1",
        r"^single_transformer_blocks\.(\d+)\.proj_out": r"single_blocks.\1.linear2",
        r"^single_transformer_blocks\.(\d+)\.norm\.linear": r"single_blocks.\1.modulation.lin",
        r"^single_transformer_blocks\.(\d+)\.attn": r"single_blocks.\1",
        **FLUX_ATTENTION_RULES,
        r"norm1\.linear": "img_mod.lin",
        r"norm1_context\.linear": "txt_mod.lin",
        r"ff\.net": "img_mlp",
        r"ff_context\.net": "txt_mlp",
        r"mlp\.0\.proj": "mlp.0",
    }
