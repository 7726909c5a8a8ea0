"""The `inspect` command."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import typer

import noiseprobe
from noiseprobe.cli import options
from noiseprobe.cli.help_pages import ATTACK_GLOSSARIES, BASIC_EXIT_STATUSES, Command
from noiseprobe.cli.options import get_settings
from noiseprobe.cli.printing import exit_on_error, print_json_record, reserve_stdout
from noiseprobe.errors import InputError

if TYPE_CHECKING:
    from noiseprobe.workflows.inspect import DatasetSummary, Inspection

MAX_DISPLAYED_FILES = 3  # for each reason to skip a file
MAX_DISPLAYED_PROBLEMS = 50
MAX_DISPLAYED_LORA_VALUES = 6


class InspectCommand(Command):
    glossaries = ATTACK_GLOSSARIES
    exit_statuses = BASIC_EXIT_STATUSES | {"0": "No problems found.", "2": "Invalid usage, or problems found."}
    examples = (
        "noiseprobe inspect --members data/members --holdout data/holdout",
        "noiseprobe inspect --target model --members data/members \\\n--holdout data/holdout --json",
    )


def handle_inspect(
    context: typer.Context,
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
    store: options.Store = None,
) -> None:
    """Validate an audit's inputs and estimate its cost.

    It shows how the datasets and models are read and lists their problems, without loading any weights. The models
    are optional. The output of --json also lists every skipped file.
    """
    with exit_on_error(), reserve_stdout(enabled=as_json):
        inspection = noiseprobe.inspect(**get_settings(context))
    if as_json:
        print_json_record(inspection)
    else:
        typer.echo("\n".join(_format_inspection(inspection)))
    raise typer.Exit(InputError.exit_status if inspection.problems else 0)


def _format_inspection(inspection: "Inspection") -> Iterator[str]:
    datasets = {"Members": inspection.members, "Holdout": inspection.holdout, "Candidates": inspection.candidates}
    for title, dataset in datasets.items():
        if dataset:
            yield from _format_section(title, _format_dataset(dataset))
    for title, model in (("Base", inspection.base), ("Target", inspection.target)):
        if model:
            yield from _format_section(title, _format_model(model))
    if preprocessing := inspection.pixels:
        buckets = f" at most, in steps of {preprocessing['bucket_step']}" if preprocessing["bucket_step"] else ""
        line = f"{preprocessing['resolution']} px{buckets}, preprocessed as in {preprocessing['trainer']}"
        yield from _format_section("Resolution", [line])
    yield from _format_section("Cost", _format_cost(inspection))
    if (can_pass := inspection.large_enough_to_pass) is not None:
        yield from _format_section("Sample", ["large enough to pass" if can_pass else "too small to pass"])
    yield from _format_section("Note", inspection.notices)
    problem_count = len(inspection.problems)
    yield f"\n{problem_count:,} problem(s):" if problem_count else "\nNo problems found."
    yield from (f"  - {problem}" for problem in inspection.problems[:MAX_DISPLAYED_PROBLEMS])
    if problem_count > MAX_DISPLAYED_PROBLEMS:
        yield f"  ... and {problem_count - MAX_DISPLAYED_PROBLEMS:,} more, which --json lists"


def _format_section(title: str, lines: Iterable[str]) -> Iterator[str]:
    for index, line in enumerate(lines):
        yield f"{'' if index else title:<12}{line}"


def _format_dataset(dataset: "DatasetSummary") -> Iterator[str]:
    if not dataset.layout:
        yield "cannot be read"
        return
    has_dependent_images = dataset.independent is not None and dataset.independent < dataset.count
    effective_size = f"; effective sample size {dataset.independent:,g}" if has_dependent_images else ""
    yield f"{dataset.count:,} images, layout {dataset.layout}{effective_size}"
    if dataset.caption_source:
        yield f"{dataset.captioned:,} captions, from {dataset.caption_source}"
    else:
        yield "no captions in use"
    files_by_reason = defaultdict(list)
    for skipped_file in dataset.skipped:
        files_by_reason[skipped_file.reason].append(skipped_file.file)
    for reason, files in files_by_reason.items():
        ellipsis = ", ..." if len(files) > MAX_DISPLAYED_FILES else ""
        yield f"skipped {len(files):,} ({', '.join(files[:MAX_DISPLAYED_FILES])}{ellipsis}): {reason}"


def _format_model(model: dict[str, Any]) -> Iterator[str]:
    base_model = f", applied to {model['laid_over']}" if "laid_over" in model else ""
    yield f"{model['name']}: {model['layout']}{base_model}"
    if "prediction_type" in model:
        clip_skip = f", clip skip {model['clip_skip']}" if "clip_skip" in model else ""
        yield f"{model['family']}, prediction type {model['prediction_type']}, {model['scheduler']}{clip_skip}"
    if conditioning := model.get("conditioning"):
        yield ", ".join(f"{name} {value}" for name, value in conditioning.items())
    if lora := model.get("lora"):
        ranks, scales = (
            ", ".join(f"{value:g}" for value in lora[name][:MAX_DISPLAYED_LORA_VALUES]) for name in ("ranks", "scales")
        )
        layers = f"{lora['layers']:,} layers of {', '.join(lora['parts'])}"
        yield f"{layers}; rank {ranks}; scale {scales} ({lora['scale_from']})"


def _format_cost(inspection: "Inspection") -> Iterator[str]:
    if not (call_counts := inspection.denoiser_calls):
        return
    is_remote = inspection.target and inspection.target["layout"] == "endpoint"
    cost = f"{call_counts['base']:,} denoiser calls on the base, {call_counts['target']:,} "
    cost += "requests to the target" if is_remote else "on the target"
    if "shadow" in call_counts:
        cost += f", {call_counts['shadow']:,} on a shadow model after its training"
    yield f"{cost} ({', '.join(inspection.attacks)}, and the controls)"
    if call_counts := inspection.extraction_calls:
        yield (
            f"{call_counts['base']:,} more on the base and {call_counts['target']:,} on the target to search for "
            f"copies ({inspection.extraction_samples:,} samples for each sampler)"
        )
    if call_counts := inspection.utility_calls:
        yield f"{call_counts['target']:,} more on each model to measure utility on the holdout"
    if inspection.calibration_calls:
        yield (
            f"about {inspection.calibration_calls:,} more to check the sets and the preprocessing, "
            "which no training record confirms"
        )
    if inspection.second_stage:
        condition = "unless that fails the model" if inspection.holdout else "in place of a holdout"
        yield f"{condition}, a second stage of up to {inspection.second_stage.describe()}"
