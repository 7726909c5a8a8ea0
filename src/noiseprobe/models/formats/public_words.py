"""Recognition of the names of public base models, trainers and file formats, which reveal nothing about a dataset."""

import re

ORGANIZATION_WORDS = "stabilityai stability ai runwayml compvis black forest labs efficient madebyollin huggingface"
MODEL_WORDS = (
    "stable diffusion sd sdxl xl v flux fluxdev dev schnell klein qwen image sana base medium large turbo model models "
    "generative pruned emaonly ema vae ae ft mse fix fp bf b m k px incl clips"
)
TOOL_WORDS = "https github com ostris toolkit comfyanonymous comfyui diffusers sgm"
FILE_WORDS = "safetensors sft ckpt pt lora checkpoint embedding textualinversion last output unknown"
PUBLIC_WORDS = frozenset(" ".join((ORGANIZATION_WORDS, MODEL_WORDS, TOOL_WORDS, FILE_WORDS)).split())
DEFAULT_TITLE_TIMESTAMP_PATTERN = re.compile(r"@\d{10}\.\d+$")  # kohya's default title is "LoRA@<Unix time>"


def is_public_text(text: str) -> bool:
    """Return whether `text` consists of public words and version numbers, which have at most four digits."""
    text = DEFAULT_TITLE_TIMESTAMP_PATTERN.sub("", text).replace("-840000-", "-")  # the steps of vae-ft-mse
    words = set(re.findall("[a-z]+", text.lower()))
    return bool(words) and words <= PUBLIC_WORDS and text.isascii() and not re.search(r"\d{5}", text)
