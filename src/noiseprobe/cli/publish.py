"""The `publish` command."""

from pathlib import Path
from typing import Annotated

import typer

import noiseprobe
from noiseprobe.cli import options
from noiseprobe.cli.help_pages import VERDICT_EXIT_STATUSES, Command
from noiseprobe.cli.printing import exit_on_error, print_result, reserve_stdout
from noiseprobe.config.types import EXIT_STATUS_BY_VERDICT


class PublishCommand(Command):
    exit_statuses = VERDICT_EXIT_STATUSES
    examples = ("noiseprobe publish audit",)


def handle_publish(
    out: Annotated[Path, typer.Argument(metavar="DIR", help="The output directory of a finished audit.")],
    as_json: options.Json = False,
) -> None:
    """Log a finished audit to MLflow.

    Use it if MLflow was unavailable at the end of the audit. It does not release the model.
    """
    with exit_on_error():
        with reserve_stdout(enabled=as_json):
            result = noiseprobe.publish(out)
        print_result(result, out, as_json=as_json)
    raise typer.Exit(EXIT_STATUS_BY_VERDICT[result.verdict])
