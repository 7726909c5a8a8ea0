"""Escaping of model names in the Markdown and JUnit summaries."""

from xml.etree import ElementTree

from noiseprobe.report.summaries import render_junit, render_markdown


def test_summaries_escape_markup_in_model_name():
    results = {"<img src=x> [a](b) | \x00": None}
    assert render_markdown(results).startswith(r"## ERROR: \<img src=x\> \[a\](b) \|")
    test_case = ElementTree.fromstring(render_junit(results).encode()).find("*/testcase")
    assert test_case.get("name").startswith("<img src=x>")
