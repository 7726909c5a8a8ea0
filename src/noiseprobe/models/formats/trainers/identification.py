"""Identification of a trainer from a safetensors header or a model card."""

import re
from collections.abc import Mapping

from noiseprobe.config.trainers import TRAINERS
from noiseprobe.config.types import Trainer


def identify_trainer(entries: Mapping[str, str], model_card: str = "") -> Trainer | None:
    """Return the trainer that wrote the header `entries` or the text `model_card`, if it is a known one."""
    header = "\n".join(" ".join(f"{key}={value[:200]}".split()) for key, value in entries.items())
    for trainer, profile in reversed(TRAINERS.items()):
        for pattern, text in ((profile.header_pattern, header), (profile.model_card_pattern, model_card)):
            if pattern and re.search(pattern, text, re.MULTILINE):
                return trainer
    return None
