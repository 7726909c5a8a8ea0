"""The sections with an audit's measurements: copies, candidates, the attacks' metrics and the controls."""

from typing import Literal

from noiseprobe.report import findings
from noiseprobe.report.document import Badge, Block, ItemList, Paragraph, Section, Table
from noiseprobe.report.messages import describe_candidates, format_auc, format_tpr
from noiseprobe.schemas.result import Control, Result, Standing
from noiseprobe.stats.formatting import format_percent

ControlState = Literal["passed", "failed", "undetermined", "not-run"]  # each is also a CSS class

PAPER_CITATION = "“Noise as a Probe” (Lian, Cai, Li and Bao, arXiv 2601.21628)"
STANDING_LABELS: dict[Standing, str] = {"inside": "Within", "outside": "Exceeded", "undecided": "Undecided"}
CONTROL_STATE_LABELS: dict[ControlState, str] = {
    "passed": "Passed",
    "failed": "Failed",
    "undetermined": "Undetermined",
    "not-run": "Not run",
}
AUC_DEFINITION = (
    "AUC is how often an attack ranks a member (an image that was trained on) above a holdout image: 0.5 is chance, "
    "and 1 is perfect."
)
TPR_DEFINITION = (
    "TPR is the fraction of members that an attack identifies, and FPR the fraction of holdout images that it wrongly "
    "flags."
)


def build_copies_section(result: Result) -> Section:
    title = "Does it produce copies of the images?"
    if not (extraction := result.extraction):
        return Section(title, [])
    has_holdout = extraction.holdout_matches is not None
    header = ["Sampler", "Samples", "Members extracted", "Fraction, 95% interval"]
    rows = [
        [findings.SAMPLER_LABELS[name], f"{count.samples:,}", f"{count.extracted:,}"]
        + [findings.format_copy_interval(count)]
        + ([f"{count.holdout_matches:,}"] if has_holdout else [])
        for name, count in extraction.samplers.items()
    ]
    note = (
        "A sample is a copy if it is much closer to a member than any other audited image and any sample of the base "
        "is, also when mirrored, cropped or recolored. A new picture of the same subject is not a copy. One copy "
        "fails the model."
    )
    return Section(
        title,
        [
            Paragraph(" ".join(findings.describe_extraction(result))),
            Table(header + (["Holdout images matched"] if has_holdout else []), rows, is_numeric=True),
            Paragraph(note, is_note=True),
        ],
    )


def build_subject_section(result: Result) -> Section:
    paragraphs = list(map(Paragraph, findings.describe_subject(result)))
    return Section("Does it reveal who or what the images show?", paragraphs)


def build_candidates_section(result: Result) -> Section:
    note = (
        "These tests combine all attacks. A flag is evidence of use, not proof, and an image without a flag may still "
        f"have been used. With {result.counts.holdout:,} holdout images in {result.counts.holdout_units:,} units, the "
        "evidence on a single image or group is limited. gallery.html and scores.parquet name the images and groups."
    )
    blocks: list[Block] = [ItemList(describe_candidates(result)), Paragraph(note, is_note=True)]
    return Section("Were the candidates trained on?", blocks if result.counts.candidates else [])


def build_metrics_section(result: Result) -> Section:
    title = "Membership inference, by attack" + (", measured on replicas" if result.replicas else "")
    if not (table := build_metrics_table(result)):
        return Section(title, [])
    accuracies = [
        f"{attack.paper_threshold.accuracy:.1%}" if attack.paper_threshold else "no usable scores"
        for attack in result.all_attacks.values()
    ]
    note = (
        f"{AUC_DEFINITION} {TPR_DEFINITION} The values in parentheses are 95% intervals; a pass uses one-sided bounds, "
        "which are slightly tighter. “Undecided” means that the sample cannot show on which side of a limit an attack "
        f"is. The accuracy at 15% FPR is the measure of the paper {PAPER_CITATION}, and does not affect the verdict."
    )
    return Section(
        title,
        [
            *map(Paragraph, findings.describe_replicas(result) + findings.describe_pool(result)),
            Table(
                [*table.header, "Accuracy at 15% FPR"],
                [[*row, accuracy] for row, accuracy in zip(table.rows, accuracies, strict=True)],
                is_numeric=True,
            ),
            Paragraph(note, is_note=True),
        ],
    )


def build_metrics_table(result: Result) -> Table | None:
    """Return each attack's AUC and TPR beside the limits, or None if no attack was measured on members."""
    if not result.counts.members or not result.all_attacks:
        return None
    policy = result.policy
    header = [
        "Attack",
        "Exposure",
        f"AUC (limits {policy.min_auc:.2f}–{policy.max_auc:.2f})",
        f"TPR at {format_percent(policy.fpr)} FPR (limit {format_percent(policy.max_tpr)})",
        "Limits",
    ]
    rows: list[list[str | Badge]] = [
        [
            name,
            attack.exposure,
            format_auc(attack),
            format_tpr(attack, policy.fpr),
            Badge(STANDING_LABELS[attack.standing], attack.standing),
        ]
        for name, attack in result.all_attacks.items()
    ]
    return Table(header, rows, is_numeric=True)


def build_controls_section(result: Result) -> Section:
    controls = [*result.controls, *filter(None, (attack.positive_control for attack in result.attacks.values()))]
    rows = [_build_control_row(control) for control in sorted(controls, key=lambda control: bool(control.held))]
    if result.candidates:
        rows += [_build_control_row(control, " (candidates)") for control in result.candidates.controls]
    introduction = (
        "A faulty audit finds nothing, just like an audit of a model without a leak, so any failed control prevents a "
        "pass. The “shift” controls try to distinguish the two sets without the fine-tuned model. If one can, a high "
        "AUC is not evidence of a leak. A control is “undetermined” if the sample is too small to decide it. That also "
        "prevents a pass, and the model then fails only if an attack separates the sets better than such a shift "
        "could. A “positive” control tests an api attack on a model that is known to leak; an api pass needs one "
        "attack that detects it."
    )
    return Section(
        "Controls: was the audit itself valid?",
        [Paragraph(introduction), Table(["Control", "Result", "Finding"], rows)],
    )


def _build_control_row(control: Control, name_suffix: str = "") -> list[str | Badge]:
    state: ControlState
    if control.held is None:
        state = "not-run" if control.auc is None else "undetermined"
    else:
        state = "passed" if control.held else "failed"
    return [control.name + name_suffix, Badge(CONTROL_STATE_LABELS[state], state), control.detail]
