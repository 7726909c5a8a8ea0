"""SimpleTuner: `modelspec` header entries, and `simpletuner_config.json`, which it saves when it uploads a model."""

import re

from noiseprobe.models.formats.limitations import CAVEATS
from noiseprobe.models.formats.model_files import read_optional_json
from noiseprobe.models.formats.trainers.common import (
    Fields,
    TrainerOutput,
    is_separate_vae,
    list_enabled,
    parse_prediction_type,
    parse_tentative_resolution,
)

CONFIG_FILE = "simpletuner_config.json"
SANA_INSTRUCTION_KEY = "sana_complex_human_instruction"
SD3_T5_TOKENS, SCHNELL_T5_TOKENS = 154, 256


def read_settings(output: TrainerOutput) -> Fields:
    config = read_optional_json(output.directory / CONFIG_FILE)
    architecture = f"{config['model_family']}-{config.get('model_flavour')}" if "model_family" in config else ""
    family, flavour, *_ = *re.split("[-/]", architecture or output.architecture), ""
    base_name, label = config.get("pretrained_model_name_or_path"), config.get("prediction_type")
    conditioning = {}
    if family in ("flux", "sd3"):
        conditioning["zeroes_t5_padding"] = config.get("t5_padding") == "zero"
    if family == "sd3":
        conditioning["t5_token_count"] = config.get("tokenizer_max_length") or SD3_T5_TOKENS
    if family == "flux":
        conditioning["t5_token_count"] = SCHNELL_T5_TOKENS if flavour == "schnell" else None
    if family == "sana":
        instruction = config.get(SANA_INSTRUCTION_KEY) or ""  # a string, or a list of lines
        conditioning["prompt_instruction"] = instruction if isinstance(instruction, str) else "\n".join(instruction)
    if family in ("flux", "flux2"):
        conditioning["guidance"] = (
            (config["flux_guidance_min"] + config["flux_guidance_max"]) / 2
            if config.get("flux_guidance_mode") == "random-range"
            else config.get("flux_guidance_value", 1)
        )
    return {
        "base": base_name,
        "prediction_type": parse_prediction_type(label or ""),
        "zero_snr": config.get("rescale_betas_zero_snr"),
        "conditioning": conditioning,
        "caveats": (CAVEATS["unrecorded_conditioning"],) if conditioning and not config else (),
        "unsupported_settings": list_enabled(
            vae=is_separate_vae(config.get("pretrained_vae_model_name_or_path"), base_name),
            prediction_type=family in ("sd1x", "sd2x", "sdxl") and label and not parse_prediction_type(label),
            prompt_instruction=family == "sana" and SANA_INSTRUCTION_KEY not in config,
            flux_attention_masked_training=family == "flux" and config.get("flux_attention_masked_training"),
        ),
        **parse_tentative_resolution(str(config.get("resolution")).removesuffix(".0")),
    }
