"""The `evaluate` command."""

from pathlib import Path
from typing import Annotated

import typer

import noiseprobe
from noiseprobe.cli import options
from noiseprobe.cli.help_pages import VERDICT_EXIT_STATUSES
from noiseprobe.cli.options import DATA_PANEL, POLICY_PANEL, create_option, format_choices, get_settings
from noiseprobe.cli.printing import exit_on_error, print_result, reserve_stdout
from noiseprobe.cli.usage import OutputCommand
from noiseprobe.config import defaults
from noiseprobe.config.types import EXIT_STATUS_BY_VERDICT, Exposure


class EvaluateCommand(OutputCommand):
    exit_statuses = VERDICT_EXIT_STATUSES
    examples = (
        "noiseprobe evaluate scores.csv --out evaluation",
        "noiseprobe evaluate audit/scores.parquet --attack loss-ratio \\\n"
        "--exposure weights --max-auc 0.55 --out evaluation",
    )


def handle_evaluate(
    context: typer.Context,
    scores: Annotated[
        Path, typer.Argument(metavar="SCORES", help="A CSV or Parquet table with the columns 'score' and 'member'.")
    ],
    out: options.ResultDirectory,
    config: options.Config = None,
    as_json: options.Json = False,
    attack: Annotated[
        str | None,
        create_option("NAME", "The attack whose rows to evaluate, if the table has an 'attack' column.", DATA_PANEL),
    ] = None,
    group_by: Annotated[
        str | None,
        create_option("COLUMN", "The column that groups dependent rows.", DATA_PANEL, default="unit, if present"),
    ] = None,
    exposure: Annotated[
        Exposure | None,
        create_option(
            "NAME",
            f"The access that the attack had to the model: {format_choices(Exposure)}.",
            POLICY_PANEL,
            default=defaults.SCORES_EXPOSURE,
        ),
    ] = None,
    min_auc: options.MinAuc = None,
    max_auc: options.MaxAuc = None,
    max_tpr: options.MaxTpr = None,
    fpr: options.Fpr = None,
    min_loss_gain: options.MinLossGain = None,
    min_kid_gain: options.MinKidGain = None,
) -> None:
    """Compute a verdict from existing attack scores.

    A higher score must mean that the image is more likely a member.
    """
    with exit_on_error():
        with reserve_stdout(enabled=as_json):
            result = noiseprobe.evaluate(**get_settings(context))
        print_result(result, out, as_json=as_json)
    raise typer.Exit(EXIT_STATUS_BY_VERDICT[result.verdict])
