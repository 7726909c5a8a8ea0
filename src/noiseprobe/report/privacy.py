"""The text on the differential privacy that the target claims, shared by the report, the summaries and the CLI."""

from noiseprobe.report.document import Paragraph, Section, Table
from noiseprobe.schemas.result import PrivacyFindings, Result

UNIT_LABELS = {"image": "one image", "group": "one group of images"}


def build_privacy_section(result: Result) -> Section:
    title = "Differential privacy"
    if not (privacy := result.privacy):
        return Section(title, [])
    header = ["Claimed epsilon", "Claimed delta", "Privacy unit", "Measured lower bound on epsilon (95%)"]
    row = [f"{privacy.epsilon:.3g}", f"{privacy.delta:.3g}", UNIT_LABELS[privacy.unit], _format_lower_bound(privacy)]
    note = (
        "Epsilon and delta limit how much the model can depend on any one privacy unit; lower is more private. The "
        "claim comes from the model's own training record, and assumes that whoever trained it is trusted. It does "
        "not cover the base model's training data."
    )
    if privacy.unit == "image":
        note += " A person who is in several images has weaker protection than the claim."
    return Section(
        title,
        [Paragraph(_describe_test(privacy)), Table(header, [row], is_numeric=True), Paragraph(note, is_note=True)],
    )


def describe_privacy(result: Result) -> list[str]:
    """Return one line for the console, or none if the target claims no differential privacy."""
    if not (privacy := result.privacy):
        return []
    return [
        f"Differential privacy: claimed epsilon {privacy.epsilon:.3g} and delta {privacy.delta:.3g} for "
        f"{UNIT_LABELS[privacy.unit]}; lower bound on epsilon {_format_lower_bound(privacy)}. {_describe_test(privacy)}"
    ]


def _format_lower_bound(privacy: PrivacyFindings) -> str:
    if privacy.epsilon_lower_bound is None:
        return "not measured"
    return f"{privacy.epsilon_lower_bound:.3g}" + (f" (by {privacy.attack})" if privacy.attack else "")


def _describe_test(privacy: PrivacyFindings) -> str:
    if privacy.is_refuted:
        return "The attacks refute the claim: they show a higher epsilon than it allows."
    if privacy.epsilon_lower_bound is None:
        return " ".join(["This audit could not test the claim.", *privacy.unsupported.values()])
    if privacy.epsilon_lower_bound > privacy.epsilon:
        return (
            "The claim is doubtful: the bound is above it, although a difference between the sets could explain that."
        )
    return (
        "The attacks do not contradict the claim. That does not prove it: the true epsilon can be far above the bound."
    )
