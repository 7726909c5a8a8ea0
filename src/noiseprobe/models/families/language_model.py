"""The base class of the families whose text encoder is a decoder-only language model."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from noiseprobe.diffusion.sampling import TextEmbeddings
from noiseprobe.models.families.latent import LatentModel, concatenate_batches

PROMPT_PLACEHOLDER = "\0"


class LanguageConditionedModel(LatentModel):
    """Encodes each prompt alone into tensors of a fixed length, so that no row depends on the others in its batch."""

    token_count: ClassVar[int]  # the length of the "tokens" embedding

    @abstractmethod
    def format_prompt(self, prompt: str) -> str:
        """Return the text that the pipeline tokenizes for `prompt`."""

    @abstractmethod
    def tokenize_text(self, text: str, **options: Any) -> Any:
        """Call the tokenizer as the pipeline does, with the additional keyword arguments `options`."""

    @abstractmethod
    def encode_tokens(self, tokens: Any) -> TextEmbeddings:
        """Return the embeddings, each with one row, for the result of `tokenize_text`."""

    def run_language_model(self, tokens: Any, *, output_hidden_states: bool = False) -> Any:
        """Run the text encoder without its output head, whose logits are not used."""
        return self.frozen_parts["text_encoder"].base_model(
            input_ids=tokens.input_ids,
            attention_mask=tokens.attention_mask,
            output_hidden_states=output_hidden_states,
            use_cache=False,
        )

    def encode_prompts(self, prompts: Sequence[str]) -> TextEmbeddings:
        return concatenate_batches([self.encode_text(self.format_prompt(prompt)) for prompt in prompts])

    def encode_text(self, text: str) -> TextEmbeddings:
        return self.encode_tokens(self.tokenize_text(text, return_tensors="pt").to(self.device_config.device))

    def get_token_texts(self, prompt: str) -> list[str | None]:
        """As in the base class, with None for the tokens of the prompt template too."""
        text = self.format_prompt(prompt)
        prefix, _, suffix = self.format_prompt(PROMPT_PLACEHOLDER).partition(PROMPT_PLACEHOLDER)
        spans = self.tokenize_text(text, return_offsets_mapping=True).offset_mapping
        return [text[max(start, len(prefix)) : min(end, len(text) - len(suffix))] or None for start, end in spans]
