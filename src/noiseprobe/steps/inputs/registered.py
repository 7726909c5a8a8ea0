"""The settings and the audit key of a registered model version, whose tags name its base and its datasets."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, TypeVar

from noiseprobe.config.model_names import join_model_names
from noiseprobe.config.parsing import parse_settings, read_settings
from noiseprobe.config.settings import Policy
from noiseprobe.config.spec import MODEL_SETTINGS, PREPROCESSING_SETTINGS, AuditSpec, FinetuneSpec, InspectionSpec
from noiseprobe.config.types import Role
from noiseprobe.errors import InputError, InvalidModelError
from noiseprobe.models.model_ref import ModelRef
from noiseprobe.steps.inputs.fingerprints import get_fingerprint_settings
from noiseprobe.store.locations import is_model_version, list_file_versions, normalize_location, read_file
from noiseprobe.tracking.registry import ModelRegistry, ModelVersion
from noiseprobe.tracking.tags import BASE_TAG, HOLDOUT_TAG, MEMBERS_TAG, SETTINGS_TAG
from noiseprobe.utils.hashing import hash_values
from noiseprobe.utils.progress import log_message

TAGS_BY_SETTING = {"base": BASE_TAG, "members": MEMBERS_TAG, "holdout": HOLDOUT_TAG}
TAGGED_SETTINGS = PREPROCESSING_SETTINGS | MODEL_SETTINGS | {"base_config"}
RESTRICTED_ATTACKER_SETTINGS = ("inversion_model", "captioner")

SpecT = TypeVar("SpecT", bound=InspectionSpec)


def load_settings(text: str, origin: str) -> dict[str, Any]:
    """Parse `text` as YAML, or read the config file that it names. `origin` identifies inline YAML in errors."""
    is_location = text.startswith(("s3://", "/"))
    settings = parse_settings(read_file(text), text) if is_location else parse_settings(text.encode(), origin)
    known_names = {*AuditSpec.model_fields, *FinetuneSpec.model_fields, *Policy.model_fields}
    # YAML parses the rest of an unquoted value after a comma as a key. It may be part of a prompt, so it is not quoted.
    if any(value is None and name not in known_names for name, value in settings.items()):
        raise InputError(f"{origin}: an unknown setting has no value; put a value that contains a comma in quotes")
    return settings


def build_audit_spec(config: str | Path | None = None, **overrides: Any) -> AuditSpec:
    return build_spec_with_tags(AuditSpec, config, **overrides)


def build_spec_with_tags(spec_class: type[SpecT], /, config: str | Path | None = None, **overrides: Any) -> SpecT:
    """Build an audit's spec. For a registered target, its tags and the team policy supply the defaults."""
    config_settings = read_settings(Path(config).expanduser()) if config else {}
    target = str(join_model_names(overrides.get("target") or config_settings.get("target")))
    if not is_model_version(target):
        return spec_class.build(config, **overrides)
    registry = ModelRegistry()
    version = registry.get_version(target)
    defaults = get_tagged_settings(version) | {"policy": registry.get_team_policy(version.name)}
    return spec_class.build(config, defaults, **overrides | {"target": version.uri})


def apply_team_policy(spec: AuditSpec, overridden_limits: Collection[str] = ()) -> AuditSpec:
    """Apply the team policy to a spec that was built before its target was registered.

    The limits named in `overridden_limits`, such as `max_auc`, keep their values from `spec`.
    """
    if not is_model_version(spec.target):
        return spec
    limits = {name: getattr(spec.policy, name) for name in overridden_limits}
    registry = ModelRegistry()
    team_policy = registry.get_team_policy(registry.get_version(spec.target).name)
    return spec.model_copy(update={"policy": team_policy.model_copy(update=limits)})


def get_tagged_settings(version: ModelVersion) -> dict[str, Any]:
    settings = load_settings(version.tags.get(SETTINGS_TAG, "{}"), f"{version.uri}, tag {SETTINGS_TAG}")
    # The author of a version may describe its inputs, but must not be able to weaken its audit.
    if forbidden_names := sorted(settings.keys() - TAGGED_SETTINGS):
        raise InvalidModelError(
            f"{version.uri}: the tag {SETTINGS_TAG} cannot set {forbidden_names[0]}; "
            f"it accepts {', '.join(sorted(TAGGED_SETTINGS))}"
        )
    return settings | {name: version.tags[tag] for name, tag in TAGS_BY_SETTING.items() if tag in version.tags}


def compute_audit_key(spec: AuditSpec, version: ModelVersion) -> str:
    """Return a digest of the base, the datasets' listings, the settings and the policy. Nothing is downloaded."""
    if not spec.members:
        raise InvalidModelError(f"{version.uri}: the tag {MEMBERS_TAG} is missing")
    settings = get_fingerprint_settings(spec, exclude={*TAGS_BY_SETTING, "target", "candidates"})
    holdout_versions = spec.holdout and list_file_versions(spec.holdout)
    return hash_values(version.tags.get(BASE_TAG), list_file_versions(spec.members), holdout_versions, settings)


def find_recordable_audit_key(spec: AuditSpec, models: Mapping[Role, ModelRef]) -> str | None:
    """Return the audit key if the target is a registered version, audited with its tagged base and datasets."""
    if not is_model_version(models["target"].source) or not spec.members:
        return None
    if any(getattr(spec, name) for name in RESTRICTED_ATTACKER_SETTINGS):
        return None
    version = ModelRegistry().get_version(models["target"].source)
    accepted_values: dict[str, set[str | None]] = {
        BASE_TAG: {spec.base, models["base"].name, models["base"].source},
        MEMBERS_TAG: {spec.members, normalize_location(spec.members)},
        HOLDOUT_TAG: {spec.holdout, spec.holdout and normalize_location(spec.holdout)},
    }
    mismatches = [
        tag for tag, values in accepted_values.items() if tag in version.tags and version.tags[tag] not in values
    ]
    tagged_settings = get_tagged_settings(version)
    mismatches += [name for name in sorted(MODEL_SETTINGS) if getattr(spec, name) != tagged_settings.get(name)]
    if mismatches:
        log_message(
            f"{version.uri}: its {mismatches[0]} differs from this audit's, so its tags and aliases are not updated"
        )
        return None
    return compute_audit_key(spec, version)
