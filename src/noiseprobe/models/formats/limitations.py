"""The training settings that the audit cannot reproduce, or that a trainer does not record."""

from typing import NamedTuple


class UnsupportedSetting(NamedTuple):
    effect: str  # completes "was trained with"
    condition: str | None = None  # An audit that ignores the setting is exact if this holds. None prevents a pass.


UNSUPPORTED_SETTINGS = {
    "vae": UnsupportedSetting(
        "a separate VAE (ss_vae_name, or the VAE in the trainer's config)", "the base contains that VAE"
    ),
    "weighted_captions": UnsupportedSetting(
        "token weights in its captions (ss_weighted_captions)", "no caption contains parentheses or brackets"
    ),
    "prediction_type": UnsupportedSetting(
        "a prediction type other than epsilon or v (modelspec.prediction_type, or the trainer's config)",
        "--prediction-type states the true one",
    ),
    "prompt_instruction": UnsupportedSetting(
        "an unknown instruction before each prompt (no simpletuner_config.json with sana_complex_human_instruction is "
        "next to the weights)",
        "that setting was empty",
    ),
    "model_prediction_type": UnsupportedSetting("a transformed model output (ss_model_prediction_type is not raw)"),
    "force_circular_padding": UnsupportedSetting("circular padding in its convolutions (force_circular_padding)"),
    "text_encoder_layer_skip": UnsupportedSetting("skipped layers in a text encoder other than CLIP (*_layer_skip)"),
    "text_encoder_include": UnsupportedSetting("a text encoder left out (text_encoder*.include)"),
    "flux_attention_masked_training": UnsupportedSetting(
        "an attention mask whose effect depends on the attention backend (flux_attention_masked_training)"
    ),
}

# Sanitized files store these keys, so they must not change.
CAVEATS = {
    "bucket_no_upscale": (
        "The target's header does not record whether it was trained with bucket_no_upscale. If it was, "
        "set `resolution` and `bucket_step` to the values used in training."
    ),
    "unrecorded_conditioning": (
        "The target's files do not record how its prompts were encoded in training, or its guidance input. The audit "
        "assumes the usual values of its trainer (docs/reference/headers.md), unless the setting `conditioning` "
        "has others."
    ),
}


def describe_unsupported_setting(name: str) -> str:
    """Return the reason for refusing a model with the setting `name`, and the way to audit it nevertheless."""
    setting = UNSUPPORTED_SETTINGS[name]
    outcome = f"is valid if {setting.condition}" if setting.condition else "can fail but cannot pass"
    return (
        f"was trained with {setting.effect}, which is not supported. `noiseprobe sanitize FILE --ignore {name} "
        f"--out COPY` writes a copy without that setting, whose audit {outcome}"
    )
