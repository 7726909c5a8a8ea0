"""`ModelRef`: a model's configuration and file locations, with a digest of everything that affects its outputs."""

from pathlib import Path
from typing import Any

from noiseprobe.config.types import PredictionType
from noiseprobe.errors import InputError
from noiseprobe.models.adapters.embeddings import read_embeddings
from noiseprobe.models.adapters.registry import is_adapter_key
from noiseprobe.models.families.registry import FAMILIES, NETWORK_PARTS, Family, get_tokenizer_name, is_text_encoder
from noiseprobe.models.formats.conditioning import ConditioningSettings
from noiseprobe.models.formats.layouts import FULL_PIPELINE, Layout
from noiseprobe.models.formats.metadata import TrainingMetadata
from noiseprobe.models.formats.model_files import (
    ADAPTER_CONFIG_FILE,
    CONFIG_FILE,
    INDEX_FILE,
    SCHEDULER_CONFIG_FILE,
    TRAINING_RECORD_FILE,
    find_weight_files,
    get_part_directory,
    hash_files,
    read_header,
    read_json,
    read_optional_json,
)
from noiseprobe.models.formats.single_file_keys import find_part_prefixes
from noiseprobe.models.formats.unsupported import reject_unsupported_formats
from noiseprobe.models.geometry import Geometry, read_geometry
from noiseprobe.schemas.record import Record
from noiseprobe.utils.hashing import hash_values

ENDPOINT_LAYOUT = "endpoint"
ZERO_SNR_SCHEDULER = {"_class_name": "DDIMScheduler", "rescale_betas_zero_snr": True, "timestep_spacing": "trailing"}


class ModelOverrides(Record):
    """Settings that replace the values in a model's files."""

    lora_scale: float | None = None
    prediction_type: PredictionType | None = None
    clip_skip: int | None = None
    conditioning: ConditioningSettings | None = None  # the target's, for its base


class ModelRef(Record):
    """A resolved model. Its paths are valid only in the resolving process, until its `DownloadCache` is closed."""

    name: str  # as the user specified it
    source: str  # an immutable location from which any machine gets the same files
    fetched_networks: tuple[str, ...] = NETWORK_PARTS  # the parts whose weights are downloaded from `source`
    digest: str = ""  # empty until `attach_digest`
    layout: str
    base_model: "ModelRef | None" = None  # provides the remaining parts, unless this model is a full pipeline
    overrides: ModelOverrides = ModelOverrides()
    metadata: TrainingMetadata = TrainingMetadata()
    family: str  # a key of `FAMILIES`
    geometry: Geometry
    index: dict[str, Any]  # the content of model_index.json
    scheduler: dict[str, Any]  # the scheduler's config, after overrides
    clip_skip: int = 1  # as in kohya, 1 is the last layer
    training_record: dict[str, Any]  # the content of noiseprobe.json; empty for another trainer's model
    directory: Path  # the full pipeline that provides the scheduler and the tokenizers
    networks: dict[str, Path]  # each part's directory, with its config and, unless in `single_files`, its weights
    single_files: dict[str, Path] = {}  # by part
    adapters: dict[Path, str | None] = {}  # as in `Layout.adapters`, after those of `base_model`

    @property
    def own_adapters(self) -> list[Path]:
        return [path for path in self.adapters if not (self.base_model and path in self.base_model.adapters)]

    @property
    def family_info(self) -> Family:
        return FAMILIES[self.family]

    @property
    def is_conditional(self) -> bool:
        return self.family_info.is_conditional

    @property
    def is_grayscale(self) -> bool:
        return not self.family_info.has_vae and self.geometry.channels == 1

    @property
    def is_remote(self) -> bool:
        return self.layout == ENDPOINT_LAYOUT

    @property
    def lineage(self) -> list["ModelRef"]:
        """This model, its `base_model`, that model's `base_model`, and so on."""
        return [self, *(self.base_model.lineage if self.base_model else [])]

    def attach_digest(self) -> "ModelRef":
        """Return a copy whose `digest` is computed from the current files."""
        return self.model_copy(update={"digest": hash_model(self)})


class ExtractorRef(Record):
    """A resolved feature extractor."""

    source: str
    digest: str  # of its files and its input size


