"""The command line. Each command's module only parses options, calls the Python API and prints the result."""

from typing import Annotated

import typer

from noiseprobe.cli import (
    audit,
    demo,
    evaluate,
    finetune,
    harden,
    inspect,
    pipeline,
    pool,
    publish,
    purge,
    sanitize,
    split,
    study,
)
from noiseprobe.cli.help_pages import VERDICT_EXIT_STATUSES, CommandGroup
from noiseprobe.utils.process import configure_process


class RootGroup(CommandGroup):
    exit_statuses = VERDICT_EXIT_STATUSES | {"0": "Pass, or success for a command that does not exit with a verdict."}
    examples = (
        "noiseprobe demo",
        "noiseprobe split photos --out data",
        "noiseprobe finetune --base google/ddpm-cifar10-32 --data data/members \\\n--out model",
        "noiseprobe audit --target model --members data/members \\\n--holdout data/holdout --out audit",
    )


app = typer.Typer(
    cls=RootGroup,
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # see `HelpPage`
    pretty_exceptions_enable=False,
)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        typer.echo(f"noiseprobe {version('noiseprobe')}")
        raise typer.Exit


@app.callback()
def initialize_process(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Audit fine-tuned diffusion models for membership leakage.

    Run 'noiseprobe COMMAND -h' for a command's options and examples.
    """
    configure_process()


app.command("demo", cls=demo.DemoCommand)(demo.handle_demo)
app.command("split", cls=split.SplitCommand)(split.handle_split)
app.command("finetune", cls=finetune.FinetuneCommand)(finetune.handle_finetune)
app.command("inspect", cls=inspect.InspectCommand)(inspect.handle_inspect)
app.command("audit", cls=audit.AuditCommand)(audit.handle_audit)
app.command("sanitize", cls=sanitize.SanitizeCommand)(sanitize.handle_sanitize)
app.command("harden", cls=harden.HardenCommand)(harden.handle_harden)
app.command("evaluate", cls=evaluate.EvaluateCommand)(evaluate.handle_evaluate)
app.command("pool", cls=pool.PoolCommand)(pool.handle_pool)
app.command("study", cls=study.StudyCommand)(study.handle_study)
app.command("publish", cls=publish.PublishCommand)(publish.handle_publish)
app.command("purge", cls=purge.PurgeCommand)(purge.handle_purge)
app.add_typer(pipeline.app, name="pipeline")
