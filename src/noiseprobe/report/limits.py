"""The section on the policy's limits: their values, their origin, and how they differ from the defaults."""

from collections.abc import Callable
from typing import NamedTuple

from noiseprobe.config.settings import Policy
from noiseprobe.report.document import Paragraph, Section, Table
from noiseprobe.stats.formatting import format_percent


class LimitInfo(NamedTuple):
    format_value: Callable[[float], str]
    is_maximum: bool  # whether a higher value is easier to pass
    rationale: str


LIMITS = {
    "max_auc": LimitInfo(
        "{:g}".format,
        True,
        "An AUC of 0.5 is chance. No finite sample can show exactly 0.5, so a pass needs a margin around it.",
    ),
    "min_auc": LimitInfo("{:g}".format, False, "An attack that is reliably wrong also reveals membership."),
    "max_tpr": LimitInfo(
        format_percent,
        True,
        "Memorizing a few members barely changes the AUC, so confident detections are limited too.",
    ),
    "fpr": LimitInfo(
        format_percent, False, "The false-positive rate at which max_tpr applies. A lower one needs a larger holdout."
    ),
    "min_loss_gain": LimitInfo(format_percent, False, "Keeps a model that learned too little from passing."),
    "min_kid_gain": LimitInfo("{:g}".format, False, "Keeps a model whose samples improved too little from passing."),
}


def build_limits_section(policy: Policy) -> Section:
    rows = [
        [name, limit.format_value(getattr(policy, name)), _describe_origin(policy, name), limit.rationale]
        for name, limit in LIMITS.items()
        if getattr(policy, name) is not None
    ]
    changed_names = [name for name in LIMITS if getattr(policy, name) != getattr(Policy(), name)]
    changes = f"The user changed {', '.join(changed_names)}." if changed_names else "The user changed none of them."
    return Section(
        "Where the limits come from",
        [
            Paragraph(
                "The default limits are noiseprobe's own convention, not a legal or an industry standard. Whoever is "
                f"responsible for the data must decide whether they suit it. {changes}"
            ),
            Table(["Limit", "Value", "Origin", "Rationale"], rows),
        ],
    )


def list_loosened_limits(policy: Policy) -> list[str]:
    """Return the names of the limits that are easier to pass than their defaults."""
    return [name for name in LIMITS if _is_loosened(policy, name)]


def _is_loosened(policy: Policy, name: str) -> bool:
    value, default = getattr(policy, name), getattr(Policy(), name)
    return default is not None and value != default and (value > default) == LIMITS[name].is_maximum


def _describe_origin(policy: Policy, name: str) -> str:
    default = getattr(Policy(), name)
    if getattr(policy, name) == default:
        return "Default"
    if default is None:
        return "Added by the user"
    direction = "Looser" if _is_loosened(policy, name) else "Stricter"
    return f"{direction} than the default of {LIMITS[name].format_value(default)}"
