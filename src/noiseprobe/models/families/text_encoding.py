"""CLIP and T5 encoding with the `ConditioningSettings` of a model's training run."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from noiseprobe.errors import InvalidModelError
from noiseprobe.models.families.latent import LatentModel
from noiseprobe.models.families.registry import get_tokenizer_name

CLIP_PARTS = ("text_encoder", "text_encoder_2")  # of SDXL and SD3


class ClipEncoding(NamedTuple):
    states: Tensor  # one layer's output for each token
    pooled: Any  # the projected embedding, or None if the encoder has no projection


def encode_with_clip(model: LatentModel, part: str, prompts: Sequence[str], clip_skip: int) -> ClipEncoding:
    """Return the output of the layer `clip_skip`, counted from 1 for the last, without the final layer norm."""
    settings = model.ref.metadata.conditioning
    encoder, tokenizer = model.frozen_parts[part], model.frozen_parts[get_tokenizer_name(part)]
    # kohya records max_token_length for every family, but applies it only to a UNet.
    chunk_count = 1 if model.ref.family_info.is_flow_matching else settings.clip_chunk_count
    chunk_length = min(tokenizer.model_max_length, encoder.config.max_position_embeddings) - 2
    token_ids, mask = _tokenize_prompts(model, part, prompts, chunk_count * chunk_length + 2)
    if chunk_count > 1:
        output = encoder(_split_into_chunks(token_ids, chunk_length, tokenizer), output_hidden_states=True)
    elif settings.masks_clip_padding:
        output = encoder(token_ids, attention_mask=mask, output_hidden_states=True)
    else:
        output = model.run_text_encoder(part, prompts)
    if clip_skip > len(output.hidden_states):
        raise InvalidModelError(f"{model.ref.name}: a clip skip of {clip_skip} exceeds its text encoder's layer count")
    chunks = output.hidden_states[-clip_skip].unflatten(0, (len(prompts), chunk_count))
    states = torch.cat([chunks[:, 0, :1], chunks[:, :, 1:-1].flatten(1, 2), chunks[:, -1, -1:]], dim=1)
    return ClipEncoding(
        states * mask[..., None] if settings.zeroes_clip_padding else states,
        output.text_embeds[::chunk_count] if "text_embeds" in output else None,
    )


def encode_with_both_clips(model: LatentModel, prompts: Sequence[str]) -> tuple[Tensor, list[Tensor]]:
    """Return the concatenated token states of the encoders of SDXL or SD3, and each encoder's pooled embedding."""
    layer_skips = zip(CLIP_PARTS, model.ref.metadata.conditioning.clip_layer_skips, strict=True)
    encodings = [encode_with_clip(model, part, prompts, 2 + layer_skip) for part, layer_skip in layer_skips]
    return torch.cat([encoding.states for encoding in encodings], dim=-1), [encoding.pooled for encoding in encodings]


def encode_with_t5(model: LatentModel, part: str, prompts: Sequence[str], token_count: int) -> tuple[Tensor, Tensor]:
    """Return the token states, and a boolean mask that is false for padding tokens."""
    settings = model.ref.metadata.conditioning
    token_ids, mask = _tokenize_prompts(model, part, prompts, token_count)
    if settings.masks_t5_padding:
        states = model.frozen_parts[part](token_ids, attention_mask=mask).last_hidden_state
    else:
        states = model.run_text_encoder(part, prompts, token_count).last_hidden_state
    return states * mask[..., None] if settings.zeroes_t5_padding else states, mask.bool()


def _tokenize_prompts(model: LatentModel, part: str, prompts: Sequence[str], length: int) -> tuple[Tensor, Tensor]:
    tokenizer = model.frozen_parts[get_tokenizer_name(part)]
    tokens = tokenizer([*prompts], padding="max_length", max_length=length, truncation=True, return_tensors="pt")
    tokens = tokens.to(model.device_config.device)
    return tokens.input_ids, tokens.attention_mask


def _split_into_chunks(token_ids: Tensor, chunk_length: int, tokenizer: Any) -> Tensor:
    """Return one row for each chunk, between the first and the last token of its prompt, and with an end token."""
    bodies = token_ids[:, 1:-1].unflatten(1, (-1, chunk_length))
    first_ids, last_ids = (token_ids[:, None, [index]].expand(-1, bodies.shape[1], 1) for index in (0, -1))
    chunks = torch.cat([first_ids, bodies, last_ids], dim=2).flatten(0, 1)
    end_id, padding_id = tokenizer.eos_token_id, tokenizer.pad_token_id
    chunks[(chunks[:, -2] != end_id) & (chunks[:, -2] != padding_id), -1] = end_id
    chunks[chunks[:, 1] == padding_id, 1] = end_id
    return chunks
