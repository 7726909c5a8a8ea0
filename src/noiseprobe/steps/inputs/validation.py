"""Validation of an audit's inputs, up to the point where images are decoded. `prepare` and `inspect` share it."""

from dataclasses import dataclass, field
from functools import partial

from noiseprobe.attacks.base import Attack
from noiseprobe.attacks.registry import list_attack_measurements, select_attacks
from noiseprobe.calibration.views import View
from noiseprobe.config.spec import InspectionSpec
from noiseprobe.config.types import Group, Trainer
from noiseprobe.data.bit_depth import FINETUNE_DEPTH_RULE, DepthRule, get_recorded_depth_rule
from noiseprobe.data.entries import Dataset
from noiseprobe.data.preprocessing import ImagePreprocessor
from noiseprobe.data.readers.caption_settings import CaptionSettings
from noiseprobe.data.readers.captions import attach_captions, check_caption_sources
from noiseprobe.data.readers.datasets import attach_units, read_dataset
from noiseprobe.errors import ErrorCollector
from noiseprobe.models.adapters.embeddings import count_unused_triggers
from noiseprobe.models.formats.metadata import TrainingMetadata
from noiseprobe.models.formats.model_files import find_weight_files
from noiseprobe.models.preprocessing import fill_from_dataset_config, select_preprocessor, select_trainer
from noiseprobe.models.resolver import ModelResolver
from noiseprobe.steps.inputs.descriptions import ModelDescriptions, describe_models
from noiseprobe.steps.inputs.extractor import get_extractor_location
from noiseprobe.steps.inputs.resolution import ResolvedModels, resolve_models
from noiseprobe.store import Store
from noiseprobe.store.downloads import DownloadCache
from noiseprobe.store.locations import are_nested, normalize_location


@dataclass
class ValidatedInputs:
    """The inputs that are valid. For each that is missing, the `ErrorCollector` holds the reason."""

    resolved_models: ResolvedModels
    attacks: dict[str, Attack] = field(default_factory=dict)
    preprocessor: ImagePreprocessor | None = None
    model_descriptions: ModelDescriptions = field(default_factory=ModelDescriptions)
    datasets: dict[Group, Dataset] = field(default_factory=dict)
    auxiliary: Dataset | None = None
    uses_extractor: bool = False


