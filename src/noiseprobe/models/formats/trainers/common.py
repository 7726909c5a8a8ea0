"""The input of a trainer's reader, and the parsing of values that several trainers record."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from noiseprobe.config.sizes import format_resolution, parse_sizes

Fields = dict[str, Any]  # of `TrainingMetadata`; None means that the field is not recorded

PREDICTION_TYPE_KEYS = ("modelspec.prediction_type", "modelspec.predict_key", "prediction_type", "ss_prediction_type")
PREDICTION_TYPE_PATTERNS = {
    "v_prediction": r"v(pred(iction)?|param(eteri[sz]ation)?|elocity)?",
    "epsilon": r"(eps(ilon)?|noise)(pred(iction)?)?",
}
UNET_ARCHITECTURE_PATTERN = re.compile(r"stable-diffusion-(v1|v2|xl)|sdxl|sd[12]x", re.IGNORECASE)
# Stock VAEs, and fine-tunes of them that keep the latent space. A base's own VAE can replace them.
STOCK_VAE_PATTERN = re.compile(
    r"(.*[/\\])?(sd-?xl[-_.]vae([-_]fp16([-_]fix)?)?|(sd-)?vae-ft-(mse|ema)(-\d+-ema-pruned)?|ae|qwen_image_vae)"
    r"(\.safetensors|\.sft|\.ckpt|\.pt)?",
    re.IGNORECASE,
)


class TrainerOutput(NamedTuple):
    """What a trainer wrote for one model."""

    entries: Mapping[str, str]  # the header's entries that have a value
    directory: Path  # in which the trainer may have saved its config
    model_card: str = ""

    @property
    def architecture(self) -> str:
        return self.entries.get("modelspec.architecture", "").lower()


def read_modelspec(output: TrainerOutput) -> Fields:
    """Read the entries that do not depend on the trainer."""
    entries = output.entries
    labels = [entries[key] for key in PREDICTION_TYPE_KEYS if key in entries]
    labels += ["v"] * is_true(entries.get("ss_v_parameterization"))
    prediction_types = {parse_prediction_type(label) for label in labels}
    # A flow-matching family has a fixed prediction type, so only a UNet's "flow" label is unsupported.
    is_unet = UNET_ARCHITECTURE_PATTERN.match(output.architecture)
    is_unknown = any(not parse_prediction_type(label) and (is_unet or "flow" not in label.lower()) for label in labels)
    encoder_layer = entries.get("modelspec.encoder_layer", "").removeprefix("-")
    return {
        "prediction_type": next((name for name in PREDICTION_TYPE_PATTERNS if name in prediction_types), None),
        "zero_snr": is_true(entries.get("ss_zero_terminal_snr")),
        "clip_skip": int(encoder_layer) or None if encoder_layer.isdecimal() else None,
        "unsupported_settings": list_enabled(prediction_type=is_unknown),
        **parse_tentative_resolution(entries.get("modelspec.resolution")),
    }


def parse_prediction_type(label: str) -> str | None:
    letters = re.sub(r"[-_\s\"']", "", label.lower())
    return next((name for name, pattern in PREDICTION_TYPE_PATTERNS.items() if re.fullmatch(pattern, letters)), None)


def parse_tentative_resolution(value: object) -> Fields:
    """Return a resolution that only starts the search, since it may be the base's or an area. Ignore an invalid one."""
    try:
        return {"resolution": format_resolution(parse_sizes(str(value))), "tentative_fields": ("resolution",)}
    except ValueError:
        return {}


def is_true(value: object) -> bool:
    return str(value).lower() in ("true", "1")


def is_separate_vae(name: str | None, base_name: str | None) -> bool:
    return bool(name and name != base_name and not STOCK_VAE_PATTERN.fullmatch(name))


def list_enabled(**flags: object) -> tuple[str, ...]:
    return tuple(name for name, flag in flags.items() if flag)
