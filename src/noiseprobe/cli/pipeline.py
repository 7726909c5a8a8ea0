"""The `pipeline` commands, which manage the Kubeflow pipelines."""

import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from noiseprobe.cli import options
from noiseprobe.cli.help_pages import VERDICT_EXIT_STATUSES, Command, CommandGroup
from noiseprobe.cli.options import create_flag, create_option
from noiseprobe.cli.printing import exit_on_error, print_json_fields, print_result, reserve_stdout
from noiseprobe.cli.usage import OutputCommand
from noiseprobe.config.types import EXIT_STATUS_BY_VERDICT
from noiseprobe.errors import InputError, NoiseprobeError

if TYPE_CHECKING:
    from noiseprobe.schemas.result import Result

KUBEFLOW_PANEL = "Kubeflow"

PipelineName = Literal["audit", "finetune-and-audit", "compare-defenses", "audit-new-models", "audit-recipe", "harden"]
Host = Annotated[
    str,
    typer.Option(
        metavar="URL",
        envvar="KF_PIPELINES_ENDPOINT",
        help="The URL of the Kubeflow Pipelines API.",
        rich_help_panel=KUBEFLOW_PANEL,
    ),
]
Namespace = Annotated[
    str | None, create_option("NAME", "The profile's namespace, on multi-user Kubeflow.", KUBEFLOW_PANEL)
]
PlatformFile = Annotated[
    Path | None, create_option("FILE", "A platform file that sets the container image, secrets and GPU pool.")
]
Parameters = Annotated[
    list[str] | None, typer.Option("--param", "-p", metavar="NAME=VALUE", help="A pipeline parameter. Repeatable.")
]


class CompileCommand(Command):
    examples = ("noiseprobe pipeline compile --platform platform.yaml --out compiled",)


class UploadCommand(Command):
    examples = ("noiseprobe pipeline upload --host https://kubeflow.example/pipeline \\\n--platform platform.yaml",)


class SubmitCommand(OutputCommand):
    glossaries = {
        "Pipelines (PIPELINE)": {
            "audit": "Audits an existing model.",
            "finetune-and-audit": "Splits a dataset, then fine-tunes, registers and audits a model.",
            "compare-defenses": "Fine-tunes and audits one model for each defense.",
            "audit-new-models": "Audits the registered versions that have no current verdict.",
            "audit-recipe": "Audits many registered versions, and pools them into one verdict on their recipe.",
            "harden": "Searches defenses, and registers the most useful model that passes.",
        }
    }
    exit_statuses = VERDICT_EXIT_STATUSES | {"0": "The run started; with --wait, every audit passed."}
    examples = (
        "noiseprobe pipeline submit audit --host https://kubeflow.example/pipeline \\\n"
        "-p target=models:/faces/3 -p 'settings={max_auc: 0.55}' --wait",
    )


class ScheduleCommand(Command):
    examples = (
        "noiseprobe pipeline schedule --host https://kubeflow.example/pipeline \\\n"
        "--cron '0 2 * * *' -p 'models=faces-*'",
    )


class PipelineGroup(CommandGroup):
    exit_statuses = VERDICT_EXIT_STATUSES | {"0": "Success; for 'submit --wait', every audit passed."}
    examples = (*UploadCommand.examples, *SubmitCommand.examples)


app = typer.Typer(
    cls=PipelineGroup, help="Compile, upload, run and schedule the Kubeflow pipelines.", no_args_is_help=True
)


@app.command("compile", cls=CompileCommand)
def handle_compile(
    out: Annotated[Path, create_option("DIR", "The output directory, with one file for each pipeline.")],
    platform: PlatformFile = None,
) -> None:
    """Compile the pipelines to YAML files."""
    with exit_on_error():
        for path in _compile_pipelines(platform, out).values():
            typer.echo(path)