def build_model_ref(
    name: str, source: str, layout: Layout, base_model: ModelRef | None, overrides: ModelOverrides
) -> ModelRef:
    """Combine a model's files, its base and the user's settings into a reference without a digest.

    Args:
        name: The model's name as the user specified it.
        source: The immutable location of its files.
        layout: The layout of its local files.
        base_model: The model that provides the remaining parts. It is ignored for a full pipeline.
        overrides: Settings that take precedence over the model's metadata.

    Raises:
        InputError: The model is unsupported, or incompatible with `base_model` or `overrides`.
    """
    if layout.kind == FULL_PIPELINE:
        base_model, directory, index = None, layout.directory, read_json(layout.directory / INDEX_FILE)
        family_name = _detect_family(name, index)
        networks, single_files = _find_pipeline_networks(name, FAMILIES[family_name], directory, index), {}
        scheduler = read_json(get_part_directory(directory, "scheduler") / SCHEDULER_CONFIG_FILE)
    else:
        assert base_model, "only a full pipeline can be resolved without a base"
        _check_base_model(name, layout, base_model)
        directory, index, family_name = base_model.directory, base_model.index, base_model.family
        networks = base_model.networks | layout.networks
        scheduler = read_optional_json(layout.directory / "scheduler" / SCHEDULER_CONFIG_FILE) or base_model.scheduler
        single_files = {part: path for part, path in base_model.single_files.items() if part not in layout.networks}
        if layout.single_file:
            file_parts = find_part_prefixes(layout.single_file, base_model.family_info)
            single_files |= {part: layout.single_file for part in file_parts if part in networks}

    metadata, family = layout.metadata, FAMILIES[family_name]
    _check_overrides(name, layout, family_name, overrides)
    inherited_conditioning = base_model.metadata.conditioning if base_model and not metadata.trainer else None
    if conditioning := overrides.conditioning or inherited_conditioning:
        metadata = metadata.model_copy(update={"conditioning": conditioning})
    if not family.is_flow_matching:
        if prediction_type := overrides.prediction_type or metadata.prediction_type:
            scheduler = scheduler | {"prediction_type": prediction_type}
        if metadata.zero_snr and not scheduler.get("rescale_betas_zero_snr"):
            scheduler = scheduler | ZERO_SNR_SCHEDULER
    clip_skip = overrides.clip_skip or metadata.clip_skip or (base_model.clip_skip if base_model else 1)
    return ModelRef(
        name=name,
        source=source,
        layout=layout.description,
        base_model=base_model,
        overrides=overrides,
        metadata=metadata,
        family=family_name,
        geometry=read_geometry(name, family_name, networks),
        index=index,
        scheduler=scheduler,
        clip_skip=clip_skip if family.supports_clip_skip else 1,  # kohya records it even where it has no effect
        # A record would vouch for the stacked adapters too, whose training data it does not describe.
        training_record={} if layout.stacked_kinds else read_optional_json(layout.directory / TRAINING_RECORD_FILE),
        directory=directory,
        networks=networks,
        single_files=single_files,
        adapters=(base_model.adapters if base_model else {}) | layout.adapters,
    )


def check_headers(ref: ModelRef) -> None:
    """Reject a network directory that has only pickle files, a corrupt header, or an adapter still attached."""
    for path in ref.adapters:
        reject_unsupported_formats(path, read_header(path).shapes)
    for part, directory in ref.networks.items():
        for path in _list_weight_files(ref, part):
            shapes = read_header(path).shapes
            reject_unsupported_formats(path, shapes)
            if keys := [key for key in shapes if ".base_layer." in key or is_adapter_key(key)]:
                raise InputError(
                    f"{directory}: was saved with an adapter attached, so it has unexpected keys such as {keys[0]}, "
                    "and its missing keys would be initialized randomly. Call `unload_lora_weights()` after "
                    "`fuse_lora()`, then save it again"
                )


def list_network_files(ref: ModelRef, part: str) -> list[Path]:
    """Return the config of `part`, followed by its weight files unless its weights are in a single file."""
    return [ref.networks[part] / CONFIG_FILE, *_list_weight_files(ref, part)]


