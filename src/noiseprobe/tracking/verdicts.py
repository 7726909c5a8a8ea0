"""The verdict tags of a registered version, and the `passed-*` aliases that depend on them."""

import json
from collections.abc import Mapping
from contextlib import suppress

from noiseprobe.config.settings import Policy
from noiseprobe.config.types import EXPOSURES, Exposure, Verdict, is_allowed
from noiseprobe.errors import InputError
from noiseprobe.schemas.record import Record
from noiseprobe.schemas.result import Result
from noiseprobe.tracking.registry import ModelRegistry, ModelVersion
from noiseprobe.tracking.scopes import SEVERITY_BY_VERDICT, AuditScope, can_replace_verdict, is_at_least_as_strict
from noiseprobe.tracking.tags import (
    AUDIT_RUN_TAG,
    AUDITED_FOR_TAG,
    CRITERIA_TAG,
    EXPOSURE_TAG,
    VERDICT_TAG,
    format_scope_tag,
    format_verdict_tag,
)
from noiseprobe.utils.progress import log_message

# Increment this when a new control or attack could prevent a pass. Scheduled runs then audit each version once more.
CONTROLS_VERSION = 4

NO_AUDIT_KEY = "nothing"  # matches no audit, so a scheduled run audits the version again


class AuditRecord(Record):
    """The data needed to record a result on a model version. `result.json` stores it as `provenance.registry`."""

    version_uri: str
    audit_key: str
    scope: AuditScope


def is_audit_current(version: ModelVersion, audit_key: str, team_policy: Policy) -> bool:
    """Return whether a scheduled run can skip `version`."""
    if version.tags.get(AUDITED_FOR_TAG) != audit_key:
        return False
    if CRITERIA_TAG in version.tags:
        return version.tags[CRITERIA_TAG] == _format_criteria(team_policy)
    # Without the tag, a pass predates the current controls, and an error may have been an outage.
    return all(_get_verdict(version.tags, exposure) not in ("pass", "error") for exposure in EXPOSURES)


def record_audit(registry: ModelRegistry, record: AuditRecord, result: Result, run_id: str, *, scheduled: bool) -> None:
    """Record each verdict of `result` that may replace the version's. A scheduled audit always records its key."""
    version = registry.get_version(record.version_uri)
    team_policy = registry.get_team_policy(version.name)
    scope = _add_image_count(record.scope, result)
    if not is_at_least_as_strict(result.policy, team_policy):  # the team's policy may have changed during the audit
        scope = scope.model_copy(update={"is_full": False})
    updates: dict[str, str] = {}
    for exposure, verdict in _get_implied_verdicts(result).items():
        recorded_verdict, recorded_scope = _get_verdict(version.tags, exposure), _get_scope(version, exposure)
        if can_replace_verdict(recorded_verdict, recorded_scope, verdict, scope, team_policy):
            updates |= _build_exposure_tags(exposure, verdict, scope, run_id)
        elif scope.is_full:
            log_message(
                f"{version.uri} keeps its {exposure} verdict '{recorded_verdict}', which a different audit recorded"
            )
    if not updates and not scheduled:
        return
    passed_aliases = [
        _format_alias(exposure) for exposure in EXPOSURES if updates.get(format_verdict_tag(exposure)) == "pass"
    ]
    criteria = _format_criteria(team_policy)
    for exposure in EXPOSURES:
        recorded_verdict = _get_verdict(version.tags, exposure)
        is_outdated = recorded_verdict == "pass" and version.tags.get(CRITERIA_TAG) != criteria
        is_resolved = recorded_verdict == "error"
        updates.setdefault(format_verdict_tag(exposure), "untested" if is_outdated or is_resolved else recorded_verdict)
    _write_verdicts(registry, version, updates | _build_summary_tags(version, updates, result.exposure))
    for alias in passed_aliases:
        if version.number > registry.get_aliases(version.name).get(alias, 0):
            with registry.tracking_server.translate_errors():
                registry.client.set_registered_model_alias(version.name, alias, str(version.number))
    # Written last: if an earlier request fails, a scheduled run repeats the audit.
    registry.set_tags(registry.get_version(version.uri), {CRITERIA_TAG: criteria, AUDITED_FOR_TAG: record.audit_key})


def record_late_result(registry: ModelRegistry, record: AuditRecord, result: Result, run_id: str) -> None:
    """Record only the verdicts that are worse than the version's, because `result` may predate those."""
    version = registry.get_version(record.version_uri)
    updates: dict[str, str] = {}
    for exposure, verdict in _get_implied_verdicts(result).items():
        if SEVERITY_BY_VERDICT[verdict] > SEVERITY_BY_VERDICT[_get_verdict(version.tags, exposure)]:
            updates |= _build_exposure_tags(exposure, verdict, _add_image_count(record.scope, result), run_id)
    if updates:
        _write_verdicts(registry, version, updates | _build_summary_tags(version, updates, result.exposure))