@app.command("upload", cls=UploadCommand)
def handle_upload(host: Host, namespace: Namespace = None, platform: PlatformFile = None) -> None:
    """Compile the pipelines and upload those that changed."""
    with exit_on_error(), tempfile.TemporaryDirectory() as directory:
        from noiseprobe.pipelines.kubeflow import connect_to_kubeflow

        paths = _compile_pipelines(platform, Path(directory))
        with connect_to_kubeflow(host, namespace) as kubeflow:
            for name, path in paths.items():
                typer.echo(f"{name}: {'uploaded' if kubeflow.upload_pipeline(name, path) else 'unchanged'}")


@app.command("submit", cls=SubmitCommand)
def handle_submit(
    name: Annotated[PipelineName, typer.Argument(metavar="PIPELINE", help="The pipeline to run; see Pipelines below.")],
    host: Host,
    namespace: Namespace = None,
    parameters: Parameters = None,
    wait: Annotated[
        bool, create_flag("--wait", "Wait for the run, and exit with its worst verdict. Needs MLFLOW_TRACKING_URI.")
    ] = False,
    out: Annotated[
        Path | None, create_option("DIR", "With --wait, the output directory for junit.xml and summary.md.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Start a run of an uploaded pipeline."""
    state, verdict = None, None
    results: Mapping[str, Result | None] = {}
    with exit_on_error():
        with reserve_stdout(enabled=as_json), ExitStack() as stack:
            from noiseprobe.jobs.run_results import collect_run_results, prepare_result_collection
            from noiseprobe.pipelines.kubeflow import connect_to_kubeflow
            from noiseprobe.report.output_directory import lock_output_directory

            if wait and out:
                stack.enter_context(lock_output_directory(out))
            if wait:
                prepare_result_collection(out)
            with connect_to_kubeflow(host, namespace) as kubeflow:
                run_id = kubeflow.submit_run(name, _parse_parameters(parameters))
                typer.echo(f"Run: {run_id}")
                if wait:
                    state = kubeflow.wait_for_run(run_id)
            if state:
                results, verdict = collect_run_results(name, run_id, state, out)
        if as_json:
            documents = {title: result and result.model_dump(mode="json") for title, result in results.items()}
            print_json_fields(pipeline=name, run_id=run_id, state=state, verdict=verdict, results=documents)
        else:
            _print_run_results(results)
        if verdict == "error":
            raise NoiseprobeError(
                f"run {run_id} ended as {state}, and not every audit has a verdict in MLflow; see its logs"
            )
    raise typer.Exit(EXIT_STATUS_BY_VERDICT[verdict] if verdict else 0)


@app.command("schedule", cls=ScheduleCommand)
def handle_schedule(
    host: Host,
    namespace: Namespace = None,
    cron: Annotated[
        str, create_option("SCHEDULE", "A cron expression: five fields, or six with the seconds first.")
    ] = "0 2 * * *",
    parameters: Parameters = None,
    remove: Annotated[bool, create_flag("--remove", "Delete the schedule.")] = False,
) -> None:
    """Create or update the recurring run of audit-new-models."""
    with exit_on_error():
        from noiseprobe.pipelines.kubeflow import connect_to_kubeflow

        with connect_to_kubeflow(host, namespace) as kubeflow:
            # An empty --cron would delete the schedule, so it is replaced with a value that validation rejects.
            has_changed = kubeflow.set_schedule(None if remove else cron or "none", _parse_parameters(parameters))
        typer.echo(f"schedule: {'unchanged' if not has_changed else 'removed' if remove else 'set'}")


def _compile_pipelines(platform_path: Path | None, output_directory: Path) -> dict[str, Path]:
    from noiseprobe.components import Platform
    from noiseprobe.pipelines import compile_pipelines

    return compile_pipelines(Platform.build(platform_path), output_directory)


def _parse_parameters(parameters: list[str] | None) -> dict[str, str]:
    if invalid_parameters := [parameter for parameter in parameters or [] if "=" not in parameter]:
        raise InputError(f"--param {invalid_parameters[0]}: expected NAME=VALUE")
    return dict(parameter.split("=", 1) for parameter in parameters or [])


def _print_run_results(results: Mapping[str, "Result | None"]) -> None:
    for title, result in results.items():
        if result:
            typer.echo(f"\n{title}")
            print_result(result, None)
        else:
            typer.echo(f"\n{title}: could not be audited")
