"""The supported adapter formats, and their detection from tensor names."""

import re
from collections.abc import Collection

from noiseprobe.models.adapters.base import AdapterFormat
from noiseprobe.models.adapters.difference import DifferenceFormat
from noiseprobe.models.adapters.ia3 import Ia3Format
from noiseprobe.models.adapters.loha import LohaFormat
from noiseprobe.models.adapters.lokr import LokrFormat
from noiseprobe.models.adapters.lora import LoraFormat

# A name is part of the layout name ("kohya LoRA"). In upper case, it is the format's `peft_type`. A file is read in
# this order, so IA3 takes its `weight` tensors before LoRA would read them as replacements.
ADAPTER_FORMATS: dict[str, AdapterFormat] = {
    "LoHa": LohaFormat(),
    "LoKr": LokrFormat(),
    "IA3": Ia3Format(),
    "LoRA": LoraFormat(),
    "full difference": DifferenceFormat(),
}
DEFAULT_FORMAT_NAME = "LoRA"
# kohya and LyCORIS use these words in the keys of every format, including unsupported ones.
GENERIC_ADAPTER_KEY_PATTERN = re.compile(r"(^|[._])(lora|lycoris)[._]")
DORA_KEY_PATTERN = re.compile(r"\.(lora_magnitude_vector|dora_scale|magnitude)\b")


def is_adapter_key(key: str) -> bool:
    """Return whether the tensor name `key` belongs to an adapter, as opposed to a network's own weights."""
    return bool(GENERIC_ADAPTER_KEY_PATTERN.search(key)) or any(
        adapter_format.detect(key) for adapter_format in ADAPTER_FORMATS.values()
    )


def detect_format_name(keys: Collection[str]) -> str:
    """Return the name of the first format that detects any of `keys`, or else the default name."""
    names = (name for name, adapter_format in ADAPTER_FORMATS.items() if any(map(adapter_format.detect, keys)))
    return next(names, DEFAULT_FORMAT_NAME) + (" with DoRA" if any(map(DORA_KEY_PATTERN.search, keys)) else "")
