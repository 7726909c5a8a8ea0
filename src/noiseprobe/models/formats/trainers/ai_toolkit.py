"""ai-toolkit: a few header entries, and the job's `config.yaml`, which it saves next to the weights."""

import json
from typing import Any

import yaml

from noiseprobe.models.formats.trainers.common import (
    Fields,
    TrainerOutput,
    is_separate_vae,
    list_enabled,
    parse_tentative_resolution,
)

CONFIG_FILE = "config.yaml"


def read_settings(output: TrainerOutput) -> Fields:
    process = _read_process_config(output)
    model, datasets = process.get("model", {}), [item for item in process.get("datasets", ()) if not item.get("is_reg")]
    dataset = datasets[0] if datasets else {}
    resolutions = value if isinstance(value := dataset.get("resolution"), list) else [value]
    # Each resolution is a copy of the dataset, so the epoch count is meaningful only together with the config.
    epoch_count = json.loads(output.entries.get("training_info", "{}")).get("epoch", 0) if dataset else 0
    trigger_word = process.get("trigger_word") or _find_trigger_word(output)
    return {
        "base": model.get("name_or_path"),
        "subsets": ({"trigger_word": str(trigger_word)},) if trigger_word else (),
        "epochs": float(epoch_count) * len(resolutions) * int(dataset.get("num_repeats", 1)) or None,
        "prediction_type": "v_prediction" if model.get("is_v_pred") else None,
        "conditioning": {
            "guidance": process.get("train", {}).get("cfg_scale", 1),
            "zeroes_t5_padding": model.get("attn_masking", False),
        },
        "unsupported_settings": list_enabled(vae=is_separate_vae(model.get("vae_path"), model.get("name_or_path"))),
        **parse_tentative_resolution(max(resolutions)),
    }


def _read_process_config(output: TrainerOutput) -> Any:
    """Return the job's first process, or an empty dict if `config.yaml` is missing or does not describe this job."""
    try:
        config = yaml.safe_load((output.directory / CONFIG_FILE).read_bytes())["config"]
        return config["process"][0] if config["name"] == output.entries.get("ss_output_name", config["name"]) else {}
    except (OSError, yaml.YAMLError, RecursionError, LookupError, TypeError, ValueError):
        return {}


def _find_trigger_word(output: TrainerOutput) -> str | None:
    """The header lists the trigger word as the only tag of a directory named `1_<trigger word>`."""
    tag_counts = json.loads(output.entries.get("ss_tag_frequency", "{}"))
    words = (name.removeprefix("1_") for name in tag_counts)
    return next((word for word in words if tag_counts == {f"1_{word}": {word: 1}}), None)
