"""The content of an audit's report, which report.html and assessment.md both show."""

from dataclasses import dataclass
from typing import NamedTuple

from noiseprobe.config.types import EXPOSURES, Exposure, Verdict
from noiseprobe.report import evidence
from noiseprobe.report.advice import build_recommendations
from noiseprobe.report.document import ItemList, Section, Table
from noiseprobe.report.inputs import build_audit_record_section, build_data_section
from noiseprobe.report.limits import build_limits_section
from noiseprobe.report.markdown import escape_markdown, render_markdown_block, render_markdown_sections
from noiseprobe.report.messages import build_summary, format_headline, format_verdict_label, list_warnings
from noiseprobe.report.privacy import build_privacy_section
from noiseprobe.report.scope import build_coverage_section, build_threat_model_section
from noiseprobe.report.training_record import build_training_section
from noiseprobe.report.utility import build_utility_section
from noiseprobe.schemas.result import Result

TITLE = "Training-data privacy audit"
DISCLAIMER = (
    "This is the result of a technical test. It does not establish that the model is anonymous, or that it complies "
    "with any law."
)
EXPOSURE_SCENARIOS: dict[Exposure, str] = {
    "prompt": "If callers send only text",
    "api": "If callers choose the noise",
    "weights": "If the weights are released",
}


class ExposureVerdict(NamedTuple):
    exposure: Exposure
    scenario: str
    verdict: Verdict | None
    label: str
    is_gated: bool


@dataclass(frozen=True)
class Assessment:
    """A report's text. The page shows its plots between `sections` and `appendices`."""

    headline: str
    summary: str
    warnings: list[str]
    verdicts: list[ExposureVerdict]
    sections: list[Section]
    appendices: list[Section]
    title: str = TITLE
    disclaimer: str = DISCLAIMER


def build_assessment(result: Result) -> Assessment:
    return Assessment(
        headline=format_headline(result),
        summary=" ".join(build_summary(result)),
        warnings=list_warnings(result),
        verdicts=_list_verdicts(result),
        sections=[
            build_advice_section(result),
            Section("Why this verdict", [ItemList([*result.reasons, *result.notices])]),
            build_utility_section(result),
            build_privacy_section(result),
            build_threat_model_section(result),
            build_coverage_section(result),
            build_data_section(result),
            build_training_section(result),
            build_limits_section(result.policy),
            evidence.build_copies_section(result),
            evidence.build_subject_section(result),
            evidence.build_candidates_section(result),
            evidence.build_metrics_section(result),
        ],
        appendices=[evidence.build_controls_section(result), build_audit_record_section(result)],
    )


def render_assessment_markdown(result: Result) -> str:
    """Return the report as one second-level section, for an impact assessment or a model card."""
    assessment = build_assessment(result)
    return "\n".join(
        [
            f"## {assessment.title}: {result.verdict}\n",
            render_markdown_lead(result),
            render_markdown_block(build_verdicts_table(result)),
            f"{assessment.disclaimer}\n",
            render_markdown_sections([*assessment.sections, *assessment.appendices]),
        ]
    )


def render_markdown_lead(result: Result) -> str:
    """Return the headline, the summary and the warnings."""
    lead = f"**{escape_markdown(format_headline(result))}** {escape_markdown(' '.join(build_summary(result)))}\n"
    return "\n".join([lead, *(f"> **{escape_markdown(warning)}**\n" for warning in list_warnings(result))])


def build_advice_section(result: Result) -> Section:
    return Section("What to do", [ItemList(build_recommendations(result), is_ordered=True)])


def build_verdicts_table(result: Result) -> Table:
    rows = [
        [row.exposure + (" (decides the overall verdict)" if row.is_gated else ""), row.scenario, row.label]
        for row in _list_verdicts(result)
    ]
    return Table(["Exposure", "Case", "Verdict"], rows)


def _list_verdicts(result: Result) -> list[ExposureVerdict]:
    return [
        ExposureVerdict(
            exposure,
            EXPOSURE_SCENARIOS[exposure],
            result.verdicts.get(exposure),
            format_verdict_label(result, exposure),
            is_gated=exposure == result.exposure,
        )
        for exposure in EXPOSURES
    ]
