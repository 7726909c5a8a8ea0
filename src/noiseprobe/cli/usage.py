"""Clearing stale outputs when the command line itself is invalid."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import typer

from noiseprobe.cli.help_pages import Command
from noiseprobe.errors import InputError


class OutputCommand(Command):
    """A command that writes a verdict to `--out`. A usage error clears that directory, as any other failure does."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        original_args = list(args)  # the parser consumes `args`
        try:
            return super().parse_args(ctx, args)
        except typer.Exit:  # --help
            raise
        except Exception:
            lenient_context = self.context_class(
                self, resilient_parsing=True, ignore_unknown_options=True, help_option_names=ctx.help_option_names
            )
            options = self.make_parser(lenient_context).parse_args(list(original_args))[0]
            # The parser reports an unknown option before it handles --help. It also reads `-holdout` as `-h`.
            if not options.get("help") or set(ctx.help_option_names).isdisjoint(original_args):
                with suppress(InputError):  # the usage error is the one to report
                    self._clear_outputs(options)
            raise

    def _clear_outputs(self, options: dict[str, Any]) -> None:
        from noiseprobe.config.spec import find_path_setting
        from noiseprobe.report.hardening_directory import clear_hardening_outputs
        from noiseprobe.report.output_directory import clear_outputs, clear_study_outputs, lock_output_directory
        from noiseprobe.schemas.file_names import SCORES_FILE

        directory = find_path_setting("out", options)
        if not directory or not directory.is_dir() or (self.name == "submit" and not options.get("wait")):
            return
        input_paths: list[Path] = []
        if self.name == "evaluate":
            # After an unknown option, the parser may take another word for SCORES.
            input_paths = [directory / SCORES_FILE, *filter(None, [find_path_setting("scores", options)])]
        with lock_output_directory(directory, input_paths):
            clear_functions = {"study": clear_study_outputs, "harden": clear_hardening_outputs}
            clear_functions.get(str(self.name), clear_outputs)(directory)
