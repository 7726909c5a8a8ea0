"""The report's plots, as SVG documents."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from noiseprobe.config.settings import Policy
from noiseprobe.report.pages import ROC_PLOT
from noiseprobe.stats.auc import compute_roc_curve
from noiseprobe.stats.formatting import format_percent
from noiseprobe.stats.sample import Floats

ScoreSamples = Mapping[str, tuple[Floats, Floats]]  # the members' and the holdout's scores, by attack name

# COLORS identify attacks. The image sets have other colors, so that no color has two meanings on a page.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
MEMBER_COLOR = "#54278f"
HOLDOUT_COLOR = "#8c7b5a"
REFERENCE_COLOR = "#68717d"
GRID_COLOR = "#e4e7eb"
MAX_ROC_POINTS = 400
PLOT_STYLE: Any = {"font.size": 9.5, "axes.spines.top": False, "axes.spines.right": False, "svg.hashsalt": "noiseprobe"}


def draw_plots(samples: ScoreSamples, policy: Policy) -> dict[str, str]:
    """Return the ROC curves as ROC_PLOT, and each attack's score histograms under the attack's name."""
    histograms = {name: draw_distribution_plot(*sample) for name, sample in samples.items()}
    return {ROC_PLOT: draw_roc_plot(samples, policy), **histograms} if samples else {}


def draw_roc_plot(samples: ScoreSamples, policy: Policy) -> str:
    """Draw the ROC curves on logarithmic axes, because an attack is most harmful at low false-positive rates."""
    with rc_context(PLOT_STYLE):
        has_legend_below = len(samples) > 4
        bottom = 0.3 if has_legend_below else 0.12
        axes = Figure(figsize=(4.8, 3.6 / (0.98 - bottom))).add_axes((0.17, bottom, 0.78, 0.98 - bottom))
        max_set_size = max(len(scores) for sample in samples.values() for scores in sample)
        min_rate = min(0.5 / max_set_size, policy.fpr / 2)
        axes.plot([min_rate, 1], [min_rate, 1], "--", color=REFERENCE_COLOR, linewidth=1, label="chance")
        for index, (name, (member_scores, holdout_scores)) in enumerate(samples.items()):
            fpr, tpr = compute_roc_curve(member_scores, holdout_scores, MAX_ROC_POINTS)
            # The holdout cannot resolve an FPR below 1 / len(holdout_scores), so the curve starts there.
            is_resolved = fpr > 0
            line_style: Any = {"color": COLORS[index % len(COLORS)], "linestyle": "-" if index < len(COLORS) else ":"}
            axes.plot(
                fpr[is_resolved], np.maximum(tpr[is_resolved], min_rate / 10), linewidth=2, label=name, **line_style
            )
        axes.plot(
            policy.fpr,
            policy.max_tpr,
            "v",
            color="black",
            label=f"limit: {format_percent(policy.max_tpr)} at {format_percent(policy.fpr)}",
        )
        axes.set(xscale="log", yscale="log", xlim=(min_rate, 1.05), ylim=(min_rate, 1.1))
        axes.set(xlabel="Holdout images wrongly flagged (FPR)", ylabel="Members identified (TPR)")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(FuncFormatter(lambda rate, _: format_percent(rate)))
        axes.minorticks_off()
        axes.grid(color=GRID_COLOR)
        legend_below: Any = {"loc": "upper center", "bbox_to_anchor": (0.42, -0.16), "ncols": 4, "fontsize": 8}
        axes.legend(frameon=False, **legend_below if has_legend_below else {"loc": "lower right"})
        return render_svg(axes)


def draw_distribution_plot(member_scores: Floats, holdout_scores: Floats) -> str:
    with rc_context(PLOT_STYLE):
        axes = Figure(figsize=(4.4, 2.6)).add_axes((0.16, 0.18, 0.79, 0.7))
        bin_count = int(np.clip(np.sqrt(len(member_scores) + len(holdout_scores)) * 1.5, 5, 50))
        scores = np.concatenate([member_scores, holdout_scores])
        margin = max(np.abs(scores).max() * 1e-9, 1e-9)  # nearly equal scores still need bins of nonzero width
        bin_edges = np.linspace(scores.min() - margin, scores.max() + margin, bin_count + 1)
        series = (holdout_scores, "holdout", HOLDOUT_COLOR), (member_scores, "members", MEMBER_COLOR)
        for set_scores, label, color in series:
            fractions = np.histogram(set_scores, bin_edges)[0] / len(set_scores)
            axes.stairs(fractions, bin_edges, fill=True, color=color, alpha=0.3)
            axes.stairs(fractions, bin_edges, color=color, linewidth=1.5, label=label)
        axes.set(xlabel="Score (higher is more like a member)", ylabel="Fraction of the set")
        axes.xaxis.set_major_locator(MaxNLocator(6))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda rate, _: format_percent(rate)))
        axes.legend(frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 0.98))
        return render_svg(axes)


def render_svg(axes: Axes) -> str:
    buffer = io.StringIO()
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None, "Type": None, "Format": None})
    return buffer.getvalue()
