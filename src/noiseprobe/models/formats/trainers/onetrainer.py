"""OneTrainer: the header entry `ot_config`, which it writes only with the setting `include_train_config`."""

import json
import re
from collections.abc import Mapping
from typing import Any

from noiseprobe.models.formats.limitations import CAVEATS
from noiseprobe.models.formats.trainers.common import (
    Fields,
    TrainerOutput,
    is_separate_vae,
    list_enabled,
    parse_tentative_resolution,
)

T5_TOKEN_COUNT = 77
# Each pattern matches both the config's `model_type` and `modelspec.architecture`. The first match applies.
FAMILY_PATTERNS = {
    "flux": r"flux(\.1|_(fill_)?dev_1)",
    "sd3": r"stable.diffusion.v?3",
    "sdxl": r"stable.diffusion.xl",
    "sd": r"stable.diffusion.v?[12]",
}
# The config has a section for every encoder of any family. True marks a CLIP encoder.
TEXT_ENCODERS = {
    "flux": {"text_encoder": True, "text_encoder_2": False},
    "sd3": {"text_encoder": True, "text_encoder_2": True, "text_encoder_3": False},
    "sdxl": {"text_encoder": True, "text_encoder_2": True},
    "sd": {"text_encoder": True},
}


def read_settings(output: TrainerOutput) -> Fields:
    config = json.loads(output.entries.get("ot_config", "{}"))
    model_type = config.get("model_type", output.architecture).lower()
    family = next((name for name, pattern in FAMILY_PATTERNS.items() if re.match(pattern, model_type)), "")
    encoders = TEXT_ENCODERS.get(family, {"text_encoder": False})
    layer_skips = {part: int(config.get(f"{part}_layer_skip", 0)) for part in encoders}
    omitted_parts = {part for part in encoders if not config.get(part, {}).get("include", True)}
    transformer = config.get("transformer") or config.get("prior") or {}  # "prior" is the section's former name
    zero_snr = config.get("rescale_noise_scheduler_to_zero_terminal_snr", False)
    prediction_types = list_enabled(
        v_prediction=zero_snr or config.get("force_v_prediction"), epsilon=config.get("force_epsilon_prediction")
    )
    conditioning: dict[str, Any] = {}
    if family in ("sdxl", "sd3"):
        conditioning["clip_layer_skips"] = layer_skips["text_encoder"], layer_skips["text_encoder_2"]
    if family in ("flux", "sd3"):
        zeroes_padding = transformer.get("attention_mask", False)
        conditioning |= {
            "t5_token_count": (family == "flux" and config.get("text_encoder_2_sequence_length")) or T5_TOKEN_COUNT,
            "zeroes_t5_padding": zeroes_padding,
            "zeroes_clip_padding": zeroes_padding and family == "sd3",
            "omits_t5": "text_encoder_3" in omitted_parts,
        }
    if model_type.startswith("flux"):
        conditioning["guidance"] = transformer.get("guidance_scale", 1)
    return {
        "base": None if transformer.get("model_name") else config.get("base_model_name"),
        "epochs": _compute_epochs(config),
        "clip_skip": layer_skips["text_encoder"] + 1 if config and family == "sd" else None,
        "prediction_type": next(iter(prediction_types), None),
        "zero_snr": zero_snr,
        "conditioning": conditioning,
        "caveats": (CAVEATS["unrecorded_conditioning"],) if family in ("flux", "sd3") and not config else (),
        "unsupported_settings": list_enabled(
            vae=is_separate_vae(config.get("vae", {}).get("model_name"), config.get("base_model_name")),
            force_circular_padding=config.get("force_circular_padding"),
            text_encoder_layer_skip=any(layer_skips[part] for part, is_clip in encoders.items() if not is_clip),
            text_encoder_include=omitted_parts - {"text_encoder_3"},
        ),
        **parse_tentative_resolution(str(config.get("resolution")).split(",")[-1]),
    }


def _compute_epochs(config: Mapping[str, Any]) -> float | None:
    """Return the planned epochs times the repeats, which only a config that lists its concepts determines."""
    concepts = [concept for concept in config.get("concepts") or () if concept.get("enabled", True)]
    if not concepts or any(concept.get("balancing_strategy", "REPEATS") != "REPEATS" for concept in concepts):
        return None
    return float(config.get("epochs", 0)) * max(float(concept.get("balancing", 1)) for concept in concepts) or None
