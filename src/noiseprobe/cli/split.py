"""The `split` command."""

from pathlib import Path
from typing import Annotated

import typer

import noiseprobe
from noiseprobe.cli import options
from noiseprobe.cli.help_pages import Command
from noiseprobe.cli.options import DATA_PANEL, create_option, get_settings
from noiseprobe.cli.printing import exit_on_error, print_json_fields, reserve_stdout
from noiseprobe.config import defaults


class SplitCommand(Command):
    examples = (
        "noiseprobe split photos --out data",
        "noiseprobe split photos --holdout-fraction 0.3 --group-by person --out data",
    )


def handle_split(
    context: typer.Context,
    data: Annotated[str, typer.Argument(metavar="DATA", help="The dataset to split: a local path or an s3:// URI.")],
    out: Annotated[Path, create_option("DIR", "The output directory for the subdirectories members and holdout.")],
    as_json: options.Json = False,
    holdout_fraction: Annotated[
        float | None,
        create_option("F", "The fraction of images to hold out.", DATA_PANEL, default=defaults.HOLDOUT_FRACTION),
    ] = None,
    group_by: options.GroupBy = None,
    plain_folders: options.PlainFolders = None,
    seed: options.Seed = None,
) -> None:
    """Split a dataset at random into members and a holdout.

    Run it before training, and train only on the members. Groups and near-duplicates stay in one set.
    """
    with exit_on_error(), reserve_stdout(enabled=as_json):
        split = noiseprobe.split(**get_settings(context))
    if as_json:
        print_json_fields(
            members=str(split.members.resolve()),
            holdout=str(split.holdout.resolve()),
            member_count=split.member_count,
            holdout_count=split.holdout_count,
        )
    else:
        typer.echo(f"{split.member_count:,} members in {split.members}")
        typer.echo(f"{split.holdout_count:,} holdout images in {split.holdout}")
