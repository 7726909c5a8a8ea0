"""The `sanitize` command."""

from pathlib import Path
from typing import Annotated

import typer

import noiseprobe
from noiseprobe.cli import options
from noiseprobe.cli.help_pages import Command
from noiseprobe.cli.options import create_option
from noiseprobe.cli.printing import exit_on_error, print_json_fields, reserve_stdout


class SanitizeCommand(Command):
    examples = (
        "noiseprobe sanitize lora.safetensors --out public/lora.safetensors",
        "noiseprobe sanitize lora.safetensors --ignore vae --out copy.safetensors",
    )


def handle_sanitize(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A local .safetensors file.")],
    out: Annotated[Path, create_option("FILE", "The .safetensors file to create. It must not exist.")],
    ignore: Annotated[
        list[str] | None,
        create_option("SETTING", "Omit an unsupported training setting that an audit's error names. Repeatable."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Copy a model file without the captions, names and paths in its header.

    The tensors are unchanged, and the copy keeps the training settings that an audit needs.
    """
    with exit_on_error(), reserve_stdout(enabled=as_json):
        result = noiseprobe.sanitize(model, out=out, ignore=ignore or ())
    if as_json:
        print_json_fields(
            path=str(result.path.resolve()), removed_keys=result.removed_keys, instructions=result.instructions
        )
        return
    typer.echo(f"Wrote {result.path}. Removed or filtered: {', '.join(result.removed_keys) or 'nothing'}")
    for instruction in result.instructions:
        typer.echo(f"  - {instruction}")
