"""The text and the tables that describe the outcome of `harden`."""

from collections.abc import Sequence

from noiseprobe.report.document import Badge, ItemList, Paragraph, Section, Table
from noiseprobe.report.evidence import AUC_DEFINITION
from noiseprobe.report.utility import KID_DEFINITION, LOSS_GAIN_DEFINITION, format_estimate
from noiseprobe.schemas.hardening import AuditSummary, Candidate, Hardening

COLUMNS = ("Candidate", "Verdict", "Highest AUC", "Loss gain", "KID gain")


def format_headline(hardening: Hardening) -> str:
    if hardening.selected:
        return f"{hardening.selected} is the most useful candidate that passes for {hardening.exposure}."
    if hardening.closest:
        return f"No candidate passes for {hardening.exposure}. The closest is {hardening.closest}."
    return "No candidate learned anything measurable, so no model is returned."


def list_findings(hardening: Hardening) -> list[str]:
    """Return what the outcome keeps of the undefended model's utility, why it has its verdict, and what to try."""
    outcome = hardening.outcome
    if not outcome or not outcome.search:
        return ["Raise --learning-rate or --epochs if training was too short, or lower --learning-rate if it diverged."]
    findings = [*_describe_retained_gain(outcome, hardening.candidates[0]), *(outcome.final or outcome.search).reasons]
    if outcome.settings.get("defense") == "dp-sgd":
        findings.append("Its epsilon covers its own training, but not the search, which used the same images.")
    if not outcome.final:
        findings.append("The search split ruled out every candidate, so the final split is unused.")
    if not hardening.selected:
        findings.append("Add images, raise --budget, or gate on a weaker --exposure if the weights stay private.")
    return findings


def build_sections(hardening: Hardening) -> list[Section]:
    counts = hardening.counts
    finalists = [(item.name, item.final) for item in sorted(hardening.candidates, key=_get_search_gain) if item.final]
    final_text = (
        f"{counts.final_members:,} members and {counts.final_holdout:,} holdout images that the search never scored. "
        "The finalists were audited from the safest to the most useful, until one did not pass."
    )
    search_text = (
        f"{counts.search_members:,} other members and {counts.search_holdout:,} other holdout images, with only the "
        "strongest attack. These audits rank the candidates, and may be too small for a pass. Every candidate was "
        "trained on both sets of members."
    )
    exclusions = [
        f"{item.name} is ruled out. {item.search.reasons[0]}"
        for item in hardening.candidates
        if item.search and (item.search.verdict == "fail" or item.search.is_blocked)
    ]
    return [
        Section("Outcome", [ItemList(list_findings(hardening))]),
        Section("Final audits", [Paragraph(final_text), _build_table(finalists)] if finalists else []),
        Section(
            "Search",
            [
                Paragraph(search_text),
                build_search_table(hardening),
                *([ItemList(exclusions)] if exclusions else []),
                Paragraph(
                    f"Ranges are 95% intervals. {AUC_DEFINITION} {LOSS_GAIN_DEFINITION} {KID_DEFINITION} The KID gain "
                    "is the base's KID minus the model's.",
                    is_note=True,
                ),
            ],
        ),
    ]


def build_search_table(hardening: Hardening) -> Table:
    return _build_table([(item.name, item.search) for item in hardening.candidates])


def compute_retained_gain(candidate: Candidate, baseline: Candidate) -> float | None:
    """Return the candidate's loss gain as a fraction of the undefended model's, on the search split."""
    gain, baseline_gain = (item.search.loss_gain if item.search else None for item in (candidate, baseline))
    return gain.value / baseline_gain.value if gain and baseline_gain and baseline_gain.interval[0] > 0 else None


def _get_search_gain(candidate: Candidate) -> float:
    """Return the value by which the final audits are ordered."""
    return candidate.search.loss_gain.value if candidate.search and candidate.search.loss_gain else 0


def _describe_retained_gain(candidate: Candidate, baseline: Candidate) -> list[str]:
    if candidate.name == baseline.name or (fraction := compute_retained_gain(candidate, baseline)) is None:
        return []
    return [f"On the search split, it has {fraction:.0%} of the loss gain of the best undefended model."]


def _build_table(audits: Sequence[tuple[str, AuditSummary | None]]) -> Table:
    rows: list[list[str | Badge]] = [
        [
            name,
            Badge(audit.verdict, audit.verdict),
            format_estimate(audit.auc, ".2f"),
            format_estimate(audit.loss_gain, ".1%"),
            format_estimate(audit.kid_gain, ".3g"),
        ]
        if audit
        else [name, Badge("diverged"), "–", "–", "–"]
        for name, audit in audits
    ]
    return Table(COLUMNS, rows, is_numeric=True)
