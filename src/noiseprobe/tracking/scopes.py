"""The scope of an audit, which decides whether its verdict may replace the one on a registered version."""

from noiseprobe.config.settings import UTILITY_MINIMUMS, Policy
from noiseprobe.config.types import Verdict
from noiseprobe.schemas.record import Record

SEVERITY_BY_VERDICT = {"pass": 0, "untested": 0, "error": 1, "inconclusive": 2, "fail": 3}


class AuditScope(Record):
    attacks: list[str]
    policy: Policy | None  # None for the team's policy, so that a new team policy supersedes the previous one
    overridden_settings: list[str]  # names of settings that differ from the default audit of the version
    group_by: str | None
    inputs_digest: str
    image_count: int = 0  # set when the result is recorded
    is_full: bool  # the default audit or a superset of it, under the team's policy or a stricter one


def is_at_least_as_strict(policy: Policy, reference: Policy) -> bool:
    """Compare the limits. Policies that differ in any other field, such as `fpr`, are not comparable."""
    limit_fields = {"min_auc", "max_auc", "max_tpr", *UTILITY_MINIMUMS}
    minimums = [(getattr(policy, name), getattr(reference, name)) for name in UTILITY_MINIMUMS]
    return (
        policy.min_auc >= reference.min_auc
        and policy.max_auc <= reference.max_auc
        and policy.max_tpr <= reference.max_tpr
        and all(required is None or (minimum is not None and minimum >= required) for minimum, required in minimums)
        and policy.model_dump(exclude=limit_fields) == reference.model_dump(exclude=limit_fields)
    )


def can_replace_verdict(
    recorded_verdict: str, recorded_scope: AuditScope | None, verdict: Verdict, scope: AuditScope, team_policy: Policy
) -> bool:
    """Return whether `verdict`, from an audit with `scope`, may replace `recorded_verdict`.

    Any audit can make a verdict worse. Only a full audit that repeats the recorded one can improve it.
    A non-pass without `recorded_scope` counts as the result of a default audit.
    """
    severity, recorded_severity = SEVERITY_BY_VERDICT[verdict], SEVERITY_BY_VERDICT[recorded_verdict]
    if severity > recorded_severity:
        return True
    if recorded_verdict not in ("inconclusive", "fail") or recorded_scope is None:
        return scope.is_full
    if severity == recorded_severity:
        return scope.is_full or not recorded_scope.is_full
    if not scope.is_full:
        return False
    if recorded_verdict == "inconclusive":
        # An inconclusive verdict shows no leak, so a stronger audit or a larger sample may replace it.
        if not recorded_scope.is_full or scope.image_count > recorded_scope.image_count:
            return True
    elif scope.inputs_digest != recorded_scope.inputs_digest:
        return False
    return (
        not recorded_scope.overridden_settings
        and set(scope.attacks) >= set(recorded_scope.attacks)
        and recorded_scope.group_by in (None, scope.group_by)
        and is_at_least_as_strict(scope.policy or team_policy, recorded_scope.policy or team_policy)
    )
