"""Rendering of a study as Markdown, as a plot and as an HTML page."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from noiseprobe.report.document import Paragraph
from noiseprobe.report.evidence import AUC_DEFINITION, TPR_DEFINITION
from noiseprobe.report.markdown import render_markdown_block, render_markdown_list, render_markdown_table
from noiseprobe.report.pages import encode_data_uri, render_template
from noiseprobe.report.plots import COLORS, GRID_COLOR, PLOT_STYLE, REFERENCE_COLOR, render_svg
from noiseprobe.report.utility import KID_DEFINITION, LOSS_GAIN_DEFINITION
from noiseprobe.schemas.study_result import Cell, Metric, Panel, Row, Study

DODGE_HEIGHT = 0.5  # the fraction of a row's height over which its columns' points are spread
MAX_PAGE_COLUMNS = 7  # the page transposes a wider table, if that makes it narrower
SINGLE_SERIES_COLOR = "#1b2430"
VERDICT_STATUSES = ("pass", "fail", "inconclusive")
# By a word or phrase of the column titles.
COLUMN_DEFINITIONS = {
    "verdict": "The verdict is for the selected exposure (--exposure).",
    "passes for": "“Passes for” is the strongest exposure that passed: prompt (callers send only text), api (they also "
    "choose the noise) or weights (they have the model).",
    "learned": "“Learned” is whether the model is significantly better than its base on the holdout.",
    "AUC": AUC_DEFINITION,
    "TPR": TPR_DEFINITION,
    "loss gain": LOSS_GAIN_DEFINITION,
    "holdout loss": "The holdout loss is the denoising error on images that were not trained on, so lower is better.",
    "KID": KID_DEFINITION,
    "change": "A change is the paired difference from the first model.",
}


class PageCell(NamedTuple):
    text: str
    interval: str = ""
    status: str = ""  # the CSS class of a verdict


def format_cell(cell: Cell) -> str:
    text, interval, _ = _build_page_cell(cell)
    return f"{text} ({interval})" if interval else text


def build_study_table(study: Study) -> list[list[str]]:
    """Return the formatted cells, with the column titles as the first row."""
    rows = ([row.name, *(format_cell(row.cells.get(column, "–")) for column in study.columns)] for row in study.rows)
    return [["", *study.columns], *rows]


def list_definitions(study: Study) -> list[str]:
    """Return the definitions of the terms in the column titles."""
    titles = [f" {column} " for column in study.columns]
    return [text for term, text in COLUMN_DEFINITIONS.items() if any(f" {term} " in title for title in titles)]


def render_study_markdown(study: Study) -> str:
    header, *rows = build_study_table(study)
    parts = [f"## {study.title}\n", render_markdown_list(study.findings), render_markdown_table(header, rows)]
    if study.recommendation:
        parts.insert(1, f"**Recommendation.** {render_markdown_block(Paragraph(study.recommendation))}")
    if definitions := list_definitions(study):
        parts.append(render_markdown_block(Paragraph(" ".join(definitions))))
    return "\n".join(parts)


def render_study_page(study: Study, plot: str) -> str:
    table = [[PageCell(title) for title in ("", *study.columns)]] + [
        [PageCell(row.name), *(_build_page_cell(row.cells.get(column, "–")) for column in study.columns)]
        for row in study.rows
    ]
    if len(study.columns) > max(MAX_PAGE_COLUMNS, len(study.rows)):
        table = [list(column) for column in zip(*table, strict=True)]
    plot_uri = encode_data_uri(plot.encode(), "svg+xml")
    return render_template(
        "study.html", result=study, table=table, definitions=list_definitions(study), plot_uri=plot_uri
    )


def render_study_plot(study: Study) -> str:
    """Return an SVG document with one subplot for each of the study's panels."""
    max_columns = max(len(panel.columns) for panel in study.panels)
    figure_size = 1.6 + 3 * len(study.panels), 1.3 + 0.2 * max_columns + len(study.rows) * (0.3 + 0.05 * max_columns)
    with rc_context(PLOT_STYLE | {"text.parse_math": False, "axes.formatter.use_mathtext": False}):
        figure = Figure(figsize=figure_size, layout="constrained")
        subplots = figure.subplots(1, len(study.panels), sharey=True, squeeze=False)[0]
        series_names = dict.fromkeys(name for panel in study.panels for name in _list_series_names(panel) if name)
        series_indices = {name: index for index, name in enumerate(series_names)}
        for axes, panel in zip(subplots, study.panels, strict=True):
            _draw_panel(axes, panel, study.rows, series_indices)
        return render_svg(subplots[0])


def _build_page_cell(cell: Cell) -> PageCell:
    if not isinstance(cell, Metric):
        return PageCell(cell or "none", status=cell if cell in VERDICT_STATUSES else "")
    format_spec = ".3f" if abs(cell.value) >= 0.01 or not cell.value else ".3g"
    format_spec = ".5f" if 0.999 < min(cell.interval or [cell.value]) < 1 else format_spec
    interval = " to ".join(format(bound, format_spec) for bound in cell.interval or ())
    return PageCell(format(cell.value, format_spec), interval)


def _list_series_names(panel: Panel) -> list[str]:
    """Return the column titles without their common last words, such as "AUC". A single column has no name."""
    titles = [column.split() for column in panel.columns]
    while titles and all(titles) and len({words[-1] for words in titles}) == 1:
        titles = [words[:-1] for words in titles]
    return [" ".join(words) for words in titles]


def _draw_panel(axes: Axes, panel: Panel, rows: Sequence[Row], series_indices: Mapping[str, int]) -> None:
    """Draw each row's metrics as points with their intervals. A series has the same color in every panel."""
    for column_index, (column, name) in enumerate(zip(panel.columns, _list_series_names(panel), strict=True)):
        series_index = series_indices.get(name, 0)
        color = COLORS[series_index % len(COLORS)] if name else SINGLE_SERIES_COLOR
        y_offset = DODGE_HEIGHT * (column_index - (len(panel.columns) - 1) / 2) / len(panel.columns)
        cells = ((row_index + y_offset, row.cells.get(column)) for row_index, row in enumerate(rows))
        points = {y: cell for y, cell in cells if isinstance(cell, Metric)}
        marker = "o" if series_index < len(COLORS) else "s"
        axes.plot([metric.value for metric in points.values()], list(points), marker, color=color, label=column)
        for y, metric in points.items():
            axes.plot(metric.interval or [], [y, y] if metric.interval else [], color=color)
    if panel.line is not None:
        axes.axvline(panel.line, linestyle="--", color=REFERENCE_COLOR, linewidth=1)
    if panel.log:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:.0e}")
        axes.locator_params("x", numticks=4)
        axes.minorticks_off()
    else:
        axes.locator_params("x", nbins=4)
    axes.set(xlabel=panel.title, ylim=(len(rows) - 0.5, -0.5))
    axes.set_yticks(range(len(rows)), [row.name for row in rows])
    axes.grid(axis="x", color=GRID_COLOR)
    if len(panel.columns) > 1:
        axes.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), fontsize=8.5)
