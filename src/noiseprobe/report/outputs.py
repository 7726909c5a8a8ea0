"""Writing of an audit's output files, and their upload to MLflow."""

from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa

from noiseprobe.errors import NoiseprobeError
from noiseprobe.report.assessment import render_assessment_markdown
from noiseprobe.report.output_directory import write_output
from noiseprobe.report.pages import render_report
from noiseprobe.report.summaries import render_junit, render_markdown
from noiseprobe.schemas.file_names import (
    ASSESSMENT_FILE,
    JUNIT_FILE,
    REPORT_FILE,
    RESULT_FILE,
    SCORES_FILE,
    SUMMARY_FILE,
)
from noiseprobe.schemas.result import Result
from noiseprobe.stats.scores_table import get_score_samples
from noiseprobe.store.codecs import pack_table
from noiseprobe.tracking.results import log_result
from noiseprobe.tracking.runs import Run


def render_plots(result: Result, scores: pa.Table) -> dict[str, str]:
    """Return the report's plots as SVG documents by name."""
    from noiseprobe.report.plots import draw_plots  # matplotlib is slow to import, and the plots may be cached

    return draw_plots(get_score_samples(scores, result), result.policy)


def write_outputs(
    output_directory: Path, result: Result, scores: pa.Table, plots: Mapping[str, str], run: Run
) -> Result:
    """Write the output files, log the result to `run`, and return it with the run's identifiers in its provenance.

    The files are written first, so that an MLflow outage does not lose them.
    """
    result = result.model_copy(
        update={"provenance": {"created": run.start_time} | result.provenance | {"mlflow": run.identifiers}}
    )
    results_by_name = {result.provenance.get("target", {}).get("name", "recipe" if result.pool else "scores"): result}
    uploaded_files = {
        RESULT_FILE: result.model_dump_json(indent=2) + "\n",
        REPORT_FILE: render_report(result, plots),
        SUMMARY_FILE: render_markdown(results_by_name),
        ASSESSMENT_FILE: render_assessment_markdown(result),
    }
    write_output(output_directory / SCORES_FILE, pack_table(scores))
    for name, text in (uploaded_files | {JUNIT_FILE: render_junit(results_by_name)}).items():
        write_output(output_directory / name, text.encode())
    try:
        log_result(run, result, uploaded_files | {f"plots/{name}.svg": plot for name, plot in plots.items()})
    except NoiseprobeError as error:
        raise NoiseprobeError(
            f"{error}\nThe result is kept. Run `noiseprobe publish` on its output directory to log it later."
        ) from None
    return result
