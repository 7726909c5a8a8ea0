"""Addition of textual inversion embeddings to a loaded model's text encoders and tokenizers."""

import copy
import re
from collections.abc import Mapping, Sequence
from itertools import count, takewhile
from typing import Any

import torch
from safetensors import safe_open

from noiseprobe.errors import InputError
from noiseprobe.models.adapters.embeddings import Embedding, read_embeddings
from noiseprobe.models.adapters.key_schemes import resolve_part
from noiseprobe.models.families.registry import get_tokenizer_name, is_text_encoder
from noiseprobe.models.model_ref import ModelRef


class TriggerTokenizer:
    """A proxy for `tokenizer` that first replaces each trigger in a prompt with its tokens."""

    def __init__(self, tokenizer: Any, replacements: Mapping[str, str]) -> None:
        self._tokenizer, self._replacements = tokenizer, replacements
        self._pattern = re.compile("|".join(map(re.escape, sorted(replacements, key=len, reverse=True))))

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_tokenizer"), name)

    def __call__(self, text: str | Sequence[str], **arguments: Any) -> Any:
        prompts = self._expand_triggers(text) if isinstance(text, str) else list(map(self._expand_triggers, text))
        return self._tokenizer(prompts, **arguments)

    def _expand_triggers(self, prompt: str) -> str:
        return self._pattern.sub(lambda match: self._replacements[match[0]], prompt)


def match_embeddings(ref: ModelRef, networks: Mapping[str, Any]) -> dict[Embedding, str]:
    """Return the embeddings of `ref.adapters`, with the part of `networks` that reads each.

    Raises:
        InputError: An embedding has no text encoder of its width, or two have the same trigger and encoder.
    """
    parts: dict[Embedding, str] = {}
    for embedding in (embedding for path in ref.adapters for embedding in read_embeddings(path)):
        part = resolve_part(ref.family_info, embedding.encoder_name)
        width = networks[part].get_input_embeddings().embedding_dim if part in networks else None
        if embedding.shape[-1:] != (width,) or len(embedding.shape) > 2 or 0 in embedding.shape:
            raise InputError(
                f"{embedding.path}: the textual inversion embedding {embedding.key} has the shape {embedding.shape}, "
                f"which matches no {part} of {(ref.base_model or ref).name}. "
                "Check whether it was trained on another base"
            )
        for other, other_part in parts.items():
            if (other.trigger, other_part) == (embedding.trigger, part):
                raise InputError(f"{embedding.path}: {other.path.name} also has an embedding for {other.trigger!r}")
        parts[embedding] = part
    return parts


def add_learned_tokens(ref: ModelRef, frozen_parts: dict[str, Any]) -> None:
    """Add the embeddings of `ref.adapters` to the text encoders and the tokenizers in `frozen_parts`."""
    parts = match_embeddings(ref, frozen_parts)
    for part in filter(is_text_encoder, ref.networks):
        tokenizer = frozen_parts[get_tokenizer_name(part)]
        replacements = _find_multivector_tokens(tokenizer)
        for embedding, embedding_part in parts.items():
            if embedding_part == part:
                _add_embedding(embedding, frozen_parts[part], tokenizer)
            if embedding_part == part or embedding.is_pivotal:  # diffusers rewrites the caption for all encoders
                replacements[embedding.trigger] = "".join(embedding.tokens)
        if replacements:
            frozen_parts[get_tokenizer_name(part)] = TriggerTokenizer(tokenizer, replacements)


def _find_multivector_tokens(tokenizer: Any) -> dict[str, str]:
    """Return the replacements for a pipeline that was saved with the tokens "a", "a_1", "a_2", all triggered by "a"."""
    added_tokens = tokenizer.added_tokens_encoder
    return {
        token: " ".join([token, *takewhile(added_tokens.__contains__, (f"{token}_{index}" for index in count(1)))])
        for token in added_tokens
        if f"{token}_1" in added_tokens
    }


def _add_embedding(embedding: Embedding, encoder: Any, tokenizer: Any) -> None:
    tokenizer.add_tokens(embedding.tokens)
    token_ids = tokenizer.convert_tokens_to_ids(embedding.tokens)
    layer = encoder.get_input_embeddings()
    # The weight is replaced instead of overwritten, because the loaded base may share its tensor.
    weight = torch.nn.functional.pad(layer.weight, (0, 0, 0, max(0, max(token_ids) + 1 - len(layer.weight))))
    with safe_open(embedding.path, "pt") as file:
        weight[token_ids] = file.get_tensor(embedding.key).to(weight)
    layer = copy.deepcopy(layer, {id(layer.weight): torch.nn.Parameter(weight, requires_grad=False)})
    layer.num_embeddings = len(weight)
    encoder.set_input_embeddings(layer)
