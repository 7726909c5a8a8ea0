"""The recorded training settings that change a model's forward pass."""

from pydantic import ConfigDict, Field, NonNegativeInt

from noiseprobe.schemas.record import Record

MAX_T5_TOKENS, MAX_CLIP_CHUNKS = 2048, 16  # a header must not be able to exhaust the memory


class ConditioningSettings(Record):
    """Each default is the behavior of the stock pipeline. Any other value is part of the model's digest.

    Attributes:
        guidance: The input of a distilled-guidance embedding in loss queries. Samplers pass their own value.
        clip_chunk_count: The number of CLIP contexts over which kohya spreads a caption, for a UNet.
        clip_layer_skips: For each CLIP encoder of SDXL and SD3, the layers between its output and the penultimate one.
        masks_clip_padding: CLIP does not attend to padding tokens.
        zeroes_clip_padding: CLIP's outputs for padding tokens are zero.
        t5_token_count: T5's sequence length. None selects the pipeline's.
        masks_t5_padding: Neither T5 nor Flux's transformer attends to padding tokens.
        zeroes_t5_padding: T5's outputs for padding tokens are zero.
        omits_t5: SD3 receives zeros instead of T5's outputs.
        prompt_instruction: The "complex human instruction" that precedes each of Sana's prompts.
        text_layers: The language model's layers that Flux.2 reads. None selects the pipeline's.
    """

    model_config = ConfigDict(extra="forbid")

    guidance: float = 1.0
    clip_chunk_count: int = Field(default=1, ge=1, le=MAX_CLIP_CHUNKS)
    clip_layer_skips: tuple[NonNegativeInt, NonNegativeInt] = (0, 0)
    masks_clip_padding: bool = False
    zeroes_clip_padding: bool = False
    t5_token_count: int | None = Field(default=None, ge=1, le=MAX_T5_TOKENS)
    masks_t5_padding: bool = False
    zeroes_t5_padding: bool = False
    omits_t5: bool = False
    prompt_instruction: str = Field(default="", max_length=8192)
    text_layers: tuple[NonNegativeInt, NonNegativeInt, NonNegativeInt] | None = None
