"""Help pages that add glossaries, exit statuses and examples to typer's option panels."""

from collections.abc import Mapping
from typing import Any, ClassVar

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup

from noiseprobe.config.attacks import ATTACKS, PRESET_ATTACKS

Glossary = Mapping[str, str]  # a description of each term

BASIC_EXIT_STATUSES = {"0": "Success.", "1": "Error.", "2": "Invalid usage or input."}
VERDICT_EXIT_STATUSES = BASIC_EXIT_STATUSES | {"0": "Pass.", "3": "Fail.", "4": "Inconclusive."}
ATTACK_GLOSSARIES: Mapping[str, Glossary] = {
    "Presets (--preset)": {
        **{preset: f"Runs {' and '.join(attacks)}." for preset, attacks in PRESET_ATTACKS.items()},
        "thorough": "Runs every attack that does not need --aux.",
    },
    "Attacks (--attack)": {name: attack.description for name, attack in ATTACKS.items()},
}


class HelpPage:
    """A mixin that renders a command's help with rich. Subclasses set the attributes.

    The app's own `rich_markup_mode` is None, because rich would wrap usage errors in a box and split their paths.

    Attributes:
        glossaries: Additional panels, by title.
        exit_statuses: The meaning of each exit status.
        examples: Shell commands. They are printed verbatim, so break long ones with a backslash.
    """

    glossaries: ClassVar[Mapping[str, Glossary]] = {}
    exit_statuses: ClassVar[Glossary] = BASIC_EXIT_STATUSES
    examples: ClassVar[tuple[str, ...]] = ()
    help: str | None

    def format_help(self: Any, ctx: Any, formatter: Any) -> None:
        from rich.console import Console
        from rich.panel import Panel
        from rich.table import Column, Table
        from typer import rich_utils

        # typer keeps a docstring's line breaks after its first paragraph, whatever the terminal's width.
        self.help = "\n\n".join(" ".join(paragraph.split()) for paragraph in self.help.split("\n\n"))
        # Hide the type column where it misleads: <bool> after a flag, or an argument's choices split across lines.
        for parameter in self.get_params(ctx):
            if isinstance(parameter, TyperArgument) or parameter.is_flag:
                parameter.display_type_rich = lambda ctx: None
        rich_utils.rich_format_help(obj=self, ctx=ctx, markup_mode="rich")
        console = Console(markup=False, highlight=False, width=rich_utils.MAX_WIDTH)
        for title, glossary in {**self.glossaries, "Exit statuses": self.exit_statuses}.items():
            table = Table.grid(Column(style=rich_utils.STYLE_OPTION, no_wrap=True), Column(), padding=(0, 2))
            for term, description in glossary.items():
                table.add_row(term, description)
            console.print(Panel(table, title=title, title_align="left", border_style="dim"))
        # Without rich, whose borders and padding would break a copied command.
        typer.echo("\nExamples:")
        for example in self.examples:
            typer.echo("  " + example.replace("\n", "\n      "))


class Command(HelpPage, TyperCommand):
    """The base class of every command."""


class CommandGroup(HelpPage, TyperGroup):
    """The base class of every command that has subcommands."""
