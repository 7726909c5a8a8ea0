"""The `finetune` command."""

import os
from pathlib import Path
from typing import Annotated

import typer

from noiseprobe.cli import options
from noiseprobe.cli.help_pages import Command
from noiseprobe.cli.options import DATA_PANEL, MODELS_PANEL, create_flag, create_option, get_settings
from noiseprobe.cli.printing import exit_on_error, print_json_fields, reserve_stdout
from noiseprobe.config import defaults
from noiseprobe.config.defenses import DEFENSES, DefenseName
from noiseprobe.config.types import SsCriterion

TRAINING_PANEL = "Training"
DEFENSE_PANEL = "Defense"
MLFLOW_PANEL = "MLflow"

Base = Annotated[
    str | None,
    create_option(
        "MODEL",
        "The model to fine-tune: a local path, a Hugging Face Hub ID, or an s3://, models:/ or runs:/ URI.",
        MODELS_PANEL,
    ),
]
LoraRank = Annotated[
    int | None, create_option("N", "Train a LoRA of this rank instead of the whole denoiser.", TRAINING_PANEL)
]
BatchSize = Annotated[
    int | None, create_option("N", "The batch size per process.", TRAINING_PANEL, default="16; 4 above 128 px")
]
LearningRate = Annotated[
    float | None,
    create_option(
        "F", "The learning rate of AdamW.", TRAINING_PANEL, default="1e-4; 1e-5 for a full text-to-image model"
    ),
]
RegisterAs = Annotated[str | None, create_option("NAME", "Register the model in MLflow under this name.", MLFLOW_PANEL)]


class FinetuneCommand(Command):
    glossaries = {"Defenses (--defense)": {name: defense.description for name, defense in DEFENSES.items()}}
    examples = (
        "noiseprobe finetune --base google/ddpm-cifar10-32 --data data/members \\\n--out model",
        "noiseprobe finetune --base CompVis/stable-diffusion-v1-4 \\\n"
        "--data data/members --lora-rank 8 --defense ss-e+augment --out model",
    )


def handle_finetune(
    context: typer.Context,
    out: Annotated[Path | None, create_option("DIR", "The output directory for the model.")] = None,
    config: options.Config = None,
    as_json: options.Json = False,
    base: Base = None,
    base_config: options.BaseConfig = None,
    data: Annotated[
        str | None, create_option("DATA", "The images to train on: a local path or an s3:// URI.", DATA_PANEL)
    ] = None,
    plain_folders: options.PlainFolders = None,
    prompt: options.Prompt = None,
    caption_column: options.CaptionColumn = None,
    group_by: options.GroupBy = None,
    resolution: options.Resolution = None,
    trainer: options.Trainer = None,
    lora_rank: LoraRank = None,
    epochs: Annotated[
        int | None, create_option("N", "The number of passes over the data.", TRAINING_PANEL, default=defaults.EPOCHS)
    ] = None,
    steps: Annotated[
        int | None, create_option("N", "The number of optimizer steps, overriding --epochs.", TRAINING_PANEL)
    ] = None,
    batch_size: BatchSize = None,
    learning_rate: LearningRate = None,
    defense: Annotated[
        DefenseName | None,
        create_option(
            "NAME", "The defense against leakage; see Defenses below.", DEFENSE_PANEL, default=defaults.DEFENSE
        ),
    ] = None,
    ss_criterion: Annotated[
        SsCriterion | None,
        create_option(
            "NAME",
            "The value that ss-e measures: gap (the distance between the captioned and uncaptioned predictions) or "
            "token (its largest gradient norm over the caption's tokens).",
            DEFENSE_PANEL,
            default=defaults.SS_CRITERION,
        ),
    ] = None,
    ss_threshold: Annotated[
        float | None,
        create_option(
            "F",
            "The criterion's value at which ss-e drops a sample. A higher threshold drops fewer.",
            DEFENSE_PANEL,
            default="calibrated on the base",
        ),
    ] = None,
    teachers: Annotated[
        int | None, create_option("N", "The number of teachers of distill.", DEFENSE_PANEL, default=defaults.TEACHERS)
    ] = None,
    epsilon: Annotated[
        float | None, create_option("F", "The privacy budget of dp-sgd.", DEFENSE_PANEL, default=defaults.EPSILON)
    ] = None,
    delta: Annotated[
        float | None, create_option("F", "The delta of dp-sgd's guarantee.", DEFENSE_PANEL, default="1e-5 or less")
    ] = None,
    noise_draws: Annotated[
        int | None,
        create_option(
            "N",
            "The draws of diffusion noise that dp-sgd averages for each image, before clipping.",
            DEFENSE_PANEL,
            default=defaults.NOISE_DRAWS,
        ),
    ] = None,
    validation: Annotated[
        str | None,
        create_option("DATA", "Stop early, and keep the weights with the lowest loss on these images.", DEFENSE_PANEL),
    ] = None,
    ema: Annotated[bool | None, create_flag("--ema", "Save a moving average of the weights.", DEFENSE_PANEL)] = None,
    register_as: RegisterAs = None,
    holdout: Annotated[
        str | None,
        create_option("DATA", "The holdout to record in the registered version's tags, for its audits.", MLFLOW_PANEL),
    ] = None,
    snapshots: Annotated[
        int | None,
        create_option(
            "N", "The number of intermediate models to log as child runs.", MLFLOW_PANEL, default=defaults.SNAPSHOTS
        ),
    ] = None,
    processes: Annotated[
        int | None,
        create_option(
            "N", "The number of processes, one per local GPU.", options.RUNTIME_PANEL, default=defaults.PROCESSES
        ),
    ] = None,
    seed: options.Seed = None,
    device: options.Device = None,
    precision: options.Precision = None,
) -> None:
    """Fine-tune a model, in full or as a LoRA.

    The options --base, --data and --out are required, unless the config file sets them. To resume interrupted
    training, run the same command again.
    """
    with exit_on_error(), reserve_stdout(enabled=as_json):
        from noiseprobe.api import run_finetune

        model = run_finetune(**get_settings(context))
    if not as_json:
        typer.echo(f"Model: {model.directory}")
    elif os.environ.get("RANK", "0") == "0":  # under `accelerate launch`, every process runs this command
        print_json_fields(model=str(model.directory.resolve()), version_uri=model.version_uri)
