"""The cross-attention UNet that Stable Diffusion 1, 2 and XL have in common."""

from typing import Any

from torch import Tensor

from noiseprobe.diffusion.sampling import TextEmbeddings
from noiseprobe.models.families.latent import LatentModel
from noiseprobe.models.formats.key_mapping import KeyRules
from noiseprobe.models.runtime.projections import TextProjection, fuse_projections

RESNET_LAYER_NAMES = {
    "norm1": "in_layers.0",
    "conv1": "in_layers.2",
    "norm2": "out_layers.0",
    "conv2": "out_layers.3",
    "time_emb_proj": "emb_layers.1",
    "conv_shortcut": "skip_connection",
}
STATIC_KEY_RULES: KeyRules = {
    **{rf"(resnets\.\d+)\.{name}$": rf"\1.{original_name}" for name, original_name in RESNET_LAYER_NAMES.items()},
    r"^time_embedding\.linear_1": "time_embed.0",
    r"^time_embedding\.linear_2": "time_embed.2",
    r"^add_embedding\.linear_1": "label_emb.0.0",
    r"^add_embedding\.linear_2": "label_emb.0.2",
    r"^conv_in": "input_blocks.0.0",
    r"^conv_norm_out": "out.0",
    r"^conv_out": "out.2",
    r"^mid_block\.resnets\.0": "middle_block.0",
    r"^mid_block\.attentions\.0": "middle_block.1",
    r"^mid_block\.resnets\.1": "middle_block.2",
}


class UNetModel(LatentModel):
    _text_projection: TextProjection | None = None

    def optimize_for_inference(self) -> None:
        self._text_projection = fuse_projections(self.denoiser)

    def get_encoder_states(self, text_embeddings: TextEmbeddings) -> Tensor:
        """Return the UNet's `encoder_hidden_states`: the token embeddings, or their keys and values after fusion."""
        tokens = text_embeddings["tokens"]
        return self._text_projection(tokens.to(self._compute_dtype)) if self._text_projection else tokens


def get_key_rules(denoiser: Any) -> KeyRules:
    """Return the rules for the LDM layer names, which number the down blocks, and the up blocks, consecutively."""
    rules = dict(STATIC_KEY_RULES)
    for direction, original_prefix, original_index in (("down", "input_blocks", 1), ("up", "output_blocks", 0)):
        for block_index, block in enumerate(getattr(denoiser, f"{direction}_blocks")):
            prefix = rf"^{direction}_blocks\.{block_index}\."
            for layer_index in range(len(block.resnets)):
                rules[rf"{prefix}resnets\.{layer_index}\b"] = f"{original_prefix}.{original_index}.0"
                rules[rf"{prefix}attentions\.{layer_index}\b"] = f"{original_prefix}.{original_index}.1"
                original_index += 1
            upsampler_index = 2 if hasattr(block, "attentions") else 1
            rules[rf"{prefix}upsamplers\.0"] = f"{original_prefix}.{original_index - 1}.{upsampler_index}"
            if getattr(block, "downsamplers", None):
                rules[rf"{prefix}downsamplers\.0\.conv"] = f"{original_prefix}.{original_index}.0.op"
                original_index += 1
    return rules