def hash_model(ref: ModelRef) -> str:
    """Return a digest of the files and settings that affect the model's outputs, independent of their location."""
    scheduler_path = get_part_directory(ref.directory, "scheduler") / SCHEDULER_CONFIG_FILE
    paths = [scheduler_path, *(path for part in ref.networks for path in list_network_files(ref, part))]
    for part in filter(is_text_encoder, ref.networks):
        paths += sorted(path for path in (ref.directory / get_tokenizer_name(part)).glob("[!.]*") if path.is_file())
    adapter_configs = [config for path in ref.adapters if (config := path.parent / ADAPTER_CONFIG_FILE).is_file()]
    # The labels are part of stored digests and must not change. An entry with a falsy value is not hashed.
    optional_entries = {
        "scheduler": ref.scheduler if ref.scheduler != read_json(scheduler_path) else None,
        "single files": dict(zip(ref.single_files, hash_files([*ref.single_files.values()]), strict=True)),
        "adapters": [*hash_files([*ref.adapters, *adapter_configs]), *ref.adapters.values()],
        "tokens": [(item.encoder_name, item.tokens) for path in ref.adapters for item in read_embeddings(path)],
        "lora scale": ref.overrides.lora_scale,
        "clip skip": ref.clip_skip - 1,
        "empty prompt": ref.index.get("force_zeros_for_empty_prompt") is False,
        "distilled": ref.index.get("is_distilled"),
        "conditioning": ref.metadata.conditioning.model_dump(exclude_defaults=True),
    }
    file_digests = list(zip((path.name for path in paths), hash_files(paths), strict=True))
    return hash_values(file_digests, *((label, value) for label, value in optional_entries.items() if value))


def _list_weight_files(ref: ModelRef, part: str) -> list[Path]:
    return [] if part in ref.single_files else find_weight_files(ref.networks[part])[0]


def _detect_family(name: str, index: dict[str, Any]) -> str:
    pipeline = index.get("_class_name")
    for family_name, family in FAMILIES.items():
        if pipeline in family.pipelines:
            return family_name
    supported_pipelines = ", ".join(class_name for family in FAMILIES.values() for class_name in family.pipelines)
    raise InputError(
        f"{name}: a {pipeline} is not supported, and custom model code is never run. "
        f"Supported pipelines: {supported_pipelines}"
    )


def _find_pipeline_networks(name: str, family: Family, directory: Path, index: dict[str, Any]) -> dict[str, Path]:
    """Return the directory of each part, after checking that `index` lists the class that `family` requires."""
    networks = {}
    for part, class_name in family.networks.items():
        entry = index.get(part, ["diffusers", class_name])
        if entry == [None, None] and part in family.optional_parts:
            continue
        if entry not in (["diffusers", class_name], ["transformers", class_name]):
            raise InputError(
                f"{name}: its {part} is {entry}, but must be a {class_name}; custom model code is never run"
            )
        networks[part] = get_part_directory(directory, part)
    return networks


def _check_base_model(name: str, layout: Layout, base_model: ModelRef) -> None:
    if base_model.adapters and not layout.is_adapter_only:
        raise InputError(
            f"{name}: replaces weights of {base_model.name}, which has an adapter; merge that adapter first"
        )
    if unexpected_parts := [part for part in layout.networks if part not in base_model.networks]:
        raise InputError(
            f"{name}: has a {unexpected_parts[0]}, but its base {base_model.name} ({base_model.family}) has none"
        )


def _check_overrides(name: str, layout: Layout, family_name: str, overrides: ModelOverrides) -> None:
    if overrides.lora_scale and not layout.adapters:
        raise InputError(f"--lora-scale: {name} is not a LoRA")
    if overrides.prediction_type and FAMILIES[family_name].is_flow_matching:
        raise InputError(f"--prediction-type: {name} is a flow-matching model, whose prediction type is fixed")
    if overrides.clip_skip and not FAMILIES[family_name].supports_clip_skip:
        supported_names = ", ".join(key for key, family in FAMILIES.items() if family.supports_clip_skip)
        raise InputError(f"--clip-skip: applies only to {supported_names} models, but {name} is {family_name}")
