"""The `harden` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import noiseprobe
from noiseprobe.cli import finetune, options
from noiseprobe.cli.help_pages import VERDICT_EXIT_STATUSES
from noiseprobe.cli.options import DATA_PANEL, create_option, get_settings
from noiseprobe.cli.printing import VERDICT_COLORS, exit_on_error, print_json_record, reserve_stdout
from noiseprobe.cli.usage import OutputCommand
from noiseprobe.config import defaults
from noiseprobe.config.defenses import DEFENSES
from noiseprobe.config.types import EXIT_STATUS_BY_VERDICT

if TYPE_CHECKING:
    from noiseprobe.schemas.hardening import Hardening

SEARCH_PANEL = "Search"


class HardenCommand(OutputCommand):
    glossaries = {"Defenses (--defense)": {name: defense.description for name, defense in DEFENSES.items()}}
    exit_statuses = VERDICT_EXIT_STATUSES
    examples = (
        "noiseprobe harden --base CompVis/stable-diffusion-v1-4 --data photos \\\n--lora-rank 8 --out hardened",
    )


def handle_harden(
    context: typer.Context,
    out: Annotated[Path, create_option("DIR", "The output directory, for the model, the split and the audits.")],
    config: options.Config = None,
    as_json: options.Json = False,
    base: finetune.Base = None,
    base_config: options.BaseConfig = None,
    data: Annotated[
        str | None,
        create_option("DATA", "All the private images, which are split: a local path or an s3:// URI.", DATA_PANEL),
    ] = None,
    group_by: options.GroupBy = None,
    plain_folders: options.PlainFolders = None,
    prompt: options.Prompt = None,
    caption_column: options.CaptionColumn = None,
    resolution: options.Resolution = None,
    trainer: options.Trainer = None,
    budget: Annotated[
        int | None, create_option("N", "The most candidates to train.", SEARCH_PANEL, default=defaults.BUDGET)
    ] = None,
    defense: Annotated[
        list[str] | None,
        create_option("NAME", "A defense to try; see Defenses below. Repeatable.", SEARCH_PANEL, default="all"),
    ] = None,
    lora_rank: finetune.LoraRank = None,
    epochs: Annotated[
        int | None,
        create_option("N", "The most passes over the data.", finetune.TRAINING_PANEL, default=defaults.EPOCHS),
    ] = None,
    batch_size: finetune.BatchSize = None,
    learning_rate: finetune.LearningRate = None,
    exposure: options.Exposure = None,
    min_auc: options.MinAuc = None,
    max_auc: options.MaxAuc = None,
    max_tpr: options.MaxTpr = None,
    fpr: options.Fpr = None,
    min_loss_gain: options.MinLossGain = None,
    min_kid_gain: options.MinKidGain = None,
    register_as: finetune.RegisterAs = None,
    seed: options.Seed = None,
    device: options.Device = None,
    precision: options.Precision = None,
    store: options.Store = None,
) -> None:
    """Find the most useful fine-tune that passes an audit.

    It splits --data, trains candidates with different defenses, and ranks them on one part of the images. The final
    verdict comes from the other part. A pass needs about 750 independent images, and usually more. To resume an
    interrupted search, run the same command again.
    """
    with exit_on_error():
        with reserve_stdout(enabled=as_json):
            hardening = noiseprobe.harden(**get_settings(context))
        if as_json:
            print_json_record(hardening)
        else:
            _print_outcome(hardening, out.expanduser().resolve())
    raise typer.Exit(EXIT_STATUS_BY_VERDICT[hardening.verdict])


def _print_outcome(hardening: "Hardening", output_directory: Path) -> None:
    from noiseprobe.report.hardening_directory import PAGE_FILE
    from noiseprobe.report.hardening_text import build_search_table, format_headline, list_findings
    from noiseprobe.schemas.file_names import REPORT_FILE

    headline = f"\n{hardening.verdict.upper()}: {format_headline(hardening)}"
    typer.secho(headline, fg=VERDICT_COLORS[hardening.verdict], bold=True)
    for finding in list_findings(hardening):
        typer.echo(f"  - {finding}")
    table = build_search_table(hardening)
    rows = [[str(cell) for cell in row] for row in (table.header, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    typer.echo("\nOn the search split:")
    for row in rows:
        typer.echo("  ".join(map(str.ljust, row, widths)).rstrip())
    typer.echo(f"\nSearch:   {output_directory / PAGE_FILE}")
    if hardening.outcome:
        typer.echo(f"Report:   {output_directory / REPORT_FILE}")
    for label, location in (("Model:", hardening.model), ("Version:", hardening.version_uri)):
        if location:
            typer.echo(f"{label:<10}{location}")
