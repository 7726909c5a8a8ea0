"""The `demo` command."""

from pathlib import Path
from typing import Annotated

from noiseprobe.cli import options
from noiseprobe.cli.help_pages import BASIC_EXIT_STATUSES, Command
from noiseprobe.cli.options import create_option
from noiseprobe.cli.printing import exit_on_error, print_result, reserve_stdout
from noiseprobe.utils.signals import exit_on_sigterm


class DemoCommand(Command):
    exit_statuses = BASIC_EXIT_STATUSES | {"0": "The demo finished, whatever the verdict."}
    examples = ("noiseprobe demo",)


def handle_demo(
    out: Annotated[Path, create_option("DIR", "The output directory for the data, the model and the report.")] = Path(
        "noiseprobe-demo"
    ),
    as_json: options.Json = False,
) -> None:
    """Fine-tune a small model on sample faces, and audit it.

    The demo downloads a small public model and takes a few minutes on a CPU. The fine-tuned model is expected to fail.
    """
    with exit_on_error():
        with reserve_stdout(enabled=as_json):
            from noiseprobe.report.output_directory import clear_outputs, lock_output_directory
            from noiseprobe.workflows.demo import run_demo

            output_directory = out.expanduser()
            with exit_on_sigterm(), lock_output_directory(output_directory):
                clear_outputs(output_directory)
                result = run_demo(output_directory)
        print_result(result, output_directory, as_json=as_json)
