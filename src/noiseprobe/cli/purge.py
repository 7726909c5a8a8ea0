"""The `purge` command."""

from typing import Annotated

import typer

import noiseprobe
from noiseprobe.cli import options
from noiseprobe.cli.help_pages import Command
from noiseprobe.cli.options import create_flag, create_option, get_settings
from noiseprobe.cli.printing import exit_on_error, print_json_fields, reserve_stdout

FILTERS_PANEL = "Filters (at least one is required)"


class PurgeCommand(Command):
    examples = ("noiseprobe purge --data data/members", "noiseprobe purge --older-than 30")


def handle_purge(
    context: typer.Context,
    yes: Annotated[bool, create_flag("--yes", "Delete the files. Without this flag, they are only counted.")] = False,
    as_json: options.Json = False,
    data: Annotated[
        str | None,
        create_option("DATA", "Select the files derived from this dataset, which need not exist now.", FILTERS_PANEL),
    ] = None,
    older_than: Annotated[
        float | None, create_option("DAYS", "Select the files written more than DAYS days ago.", FILTERS_PANEL)
    ] = None,
    store: options.Store = None,
) -> None:
    """Delete a dataset's cached files, or old files, from the store.

    With both filters, a file must match both. The dataset itself is never deleted.
    """
    with exit_on_error(), reserve_stdout(enabled=as_json):
        purge = noiseprobe.purge(**get_settings(context))
    if as_json:
        print_json_fields(store=purge.store, files=purge.files, size=purge.size, removed=purge.removed)
    else:
        summary = f"{purge.files:,} files ({purge.size / 1e6:,.1f} MB) from {purge.store}"
        typer.echo(f"Removed {summary}" if purge.removed else f"With --yes, this would remove {summary}")
