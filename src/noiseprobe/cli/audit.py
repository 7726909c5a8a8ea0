"""The `audit` command."""

from typing import Annotated

import typer

import noiseprobe
from noiseprobe.cli import options
from noiseprobe.cli.help_pages import ATTACK_GLOSSARIES, VERDICT_EXIT_STATUSES
from noiseprobe.cli.options import (
    RUNTIME_PANEL,
    SAMPLING_PANEL,
    create_flag,
    create_option,
    format_choices,
    get_settings,
)
from noiseprobe.cli.printing import exit_on_error, print_result, reserve_stdout
from noiseprobe.cli.usage import OutputCommand
from noiseprobe.config import defaults
from noiseprobe.config.types import EXIT_STATUS_BY_VERDICT, Distance


class AuditCommand(OutputCommand):
    glossaries = ATTACK_GLOSSARIES
    exit_statuses = VERDICT_EXIT_STATUSES
    examples = (
        "noiseprobe audit --base CompVis/stable-diffusion-v1-4 --target model \\\n"
        "--members data/members --holdout data/holdout --out audit",
        "noiseprobe audit --target lora.safetensors --members photos \\\n--prompt 'a photo of sks person' --out audit",
        "noiseprobe audit --target models:/faces/3 --max-auc 0.55 --out audit --json",
    )


def handle_audit(
    context: typer.Context,
    out: options.ResultDirectory,
    config: options.Config = None,
    as_json: options.Json = False,
    target: options.Target = None,
    base: options.Base = None,
    base_config: options.BaseConfig = None,
    lora_scale: options.LoraScale = None,
    prediction_type: options.PredictionType = None,
    clip_skip: options.ClipSkip = None,
    members: options.Members = None,
    holdout: options.Holdout = None,
    candidates: options.Candidates = None,
    aux: options.Aux = None,
    group_by: options.GroupBy = None,
    plain_folders: options.PlainFolders = None,
    prompt: options.Prompt = None,
    caption_column: options.CaptionColumn = None,
    resolution: options.Resolution = None,
    trainer: options.Trainer = None,
    exposure: options.Exposure = None,
    min_auc: options.MinAuc = None,
    max_auc: options.MaxAuc = None,
    max_tpr: options.MaxTpr = None,
    fpr: options.Fpr = None,
    min_loss_gain: options.MinLossGain = None,
    min_kid_gain: options.MinKidGain = None,
    preset: options.Preset = None,
    attack: options.Attack = None,
    reference_models: options.ReferenceModels = None,
    replicas: options.Replicas = None,
    extraction_samples: options.ExtractionSamples = None,
    extractor: options.Extractor = None,
    inversion_model: options.InversionModel = None,
    captioner: options.Captioner = None,
    inversion_steps: options.InversionSteps = None,
    sampling_steps: options.SamplingSteps = None,
    plus_steps: options.PlusSteps = None,
    guidance: options.Guidance = None,
    scheduler: options.Scheduler = None,
    distance: Annotated[
        Distance | None,
        create_option(
            "NAME",
            f"The distance between an image and its reconstruction: {format_choices(Distance)}.",
            SAMPLING_PANEL,
            default=defaults.DISTANCE,
        ),
    ] = None,
    seed: options.Seed = None,
    device: options.Device = None,
    precision: options.Precision = None,
    batch_size: Annotated[
        int | None,
        create_option("N", "The number of images per batch.", RUNTIME_PANEL, default="the largest that fits in memory"),
    ] = None,
    compile: Annotated[
        bool | None, create_flag("--compile", "Compile the denoiser, which speeds up a long audit.", RUNTIME_PANEL)
    ] = None,
    store: options.Store = None,
) -> None:
    """Test whether an attacker can extract or identify a model's training images.

    The audit searches the model's samples for copies of the members. It runs membership inference attacks on the
    members and the holdout, and compares each attack's AUC and true positive rate with the policy's limits. Unless the
    model clearly fails, it then trains reference models for stronger attacks. Without a holdout, it attacks replicas
    that it trains on parts of the members. It needs --target and --members, unless the config file or a registered
    version's tags supply them.
    """
    with exit_on_error():
        with reserve_stdout(enabled=as_json):
            result = noiseprobe.audit(**get_settings(context))
        print_result(result, out, as_json=as_json)
    raise typer.Exit(EXIT_STATUS_BY_VERDICT[result.verdict])
