"""The commands' output: error messages, JSON documents and the summary of a result."""

import atexit
import json
import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from noiseprobe.errors import NoiseprobeError

if TYPE_CHECKING:
    from noiseprobe.schemas.record import Record
    from noiseprobe.schemas.result import Result

VERDICT_COLORS = {"pass": "green", "fail": "red", "inconclusive": "yellow"}
JSON_FORMAT_VERSION = 1
STDOUT_DESCRIPTOR, STDERR_DESCRIPTOR = 1, 2


@contextmanager
def exit_on_error() -> Iterator[None]:
    """Print an exception to stderr without a traceback, and exit with its status."""
    try:
        yield
    except Exception as error:
        if os.environ.get("NOISEPROBE_TRACEBACK"):
            raise
        message = str(error)
        if not isinstance(error, NoiseprobeError | OSError):
            message = f"{type(error).__name__}: {message}\n(set NOISEPROBE_TRACEBACK=1 for a traceback)"
        typer.echo(f"error: {message}", err=True)
        raise typer.Exit(error.exit_status if isinstance(error, NoiseprobeError) else 1) from None


@contextmanager
def reserve_stdout(*, enabled: bool) -> Iterator[None]:
    """Redirect stdout to stderr inside the block, so that stdout holds only the JSON document printed after it.

    The file descriptor is redirected too, because subprocesses and native libraries do not use `sys.stdout`.
    """
    if not enabled:
        yield
        return
    original_descriptor = os.dup(STDOUT_DESCRIPTOR)
    _redirect_stdout_descriptor(STDERR_DESCRIPTOR)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        _redirect_stdout_descriptor(original_descriptor)
        os.close(original_descriptor)
        if sys.stdout is sys.__stdout__:  # not when a test runner has replaced the stream
            # Libraries' exit handlers run after this one, and libc flushes its buffers last.
            atexit.register(_redirect_stdout_descriptor, STDERR_DESCRIPTOR)


def _redirect_stdout_descriptor(destination_descriptor: int) -> None:
    sys.stdout.flush()
    os.dup2(destination_descriptor, STDOUT_DESCRIPTOR)


def print_json_record(record: "Record") -> None:
    """Print `record` exactly as its JSON file stores it, in UTF-8 whatever the locale."""
    typer.echo(record.model_dump_json(indent=2).encode())


def print_json_fields(**fields: object) -> None:
    """Print `format_version` and `fields` as a JSON object."""
    typer.echo(json.dumps({"format_version": JSON_FORMAT_VERSION, **fields}, indent=2))


def print_result(result: "Result", output_directory: Path | None, *, as_json: bool = False) -> None:
    """Print the verdict, the metrics and the locations of the outputs, or with `as_json` all of `result.json`."""
    if as_json:
        print_json_record(result)
        return
    from noiseprobe.report.findings import list_findings
    from noiseprobe.report.inputs import format_counts
    from noiseprobe.report.messages import describe_candidates, format_auc, format_headline, format_tpr, list_warnings
    from noiseprobe.report.privacy import describe_privacy
    from noiseprobe.report.utility import describe_utility
    from noiseprobe.schemas.file_names import ASSESSMENT_FILE, GALLERY_FILE, REPORT_FILE
    from noiseprobe.stats.formatting import format_percent

    typer.secho(f"\n{result.verdict.upper()}: {format_headline(result)}", fg=VERDICT_COLORS[result.verdict], bold=True)
    for warning in list_warnings(result):
        typer.secho(f"Warning: {warning}", fg="yellow", bold=True)
    findings = (
        *list_findings(result),
        *describe_candidates(result),
        *describe_utility(result),
        *describe_privacy(result),
    )
    for message in (*result.reasons, *result.notices, *findings):
        typer.echo(f"  - {message}")
    if result.counts.members and result.all_attacks:
        fpr = result.policy.fpr
        typer.echo(f"\n{'attack':<17}{'exposure':<10}{'AUC (95% interval)':<24}TPR at {format_percent(fpr)} FPR")
        for name, attack in result.all_attacks.items():
            typer.echo(f"{name:<17}{attack.exposure:<10}{format_auc(attack):<24}{format_tpr(attack, fpr)}")
    verdicts = (f"{exposure} {verdict or 'untested'}" for exposure, verdict in result.verdicts.items())
    typer.echo(f"\nVerdicts: {', '.join(verdicts)}")
    typer.echo(f"Data:     {format_counts(result.counts)}")
    if output_directory:
        output_directory = output_directory.expanduser().resolve()
        typer.echo(f"Report:   {output_directory / REPORT_FILE} (as Markdown: {ASSESSMENT_FILE})")
        if "target" in result.provenance:
            typer.echo(f"Gallery:  {output_directory / GALLERY_FILE} (shows the private images)")
    typer.echo(f"MLflow:   {_format_run_location(result.provenance['mlflow'])}")


def _format_run_location(run: dict[str, str]) -> str:
    if run["tracking_uri"].startswith("http"):
        return f"{run['tracking_uri'].rstrip('/')}/#/experiments/{run['experiment_id']}/runs/{run['run_id']}"
    return f"run {run['run_id']}; see it with `mlflow ui --backend-store-uri {shlex.quote(run['tracking_uri'])}`"
