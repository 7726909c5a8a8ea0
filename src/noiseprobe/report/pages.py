"""Rendering of self-contained HTML pages from the Jinja templates."""

import base64
from collections.abc import Mapping
from typing import Any

import jinja2

from noiseprobe.config.attacks import ATTACKS
from noiseprobe.report import findings, messages
from noiseprobe.report.assessment import build_assessment
from noiseprobe.report.document import split_code_spans
from noiseprobe.schemas.result import Result
from noiseprobe.stats.formatting import format_percent

ROC_PLOT = "roc"  # every other plot has the name of its attack
ATTACK_DESCRIPTIONS = {name: attack.description for name, attack in ATTACKS.items()} | {
    "score": "Scores that were computed outside noiseprobe."
}

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("noiseprobe.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters["percent"] = format_percent
TEMPLATES.globals["split_code_spans"] = split_code_spans


def encode_data_uri(data: bytes, image_format: str) -> str:
    return f"data:image/{image_format};base64,{base64.b64encode(data).decode()}"


def render_template(template_name: str, **variables: Any) -> str:
    return TEMPLATES.get_template(template_name).render(messages=messages, findings=findings, **variables)


def render_report(result: Result, plots: Mapping[str, str]) -> str:
    """Return the report's HTML, which contains only aggregates. `plots` are SVG documents by name."""
    plot_uris = {name: encode_data_uri(plot.encode(), "svg+xml") for name, plot in plots.items()}
    roc_uri = plot_uris.pop(ROC_PLOT, None)
    return render_template(
        "report.html",
        result=result,
        assessment=build_assessment(result),
        roc_uri=roc_uri,
        histogram_uris=plot_uris,
        attack_descriptions=ATTACK_DESCRIPTIONS,
    )
