"""Faster UNet attention: a fused QKV projection for self-attention, and cached text keys and values."""

from dataclasses import dataclass
from typing import Any

import torch
from diffusers.models.attention import BasicTransformerBlock
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True)
class FusedAttentionProcessor:
    """A processor for the attention layers of a `BasicTransformerBlock`, which have no norm, mask or residual."""

    column_range: tuple[int, int] | None = None  # a cross-attention's keys and values in the `TextProjection` output

    def __call__(
        self,
        attention: Any,
        hidden_states: Tensor,
        encoder_hidden_states: Tensor | None = None,
        attention_mask: None = None,
    ) -> Any:
        if self.column_range:
            assert encoder_hidden_states is not None
            keys_and_values = encoder_hidden_states[..., slice(*self.column_range)]
            projections = attention.to_q(hidden_states), *keys_and_values.chunk(2, dim=-1)
        else:
            projections = functional.linear(hidden_states, attention.qkv_weight).chunk(3, dim=-1)
        query, key, value = (tensor.unflatten(-1, (attention.heads, -1)).transpose(1, 2) for tensor in projections)
        output = functional.scaled_dot_product_attention(query, key, value)
        return attention.to_out[0](output.transpose(1, 2).flatten(2))


class TextProjection:
    """Computes the concatenated keys and values of all cross-attentions, which the UNet takes instead of tokens."""

    def __init__(self, cross_attentions: list[Any]) -> None:
        self.linears = [linear for attention in cross_attentions for linear in (attention.to_k, attention.to_v)]
        self._last_call: tuple[Tensor, Tensor] | None = None  # input and output; all steps of a sampler reuse it

    def __call__(self, tokens: Tensor) -> Tensor:
        if not self._last_call or self._last_call[0] is not tokens:
            self._last_call = tokens, torch.cat([linear(tokens) for linear in self.linears], dim=-1)
        return self._last_call[1]


def fuse_projections(unet: Any) -> TextProjection | None:
    """Install the fused processors in `unet`, whose weights must no longer change.

    Returns:
        The projection to apply to the token embeddings. A UNet that uses them outside the cross-attentions of its
        transformer blocks is left unchanged, and the result is None.
    """
    blocks = [module for module in unet.modules() if isinstance(module, BasicTransformerBlock)]
    self_attentions, cross_attentions = [block.attn1 for block in blocks], [block.attn2 for block in blocks]
    is_supported = (
        len(unet.attn_processors) == 2 * len(blocks) > 0
        and not any(attention.is_cross_attention for attention in self_attentions)
        and unet.encoder_hid_proj is None
        and unet.config.addition_embed_type in (None, "text_time")
    )
    if not is_supported:
        return None
    for attention in self_attentions:
        linears = attention.to_q, attention.to_k, attention.to_v
        attention.register_buffer("qkv_weight", torch.cat([linear.weight for linear in linears]), persistent=False)
        for linear, rows in zip(linears, attention.qkv_weight.chunk(3), strict=True):
            linear.weight = torch.nn.Parameter(rows, requires_grad=False)  # a view, so that no weight is stored twice
        attention.set_processor(FusedAttentionProcessor())
    end = 0
    for attention in cross_attentions:
        start, end = end, end + 2 * attention.to_k.out_features
        attention.set_processor(FusedAttentionProcessor((start, end)))
    return TextProjection(cross_attentions)
