"""The output files of `harden`, and their upload to MLflow."""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from noiseprobe.report import hardening_text
from noiseprobe.report.hardening_directory import PAGE_FILE, PLOT_FILE, RECORD_FILE
from noiseprobe.report.markdown import escape_markdown, render_markdown_sections
from noiseprobe.report.output_directory import write_output
from noiseprobe.report.pages import encode_data_uri, render_template
from noiseprobe.report.plots import COLORS, GRID_COLOR, PLOT_STYLE, REFERENCE_COLOR, render_svg
from noiseprobe.report.summaries import render_junit
from noiseprobe.schemas.file_names import ASSESSMENT_FILE, JUNIT_FILE, REPORT_FILE, RESULT_FILE, SUMMARY_FILE
from noiseprobe.schemas.hardening import Hardening
from noiseprobe.schemas.result import Result
from noiseprobe.tracking.results import get_result_metrics
from noiseprobe.tracking.runs import Run
from noiseprobe.tracking.tags import EXPOSURE_TAG, VERDICT_TAG

MARKERS = "osD^vP"


def write_hardening_outputs(
    output_directory: Path, hardening: Hardening, audit_directory: Path | None, run: Run
) -> Hardening:
    """Write the search's files and the aggregate files of the audit in `audit_directory`, and log them to `run`."""
    plot, sections = draw_tradeoff_plot(hardening), hardening_text.build_sections(hardening)
    headline = hardening_text.format_headline(hardening)
    files = {
        RECORD_FILE: hardening.model_dump_json(indent=2) + "\n",
        PLOT_FILE: plot,
        PAGE_FILE: render_template(
            "harden.html",
            result=hardening,
            headline=headline,
            sections=sections,
            plot_uri=encode_data_uri(plot.encode(), "svg+xml"),
        ),
        SUMMARY_FILE: f"## harden: {hardening.verdict}\n\n{escape_markdown(headline)}\n\n"
        + render_markdown_sections(sections),
    }
    result = None
    if audit_directory:
        names = RESULT_FILE, REPORT_FILE, ASSESSMENT_FILE
        files |= {name: (audit_directory / name).read_text(encoding="utf-8") for name in names}
        result = Result.model_validate_json(files[RESULT_FILE])
    for name, text in (files | {JUNIT_FILE: render_junit({"harden": result})}).items():
        write_output(output_directory / name, text.encode())

    run.log_params(hardening.model_dump(include={"policy", "counts"}))
    run.log_metrics(get_hardening_metrics(hardening) | (get_result_metrics(result) if result else {}))
    run.log_texts(files)
    run.set_tags({EXPOSURE_TAG: hardening.exposure, VERDICT_TAG: hardening.verdict})
    return hardening


def get_hardening_metrics(hardening: Hardening) -> dict[str, float]:
    metrics = {"harden/candidates": float(len(hardening.candidates))}
    outcome = hardening.outcome
    if outcome and (fraction := hardening_text.compute_retained_gain(outcome, hardening.candidates[0])) is not None:
        metrics["harden/retained_loss_gain"] = fraction
    return metrics


def draw_tradeoff_plot(hardening: Hardening) -> str:
    """Return an SVG plot of each audit's highest AUC against its loss gain, with the policy's limits."""
    policy = hardening.policy
    with rc_context(PLOT_STYLE):
        axes = Figure(figsize=(7.5, 4), layout="constrained").subplots()
        axes.axhspan(policy.min_auc, policy.max_auc, color=GRID_COLOR, label="AUC within the limits")
        axes.axhline(policy.max_auc, linestyle="--", color=REFERENCE_COLOR, linewidth=1)
        axes.axvline(0, color=REFERENCE_COLOR, linewidth=1)
        if policy.min_loss_gain is not None:
            axes.axvline(policy.min_loss_gain, linestyle=":", color=REFERENCE_COLOR, label="minimum loss gain")
        for index, candidate in enumerate(hardening.candidates):
            color = COLORS[index % len(COLORS)]
            for audit, is_final in ((candidate.search, False), (candidate.final, True)):
                if not audit or not (auc := audit.auc) or not (gain := audit.loss_gain):
                    continue
                alpha = 1 if is_final else 0.35
                axes.plot(gain.interval, [auc.value] * 2, color=color, alpha=alpha, linewidth=1)
                axes.plot([gain.value] * 2, auc.interval, color=color, alpha=alpha, linewidth=1)
                axes.plot(
                    gain.value,
                    auc.value,
                    MARKERS[index // len(COLORS) % len(MARKERS)],
                    color=color,
                    markerfacecolor=color if is_final else "white",
                    markersize=8 if is_final else 6,
                    zorder=3,
                    label=f"{candidate.name}, final: {audit.verdict}" if is_final else candidate.name,
                )
        axes.set(xlabel="Utility: loss gain on the holdout", ylabel="Leak: highest AUC")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1), fontsize=8.5)
        return render_svg(axes)
