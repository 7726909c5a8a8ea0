"""Resolution of an audit's models, with the checks that need only their configs and headers."""

import secrets
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from noiseprobe.config.spec import MODEL_SETTINGS, InspectionSpec, is_endpoint
from noiseprobe.config.types import Role
from noiseprobe.errors import ErrorCollector, InputError
from noiseprobe.models.endpoint import validate_endpoint_url
from noiseprobe.models.formats.conditioning import ConditioningSettings
from noiseprobe.models.formats.layouts import FULL_PIPELINE, Layout
from noiseprobe.models.formats.limitations import CAVEATS
from noiseprobe.models.formats.metadata import TrainingMetadata
from noiseprobe.models.model_ref import ENDPOINT_LAYOUT, ModelOverrides, ModelRef
from noiseprobe.models.resolver import ModelResolver
from noiseprobe.schemas.provenance import LoraScaleSource, LoraSummary
from noiseprobe.utils.progress import log_message


@dataclass
class ResolvedModels:
    """The models that could be resolved. The role `base` is the attacker's model, which --inversion-model replaces."""

    models: dict[Role, ModelRef] = field(default_factory=dict)
    true_base: ModelRef | None = None
    loras: dict[Role, LoraSummary] = field(default_factory=dict)
    unused_trigger_count: int = 0  # of the target's embeddings; `validate_inputs` sets it from the captions

    @property
    def primary_model(self) -> ModelRef | None:
        """The model that determines the preprocessing: the target or, until that is known, its base."""
        return self.models.get("target") or self.true_base or self.models.get("base")


def resolve_models(
    spec: InspectionSpec,
    target: str | None,
    resolver: ModelResolver,
    errors: ErrorCollector,
    estimated_scale: float | None = None,
) -> ResolvedModels:
    """Resolve the base and `target`. A model that cannot be resolved is omitted, and its error is added to `errors`.

    `estimated_scale` is the target's LoRA scale from `calibrate`. --lora-scale takes precedence over it.
    """
    resolved, layout = ResolvedModels(), None
    with errors.collect_errors():
        if target and is_endpoint(target):
            validate_endpoint_url(target, allow_plain_http=spec.endpoint_plain_http)
        elif target:
            layout = resolver.get_layout(target)
    is_standalone = not layout or layout.kind == FULL_PIPELINE
    with errors.collect_errors():
        if spec.base:
            resolved.true_base = resolver.resolve_model(spec.base, base_config=spec.base_config)
        elif target and (layout or is_endpoint(target)) and not (spec.inversion_model and is_standalone):
            resolved.true_base = _resolve_recorded_base(spec, target, layout, resolver)
    with errors.collect_errors():
        if spec.inversion_model:
            resolved.models["base"] = resolver.resolve_model(spec.inversion_model)
        elif resolved.true_base:
            resolved.models["base"] = resolved.true_base
    with errors.collect_errors():
        if target and layout and (is_standalone or resolved.true_base):
            overrides = spec.model_dump(include=MODEL_SETTINGS) | {"lora_scale": spec.lora_scale or estimated_scale}
            overrides["conditioning"] = _override_conditioning(layout.metadata, spec.conditioning)
            resolved.models["target"] = resolver.resolve_model(target, resolved.true_base, ModelOverrides(**overrides))
            if resolved.true_base:
                _check_architecture(resolved.true_base, resolved.models["target"])
            if resolved.true_base and not spec.inversion_model:
                resolved.models["base"] = _match_conditioning(resolved.true_base, resolved.models["target"], resolver)
        elif target and is_endpoint(target) and resolved.primary_model:
            resolved.models["target"] = _build_endpoint_ref(target, resolved.primary_model)
    for role, model in resolved.models.items():
        if (model.adapters or model.single_files) and not model.is_remote:
            with errors.collect_errors():
                if lora := _validate_and_summarize_lora(model, has_scale_flag=bool(spec.lora_scale)):
                    resolved.loras[role] = lora
    return resolved