def record_model_error(registry: ModelRegistry, version: ModelVersion, audit_key: str) -> None:
    """Replace the version's passes with `error`. A `fail` or `inconclusive` stays, since it restricts later audits."""
    updates = {
        format_verdict_tag(exposure): "error"
        for exposure in EXPOSURES
        if SEVERITY_BY_VERDICT[_get_verdict(version.tags, exposure)] < SEVERITY_BY_VERDICT["error"]
    }
    _write_verdicts(registry, version, updates | {VERDICT_TAG: "error"})
    completion_tags = {}
    with suppress(InputError):  # an invalid team policy may be the error that is being recorded
        completion_tags[CRITERIA_TAG] = _format_criteria(registry.get_team_policy(version.name))
    registry.set_tags(registry.get_version(version.uri), completion_tags | {AUDITED_FOR_TAG: audit_key})


def remove_stale_aliases(registry: ModelRegistry, version: ModelVersion, tags: Mapping[str, str]) -> None:
    """Delete each `passed-*` alias of `version` whose verdict in `tags` is present and is not a pass."""
    revoked_exposures = [exposure for exposure in EXPOSURES if tags.get(format_verdict_tag(exposure), "pass") != "pass"]
    aliases = registry.get_aliases(version.name) if revoked_exposures else {}
    for alias in (_format_alias(exposure) for exposure in revoked_exposures):
        if aliases.get(alias) == version.number:
            with registry.tracking_server.translate_errors():
                registry.client.delete_registered_model_alias(version.name, alias)


def _write_verdicts(registry: ModelRegistry, version: ModelVersion, updates: Mapping[str, str]) -> None:
    """Write the tags in `updates`.

    MLflow has no transactions, so the requests are ordered such that a failure leaves no stale alias, and causes no
    audit to be skipped.
    """
    remove_stale_aliases(registry, version, {**version.tags, **updates})
    if any(version.tags.get(name) != value for name, value in updates.items()):
        registry.set_tags(version, {AUDITED_FOR_TAG: NO_AUDIT_KEY, **updates})


def _add_image_count(scope: AuditScope, result: Result) -> AuditScope:
    return scope.model_copy(update={"image_count": result.counts.members + result.counts.holdout})


def _get_implied_verdicts(result: Result) -> dict[Exposure, Verdict]:
    """Return the verdicts. A non-pass also applies to an untested stronger exposure whose pass would depend on it."""
    verdicts = {exposure: verdict for exposure, verdict in result.verdicts.items() if verdict}
    if verdicts.get("prompt") == "fail":
        verdicts.setdefault("api", "fail")
    if verdicts.get("api", "pass") != "pass":
        verdicts.setdefault("weights", verdicts["api"])
    return verdicts


def _build_exposure_tags(exposure: Exposure, verdict: Verdict, scope: AuditScope, run_id: str) -> dict[str, str]:
    return {
        format_scope_tag(exposure): scope.model_dump_json(),
        format_verdict_tag(exposure): verdict,
        AUDIT_RUN_TAG: run_id,
    }


def _build_summary_tags(version: ModelVersion, updates: Mapping[str, str], exposure: Exposure) -> dict[str, str]:
    """Select the overall verdict. Gating on a weaker exposure does not hide a non-pass of the one gated before."""
    tags = {**version.tags, **updates}
    for previous in EXPOSURES:
        is_stronger = version.tags.get(EXPOSURE_TAG) == previous and is_allowed(exposure, previous)
        if is_stronger and _get_verdict(tags, previous) != "pass":
            exposure = previous
    return {EXPOSURE_TAG: exposure, VERDICT_TAG: _get_verdict(tags, exposure)}


def _get_verdict(tags: Mapping[str, str], exposure: Exposure) -> str:
    verdict = tags.get(format_verdict_tag(exposure), "")
    return verdict if verdict in SEVERITY_BY_VERDICT else "untested"


def _get_scope(version: ModelVersion, exposure: Exposure) -> AuditScope | None:
    scope_json = version.tags.get(format_scope_tag(exposure))
    return AuditScope.model_validate_json(scope_json) if scope_json else None


def _format_alias(exposure: Exposure) -> str:
    return f"passed-{exposure}"


def _format_criteria(team_policy: Policy) -> str:
    return json.dumps({"controls_version": CONTROLS_VERSION, "policy": team_policy.model_dump()}, sort_keys=True)
