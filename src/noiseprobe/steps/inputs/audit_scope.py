"""Comparison of a registered version's audit with the full default audit, which is required to record a pass."""

from collections.abc import Collection, Mapping

from noiseprobe.attacks.registry import PRESETS
from noiseprobe.config import defaults
from noiseprobe.config.spec import EXECUTION_SETTINGS, AuditSpec
from noiseprobe.config.types import Role
from noiseprobe.models.model_ref import ModelRef
from noiseprobe.steps.inputs.registered import TAGS_BY_SETTING, get_tagged_settings
from noiseprobe.store.locations import normalize_location
from noiseprobe.tracking.registry import ModelRegistry, ModelVersion
from noiseprobe.tracking.scopes import AuditScope, is_at_least_as_strict
from noiseprobe.tracking.tags import POLICY_TAG
from noiseprobe.utils.hashing import hash_values
from noiseprobe.utils.progress import log_message

AUXILIARY_SETTINGS = {"aux", "shadow", "extractor", "extractor_size"}  # no default attack reads them
# An allow-list: a full audit has the default or tagged value of every other setting, including any added later.
UNRESTRICTED_SETTINGS = {
    *EXECUTION_SETTINGS,
    *AUXILIARY_SETTINGS,
    *("exposure", "candidates"),  # no exposure's verdict depends on them
    *("target", *TAGS_BY_SETTING),  # `find_recordable_audit_key` checks them
    *("preset", "attacks", "policy"),  # `build_audit_scope` checks them
}


def build_audit_scope(spec: AuditSpec, models: Mapping[Role, ModelRef], attacks: Collection[str]) -> AuditScope:
    """Describe an audit whose target is a registered version, and log why it cannot record a pass, if so."""
    registry = ModelRegistry()
    version = registry.get_version(models["target"].source)
    team_policy = registry.get_team_policy(version.name)
    overridden_settings = find_overridden_settings(spec, version)
    deficiencies = [f"it omits the attack {name}" for name in PRESETS["default"] if name not in attacks]
    deficiencies += [f"'{name}' is not the default or tagged value" for name in overridden_settings]
    if team_policy.min_kid_gain is not None and (spec.extractor != defaults.EXTRACTOR or spec.extractor_size):
        deficiencies.append("the team policy's min_kid_gain needs the default 'extractor' and 'extractor_size'")
    if not is_at_least_as_strict(spec.policy, team_policy):
        deficiencies.append(f"'policy' is not at least as strict as the team policy (the model's tag {POLICY_TAG})")
    if deficiencies:
        log_message(f"this audit cannot set a pass tag or an alias on {version.uri}: {'; '.join(deficiencies)}")
    return AuditScope(
        attacks=sorted(attacks),
        policy=None if spec.policy == team_policy else spec.policy,
        overridden_settings=overridden_settings,
        group_by=spec.group_by,
        inputs_digest=hash_values(
            models["base"].digest,
            [normalize_location(location) for location in (spec.members, spec.holdout) if location],
            spec.model_dump(mode="json", include=AUXILIARY_SETTINGS, exclude_defaults=True),
        ),
        is_full=not deficiencies,
    )


def find_overridden_settings(spec: AuditSpec, version: ModelVersion) -> list[str]:
    """Return the restricted settings in which `spec` differs from an audit of `version` without options."""
    default_spec = AuditSpec.build(
        None, get_tagged_settings(version), target=version.uri, holdout=spec.holdout, out=spec.out
    )
    unrestricted = set(UNRESTRICTED_SETTINGS)
    if spec.precision == "fp32":
        unrestricted.add("precision")
    if default_spec.group_by is None:  # adding groups counts fewer images as independent
        unrestricted.add("group_by")
    return [
        name
        for name in AuditSpec.model_fields
        if name not in unrestricted and getattr(spec, name) != getattr(default_spec, name)
    ]
