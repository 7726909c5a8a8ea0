"""The settings that enter stored fingerprints and audit keys."""

from collections.abc import Collection
from typing import Any

from noiseprobe.config.spec import EXECUTION_SETTINGS, AuditSpec

# These settings are always included. Any other setting is included only if it differs from its default, so that
# adding a setting leaves stored values valid. Never extend this list.
FINGERPRINT_SETTINGS = {
    *("base_config", "resolution", "trainer", "bucket_step", "plain_folders", "prompt", "caption_column", "group_by"),
    *("seed", "precision", "aux", "shadow", "extractor", "extractor_size", "preset", "attacks", "exposure", "policy"),
    *("inversion_steps", "inversion_guidance", "sampling_steps", "guidance", "scheduler", "plus_steps", "distance"),
    *("loss_timesteps", "lora_scale", "prediction_type", "clip_skip", "inversion_model", "captioner"),
    *("policy.min_auc", "policy.max_auc", "policy.max_tpr", "policy.fpr"),
    *("shadow.defense", "shadow.ss_criterion", "shadow.ss_threshold", "shadow.lora_rank", "shadow.epochs"),
    *("shadow.steps", "shadow.batch_size", "shadow.learning_rate", "shadow.gradient_checkpointing"),
}


def get_fingerprint_settings(spec: AuditSpec, exclude: Collection[str]) -> dict[str, Any]:
    """Return the JSON values of the settings that can affect the result, except those in `exclude`."""
    settings = spec.model_dump(mode="json", exclude={*exclude, *EXECUTION_SETTINGS})
    return _omit_new_defaults(settings, spec.model_dump(mode="json", exclude_defaults=True))


def _omit_new_defaults(settings: dict[str, Any], non_default: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    return {
        name: _omit_new_defaults(value, non_default.get(name, {}), f"{prefix}{name}.")
        if isinstance(value, dict)
        else value
        for name, value in settings.items()
        if prefix + name in FINGERPRINT_SETTINGS or name in non_default
    }
