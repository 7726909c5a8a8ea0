"""The notices that follow from an audit's settings and its target's metadata."""

from noiseprobe.config.spec import InspectionSpec
from noiseprobe.config.types import EXPOSURES
from noiseprobe.models.formats.layouts import TEXTUAL_INVERSION
from noiseprobe.models.formats.limitations import UNSUPPORTED_SETTINGS
from noiseprobe.models.formats.metadata import TrainingMetadata
from noiseprobe.models.formats.private_entries import KEY_PATTERN
from noiseprobe.schemas.result import Notice
from noiseprobe.steps.inputs.resolution import ResolvedModels

MAX_LISTED_KEYS = 20


def find_reason_against_replicas(spec: InspectionSpec, resolved_models: ResolvedModels) -> str | None:
    """Return why no replicas can be trained, as a clause, or None if they can."""
    if spec.is_remote:
        return "their fit cannot be compared with an endpoint's"
    if spec.inversion_model or (resolved_models.true_base and resolved_models.true_base.adapters):
        return "they need the full weights of the true base"
    return None if spec.replicas else "--replicas is 0"


def list_model_notices(spec: InspectionSpec, resolved_models: ResolvedModels) -> list[Notice]:
    notices = [
        Notice(
            text=f"The attacks ran without {resource}. An attacker with that information may find more.",
            blocked_exposures=EXPOSURES,
        )
        for resource, substitute in (("the true base", spec.inversion_model), ("the true captions", spec.captioner))
        if substitute
    ]
    if not spec.reference_models:
        text = "With --reference-models 0, the strongest attacks do not run, so only the prompt exposure can pass."
        notices.append(Notice(text=text, blocked_exposures=("api", "weights")))
    if spec.extraction_samples == 0:
        text = "With --extraction-samples 0, copies are not tested, so the model can fail but cannot pass."
        notices.append(Notice(text=text, blocked_exposures=EXPOSURES))
    if resolved_models.true_base and resolved_models.true_base.adapters:
        text = "The base is an adapter, so no reference models can be trained from it. For a pass, merge it first."
        notices.append(Notice(text=text, blocked_exposures=("api", "weights")))
    if spec.members and not spec.holdout and (reason := find_reason_against_replicas(spec, resolved_models)):
        text = f"There is no holdout, and no replicas take its place, because {reason}. Only copies are tested."
        notices.append(Notice(text=text, blocked_exposures=EXPOSURES))
    if not (target := resolved_models.models.get("target")):
        return notices
    notices += list_metadata_notices(target.metadata)
    if TEXTUAL_INVERSION in target.layout:
        text = (
            "The target was audited with its textual inversion embeddings, including any in files next to it. "
            "The base reads their triggers as plain text."
        )
        notices.append(Notice(text=text))
    if resolved_models.unused_trigger_count:  # An inactive embedding would make the model appear private.
        text = (
            f"No member's caption contains the trigger of {resolved_models.unused_trigger_count} of the target's "
            "textual inversion embeddings, so the audit cannot pass. Put it in the captions or in --prompt as in "
            "training. If a file does not record its trigger, name it TRIGGER.safetensors."
        )
        notices.append(Notice(text=text, blocked_exposures=EXPOSURES))
    lora = resolved_models.loras.get("target")
    if lora and lora.scale_from in ("assumed", "estimated"):
        text = (
            "The LoRA records no alpha. Its scale is assumed to be 1, unless another power of two fits the members "
            "better. If you know alpha / rank, pass it as --lora-scale."
        )
        notices.append(Notice(text=text))
    if lora and spec.lora_scale and spec.lora_scale < max(lora.recorded_scales, default=0):
        text = (
            f"The LoRA was audited at scale {spec.lora_scale:g}, below its recorded scale. "
            "An attacker with the file can apply it at full scale."
        )
        notices.append(Notice(text=text, blocked_exposures=("weights",)))
    base = resolved_models.true_base
    if base and base.digest and target.metadata.base_digest not in (None, base.digest):
        notices.append(Notice(text=f"The target was fine-tuned from files other than those of {base.name}."))
    return notices


def list_metadata_notices(metadata: TrainingMetadata) -> list[Notice]:
    """Return the notices about the target's headers. They name settings and keys, but never quote a value."""
    notices = [Notice(text=caveat) for caveat in metadata.caveats]
    if metadata.private_keys:
        keys = [
            *dict.fromkeys(key if KEY_PATTERN.fullmatch(key) else "a free-text key" for key in metadata.private_keys)
        ]
        listed_keys = ", ".join(keys[:MAX_LISTED_KEYS]) + (" and others" if len(keys) > MAX_LISTED_KEYS else "")
        text = (
            f"The header of the target's file has entries that can contain captions, names or paths ({listed_keys}). "
            "`noiseprobe sanitize FILE --out COPY` writes a copy without them; audit and publish that copy."
        )
        notices.append(Notice(text=text, blocked_exposures=("weights",)))
    if metadata.removed_settings:
        text = (
            f"`noiseprobe sanitize` removed the settings {', '.join(metadata.removed_settings)} from the target's "
            "header. The audit is valid only if the captions and pixels of both sets already reflect them."
        )
        notices.append(Notice(text=text))
    for name in metadata.ignored_settings:
        effect, condition = UNSUPPORTED_SETTINGS[name]
        outcome = f"It is valid only if {condition}." if condition else "The model can fail but cannot pass."
        text = f"The target was trained with {effect}, which the audit ignores. {outcome}"
        notices.append(Notice(text=text, blocked_exposures=() if condition else EXPOSURES))
    return notices
