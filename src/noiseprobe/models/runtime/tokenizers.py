"""Strict loading of tokenizers."""

from typing import Any

import transformers

from noiseprobe.errors import InvalidModelError
from noiseprobe.models.families.registry import GEMMA, MISTRAL, QWEN3, QWEN_VL, T5, get_tokenizer_name
from noiseprobe.models.model_ref import ModelRef
from noiseprobe.utils.resource_errors import detect_resource_errors

TOKENIZER_CLASSES = {  # by text encoder; any other is a CLIP
    T5: "T5Tokenizer",
    QWEN_VL: "Qwen2Tokenizer",
    QWEN3: "Qwen2Tokenizer",
    GEMMA: "GemmaTokenizer",
    # The pipeline's `PixtralProcessor` requires torchvision. It uses this class, whichever one the config names.
    MISTRAL: "TokenizersBackend",
}


@detect_resource_errors()
def load_tokenizer(ref: ModelRef, part: str) -> Any:
    """Load the tokenizer of the text encoder `part`."""
    directory = ref.directory / get_tokenizer_name(part)
    tokenizer_class = getattr(transformers, TOKENIZER_CLASSES.get(ref.family_info.networks[part], "CLIPTokenizer"))
    # Without a vocabulary, transformers builds a tokenizer that maps every word to the unknown token.
    if not any((directory / name).is_file() for name in ("tokenizer.json", "vocab.json", "spiece.model")):
        raise InvalidModelError(f"{directory}: the tokenizer's vocabulary is missing")
    try:
        return tokenizer_class.from_pretrained(directory)
    except Exception as error:  # the exception type for a corrupt file depends on its parser
        raise InvalidModelError(f"{directory}: cannot be loaded as a {tokenizer_class.__name__}: {error}") from None