def _override_conditioning(metadata: TrainingMetadata, settings: dict[str, Any] | None) -> ConditioningSettings | None:
    """Return the conditioning of `metadata` with the user's `settings`, which may replace only assumed values."""
    if not settings:
        return None
    recorded_settings = metadata.conditioning.model_dump(exclude_defaults=True)
    try:
        conditioning = ConditioningSettings.model_validate(recorded_settings | settings)
    except ValidationError as error:
        details = error.errors()[0]
        raise InputError(f"setting 'conditioning.{details['loc'][0]}': {details['msg']}") from None
    if CAVEATS["unrecorded_conditioning"] not in metadata.caveats:
        for name, value in recorded_settings.items():
            if getattr(conditioning, name) != value:
                raise InputError(f"setting 'conditioning.{name}': the target's files record another value")
    return conditioning


def _match_conditioning(base: ModelRef, target: ModelRef, resolver: ModelResolver) -> ModelRef:
    """Return `base` as the target's training ran it, so that the two differ only by what that training changed."""
    if (conditioning := target.metadata.conditioning) == base.metadata.conditioning:
        return base
    return resolver.resolve_variant(base, ModelOverrides(conditioning=conditioning))


def _build_endpoint_ref(url: str, base: ModelRef) -> ModelRef:
    """Return a reference with the geometry of `base`.

    Its digest is random, so that no later audit reuses its outputs: the served model may change at any time.
    """
    identity = {"name": url, "source": url, "layout": ENDPOINT_LAYOUT, "digest": secrets.token_hex(32)}
    return base.model_copy(update=identity | {"metadata": TrainingMetadata(), "training_record": {}})


def _resolve_recorded_base(
    spec: InspectionSpec, target: str, layout: Layout | None, resolver: ModelResolver
) -> ModelRef:
    if not layout or not (name := layout.metadata.base):
        raise InputError(f"--base is required, since {target} does not record its base model")
    sibling_path = resolver.fetch_files(target).path.parent / name  # kohya records only a file name
    try:
        base = resolver.resolve_model(
            str(sibling_path) if sibling_path.is_file() else name, base_config=spec.base_config
        )
    except InputError as error:
        raise type(error)(f"--base is required, since the base that {target} records cannot be used: {error}") from None
    if base.digest and layout.metadata.base_digest not in (None, base.digest):
        raise InputError(f"--base is required, since the files of {name} have changed since {target} was trained")
    log_message(f"using the base {name}, which {target} records")
    return base


def _check_architecture(base: ModelRef, target: ModelRef) -> None:
    base_architecture, target_architecture = (
        f"{model.family}, {model.geometry.channels} channels, 1/{model.geometry.downscale_factor} scale"
        for model in (base, target)
    )
    if base_architecture != target_architecture:
        raise InputError(
            f"{target.name} ({target_architecture}) is not a fine-tune of {base.name} ({base_architecture}). "
            "To attack it with a model other than its base, pass that model as --inversion-model"
        )


def _validate_and_summarize_lora(model: ModelRef, *, has_scale_flag: bool) -> LoraSummary | None:
    """Check that the model's adapters and single files match its base. Return None if it has no low-rank layer."""
    from noiseprobe.models.adapters.merging import list_scales, select_adjustable_layers
    from noiseprobe.models.runtime.networks import validate_against_base

    layers = [layer for layer in validate_against_base(model) if layer.delta.rank and layer.path in model.own_adapters]
    if not layers:
        if model.overrides.lora_scale:
            raise InputError(f"--lora-scale: {model.name} is a {model.layout}, which has no alpha and no rank")
        return None
    scales = sorted(set(list_scales(model, layers)))
    recorded_scales = {layer.delta.recorded_scale for layer in select_adjustable_layers(model, layers)}
    scale_from: LoraScaleSource
    if model.overrides.lora_scale:
        scale_from = "--lora-scale" if has_scale_flag else "estimated"
    else:
        scale_from = "assumed" if None in recorded_scales else "its files"
    scale_range = "–".join(f"{scale:g}" for scale in sorted({scales[0], scales[-1]}))
    log_message(f"{model.name}: a {model.layout} on {len(layers):,} layers, at scale {scale_range} ({scale_from})")
    return LoraSummary(
        parts=sorted({layer.part for layer in layers}),
        layers=len(layers),
        ranks=sorted({layer.delta.rank or 0 for layer in layers}),
        scales=scales,
        scale_from=scale_from,
        recorded_scales=sorted(scale for scale in recorded_scales if scale is not None),
    )