def validate_inputs(
    spec: InspectionSpec,
    target: str | None,
    resolver: ModelResolver,
    errors: ErrorCollector,
    store: Store | None = None,
    view: View | None = None,
) -> ValidatedInputs:
    """Resolve the models, select the attacks and list the datasets.

    Args:
        spec: The audit's settings.
        target: The target's name, or None if it has not been trained yet.
        resolver: Fetches the models and the datasets.
        errors: Receives every input error, so that one run reports them all.
        store: Caches the descriptions of the models.
        view: Replaces the preprocessing and the LoRA scale that `spec` and the target's metadata specify.
    """
    resolved_models = resolve_models(spec, target, resolver, errors, view.lora_scale if view else None)
    inputs = ValidatedInputs(resolved_models)
    models, primary_model = resolved_models.models, resolved_models.primary_model
    metadata = models["target"].metadata if "target" in models else TrainingMetadata()
    depth_rule: DepthRule | None = None  # set if `finetune` trains the target
    if "target" in models and models["target"].training_record:
        depth_rule = get_recorded_depth_rule(models["target"].training_record)
    elif spec.target and not target:
        depth_rule = FINETUNE_DEPTH_RULE
    # `finetune` reads every format, whichever trainer it follows.
    format_trainer = None if depth_rule else spec.trainer or metadata.get_confirmed("trainer")
    datasets = _read_datasets(spec, resolver.downloads, errors, format_trainer)
    members, caption_settings = datasets.get("member"), None
    with errors.collect_errors():
        caption_settings = CaptionSettings(metadata.subsets, members.subsets if members else ())
        metadata = fill_from_dataset_config(metadata, members) if members and not depth_rule else metadata
    add_captions = partial(
        attach_captions,
        prompt=spec.prompt,
        column=spec.caption_column,
        errors=errors,
        trainer=select_trainer(spec, metadata),
        settings=caption_settings if members or metadata.subsets else None,
    )
    needs_captions = None  # unknown without a model
    if primary_model:
        needs_captions = any(model.is_conditional for model in (*models.values(), primary_model))
        with errors.collect_errors():
            inputs.preprocessor = (
                view.preprocessor
                if view
                else select_preprocessor(
                    spec, primary_model, metadata, *models.values(), finetune_depth_rule=depth_rule
                )
            )
            inputs.model_descriptions = describe_models(spec, resolved_models, inputs.preprocessor, store)
    with errors.collect_errors():
        is_captioned = not primary_model or primary_model.is_conditional
        inputs.attacks = select_attacks(spec, inputs.model_descriptions.steering, captioned=is_captioned)
    measurements = list_attack_measurements(inputs.attacks.values())
    inputs.uses_extractor = any(measurement.role == "extractor" for measurement in measurements)
    with errors.collect_errors():
        if inputs.uses_extractor:
            find_weight_files(resolver.fetch_files(get_extractor_location(spec), ()).path)
    with errors.collect_errors():
        if spec.aux and any(measurement.dataset == "aux" for measurement in measurements):
            path = resolver.downloads.fetch_dataset(spec.aux)
            inputs.auxiliary = read_dataset(path, errors, plain_folders=spec.plain_folders)
            if needs_captions and not spec.captioner:
                inputs.auxiliary = add_captions(inputs.auxiliary)
    if spec.captioner:
        with errors.collect_errors():
            find_weight_files(resolver.fetch_files(spec.captioner, ()).path)
        if spec.prompt is not None or needs_captions is False:
            errors.append(
                f"--captioner: cannot be used with {'--prompt' if needs_captions else 'an unconditional model'}"
            )
        needs_captions = False
    for group, dataset in datasets.items() if needs_captions is not False else ():
        with errors.collect_errors():
            datasets[group] = add_captions(dataset, optional=not needs_captions)
    # If captions are required, a dataset without any has already been reported.
    check_caption_sources(
        (dataset for dataset in datasets.values() if dataset.caption_source or needs_captions is None), errors
    )
    if needs_captions and "target" in models and (members := datasets.get("member")) and members.caption_source:
        with errors.collect_errors():
            captions = (entry.caption for entry in members.entries)
            resolved_models.unused_trigger_count = count_unused_triggers(models["target"].own_adapters, captions)
    inputs.datasets = datasets
    return inputs


def _read_datasets(
    spec: InspectionSpec, downloads: DownloadCache, errors: ErrorCollector, trainer: Trainer | None
) -> dict[Group, Dataset]:
    """List the members, the holdout and the candidates, without their captions."""
    locations: dict[Group, str | None] = {"member": spec.members, "holdout": spec.holdout, "candidate": spec.candidates}
    if not spec.members and not spec.candidates:
        errors.append("--members is required, unless there are --candidates")
    if not spec.holdout:
        errors += [f"--holdout is required with --{name}" for name in ("candidates", "aux") if getattr(spec, name)]
    if not spec.holdout and spec.extraction_samples == 0:
        errors.append("--holdout is required with --extraction-samples 0")
    datasets = {}
    for group, location in locations.items():
        if not location:
            continue
        with errors.collect_errors():
            path = downloads.fetch_dataset(location)
            datasets[group] = read_dataset(path, errors, plain_folders=spec.plain_folders, trainer=trainer)
            if spec.group_by:
                datasets[group] = attach_units(datasets[group], spec.group_by, errors, optional=group == "candidate")
    with errors.collect_errors():
        if (
            spec.members
            and spec.holdout
            and are_nested(normalize_location(spec.members), normalize_location(spec.holdout))
        ):
            errors.append(f"--members ({spec.members}) and --holdout ({spec.holdout}) must be separate directories")
    return datasets
