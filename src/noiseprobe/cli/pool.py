"""The `pool` command."""

from typing import Annotated

import typer

import noiseprobe
from noiseprobe.cli import options
from noiseprobe.cli.help_pages import VERDICT_EXIT_STATUSES
from noiseprobe.cli.options import POLICY_PANEL, create_option, format_choices, get_settings
from noiseprobe.cli.printing import exit_on_error, print_result, reserve_stdout
from noiseprobe.cli.usage import OutputCommand
from noiseprobe.config import defaults
from noiseprobe.config.types import EXIT_STATUS_BY_VERDICT, Exposure


class PoolCommand(OutputCommand):
    exit_statuses = VERDICT_EXIT_STATUSES
    examples = ("noiseprobe pool audits/* --exposure prompt --out recipe",)


def handle_pool(
    context: typer.Context,
    audits: Annotated[
        list[str],
        typer.Argument(metavar="AUDIT...", help="The output directories of the audits: local paths or s3:// URIs."),
    ],
    out: options.ResultDirectory,
    config: options.Config = None,
    as_json: options.Json = False,
    exposure: Annotated[
        Exposure | None,
        create_option(
            "NAME",
            f"The attacker's access that the verdict applies to: {format_choices(Exposure)}.",
            POLICY_PANEL,
            default=defaults.EXPOSURE,
        ),
    ] = None,
    min_auc: options.MinAuc = None,
    max_auc: options.MaxAuc = None,
    max_tpr: options.MaxTpr = None,
    fpr: options.Fpr = None,
    min_loss_gain: options.MinLossGain = None,
    min_kid_gain: options.MinKidGain = None,
) -> None:
    """Combine the audits of many models into a verdict on their recipe.

    An audit of a dozen photos can fail but cannot pass. The audits of about 300 photos in total can.
    """
    with exit_on_error():
        with reserve_stdout(enabled=as_json):
            result = noiseprobe.pool(**get_settings(context))
        print_result(result, out, as_json=as_json)
    raise typer.Exit(EXIT_STATUS_BY_VERDICT[result.verdict])
