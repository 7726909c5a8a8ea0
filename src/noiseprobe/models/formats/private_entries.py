"""The allowlist of safetensors header entries. Any other entry may contain captions, names or paths."""

import json
import re
from collections.abc import Mapping
from typing import Any

from noiseprobe.models.formats.public_words import is_public_text

EMPTY_VALUES = ("None", "null", "", "{}", "[]")
SANITIZED_SETTINGS_KEY = "noiseprobe_training"  # the settings that `sanitize` keeps from the entries that it removes

KEY_PATTERN = re.compile(r"[\w.-]{1,100}", re.ASCII)
LAYER_PATTERN = re.compile(r"(?![a-zA-Z]:\\|\\\\)[!-.0-~]{1,2000}")  # a layer name or expression, but not a path
NUMBERS_PATTERN = re.compile(r"(none|true|false|inf|nan|\d[etxz]?|[-+.,:()\[\]\s])*+", re.ASCII | re.IGNORECASE)
HASH_PATTERN = re.compile(r"(0x)?[0-9a-f]{7,128}", re.IGNORECASE)
HASH_KEY_PATTERN = re.compile(r"hash|sha\d|revision|digest|fingerprint")
# The user chooses the values of these keys, so even a number may identify a person.
USER_TEXT_KEY_PATTERN = re.compile(
    r"(?<![a-z])(name|title|comment|description|author|dirs?|path|prompt|caption|tags|words?|phrase|prefix|suffix)$"
)
# The value of such a key is one of a trainer's identifiers, optionally with arguments or a version.
IDENTIFIER_KEY_PATTERN = re.compile(
    r"format|ot_branch|modelspec\.(architecture|implementation_version|license|predict(ion_type|_key)|\w+_dtype)"
    r"|(ss_)?prediction_type|ss_(base_model_version|network_module|optimizer|lr_scheduler|mixed_precision|loss_type"
    r"|huber_schedule|weighting_scheme|timestep_sampling|model_prediction_type|model_type|resize_interpolation)"
)
IDENTIFIER_PATTERN = re.compile(
    r"[\w.+-]{1,100}(\([\w\s.,=()'+-]*\)|/(lora|embedding|textual-inversion|controlnet|unknown|[0-9a-f]{7,40}))?",
    re.ASCII,
)
# JSON entries whose keys are names of settings or layers. They are filtered instead of removed.
CONFIG_KEYS = frozenset(
    {
        *("lora_adapter_metadata", "lycoris_config", "ss_network_args", "_quantization_metadata"),
        *("ss_bucket_info", "training_info", "software", "string_to_param", SANITIZED_SETTINGS_KEY),
    }
)
# The settings in those entries whose strings are identifiers or layer names.
CONFIG_SETTING_PATTERN = re.compile(
    r"(\w+\.)?(algo|preset|format|bias|init_lora_weights|train_blocks|megatron_core|target_parameters|modules_to_save"
    r"|(unet_|text_encoder_)?(target|exclude)_(modules?|name)|\w+_(type|version|indices|patterns?|reg_dims|reg_lrs)"
    r"|(down|mid|up)_lr_weight|trainer|caveats|tentative_fields|\w+_settings|resize_interpolation|\*)"
)
FILE_SUFFIXES = (".toml", ".json", ".safetensors", ".pt", ".ckpt")


def find_private_keys(metadata: Mapping[str, str]) -> tuple[str, ...]:
    """Return the sorted keys of the header entries that are not known to be free of captions, names and paths."""
    public_entries = remove_private_entries(metadata)
    return tuple(sorted(key for key, value in metadata.items() if public_entries.get(key) != value))


def remove_private_entries(metadata: Mapping[str, str]) -> dict[str, str]:
    """Return the public entries unchanged, and each config entry without its private settings."""
    entries = {}
    for key, value in metadata.items():
        if KEY_PATTERN.fullmatch(key) and _is_public_value(key, value):
            entries[key] = value
        elif key in CONFIG_KEYS and (public_config := _filter_config_text(value)):
            entries[key] = public_config
    return entries


def _is_public_value(key: str, value: str) -> bool:
    if value in EMPTY_VALUES or is_public_text(value):
        return True
    if USER_TEXT_KEY_PATTERN.search(key.lower()):
        return False
    return bool(
        NUMBERS_PATTERN.fullmatch(value)
        or (HASH_PATTERN.fullmatch(value) and (len(value) >= 32 or HASH_KEY_PATTERN.search(key)))
        or (IDENTIFIER_KEY_PATTERN.fullmatch(key) and IDENTIFIER_PATTERN.fullmatch(value))
    )


def _filter_config_text(text: str) -> str | None:
    """Return `text` itself if all of its settings are public, and None if it is not a JSON object."""
    try:
        config = json.loads(text)
        if not isinstance(config, dict):
            return None
        public_config = _filter_config("", config)
        return text if public_config == config else json.dumps(public_config)
    except (ValueError, RecursionError):
        return None


def _filter_config(name: str, value: Any) -> Any:
    """Return the value of the setting `name`, with each private string replaced by None."""
    if isinstance(value, dict):
        return {key: _filter_config(key, item) for key, item in value.items() if LAYER_PATTERN.fullmatch(key)}
    if isinstance(value, list):
        return [_filter_config(name, item) for item in value]
    # Sana cannot run as it was trained without its instruction, which is the same for all images.
    if not isinstance(value, str) or name == "prompt_instruction" or _is_public_value(name, value):
        return value
    if name.endswith("_separator"):
        return None if any(character.isalnum() for character in value) else value
    # kohya stores a list as its `str`, which has a space after each comma.
    is_identifier = LAYER_PATTERN.fullmatch(value.replace(", ", ",")) and not value.endswith(FILE_SUFFIXES)
    return value if is_identifier and CONFIG_SETTING_PATTERN.fullmatch(name) else None
