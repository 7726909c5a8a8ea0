"""Markdown and JUnit summaries for CI systems and the Kubeflow UI. They contain only aggregates."""

from collections.abc import Mapping
from xml.etree import ElementTree

from noiseprobe.report.assessment import build_advice_section, build_verdicts_table, render_markdown_lead
from noiseprobe.report.document import ItemList, Section
from noiseprobe.report.evidence import build_metrics_table
from noiseprobe.report.findings import list_findings
from noiseprobe.report.markdown import (
    escape_markdown,
    render_markdown_block,
    render_markdown_sections,
    replace_unprintable,
)
from noiseprobe.report.markdown import render_markdown_list as render_markdown_list
from noiseprobe.report.markdown import render_markdown_table as render_markdown_table
from noiseprobe.report.messages import describe_candidates, format_headline
from noiseprobe.report.privacy import build_privacy_section
from noiseprobe.report.utility import build_utility_section
from noiseprobe.schemas.result import Result

AUDIT_ERROR_MESSAGE = "The model could not be audited. The log of the pipeline run has the cause."

ResultsByName = Mapping[str, Result | None]  # None for an audit that ended in an error


def render_markdown(results: ResultsByName) -> str:
    sections = [_render_section(name, result) for name, result in results.items()]
    return "\n".join(sections) or "There was nothing to audit.\n"


def render_junit(results: ResultsByName) -> str:
    """Return one test case for each result. It reports only the gated verdict, and has the metrics as its output."""
    suite = ElementTree.Element("testsuite", name="noiseprobe")
    for name, result in results.items():
        test_case = ElementTree.SubElement(suite, "testcase", classname="noiseprobe", name=replace_unprintable(name))
        if result is None:
            ElementTree.SubElement(test_case, "error", type="error", message=AUDIT_ERROR_MESSAGE)
            continue
        if result.verdict != "pass":
            # Inconclusive is an error and not a skip, because CI systems show a skip as green.
            tag = "failure" if result.verdict == "fail" else "error"
            element = ElementTree.SubElement(test_case, tag, type=result.verdict, message=format_headline(result))
            element.text = "\n".join(result.reasons)
        metrics = build_metrics_table(result)
        ElementTree.SubElement(test_case, "system-out").text = render_markdown_block(metrics) if metrics else ""
    xpaths = {"tests": "testcase", "failures": "*/failure", "errors": "*/error"}
    suite.attrib |= {attribute: str(len(suite.findall(xpath))) for attribute, xpath in xpaths.items()}
    suites = ElementTree.Element("testsuites")
    suites.append(suite)
    ElementTree.indent(suites)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(suites, encoding="unicode")}\n'


def _render_section(name: str, result: Result | None) -> str:
    if result is None:
        return f"## ERROR: {escape_markdown(name)}\n\n{AUDIT_ERROR_MESSAGE}\n"
    reasons = [*result.reasons, *result.notices, *list_findings(result), *describe_candidates(result)]
    sections = [
        Section("Why this verdict", [ItemList(reasons)]),
        build_advice_section(result),
        build_utility_section(result),
        build_privacy_section(result),
    ]
    tables = filter(None, (build_verdicts_table(result), build_metrics_table(result)))
    return "\n".join(
        [
            f"## {result.verdict.upper()}: {escape_markdown(name)}\n",
            render_markdown_lead(result),
            *map(render_markdown_block, tables),
            render_markdown_sections(sections),
        ]
    )
