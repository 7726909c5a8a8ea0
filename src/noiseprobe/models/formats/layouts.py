"""Detection of the file layout in which a trainer saved a model."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import yaml

from noiseprobe.errors import InputError
from noiseprobe.models.adapters.embedding_files import (
    find_directory_embeddings,
    find_file_embeddings,
    is_embedding_name,
)
from noiseprobe.models.adapters.embeddings import PIVOTAL_SUFFIX, is_embedding_file, read_embeddings
from noiseprobe.models.adapters.key_schemes import detect_key_scheme
from noiseprobe.models.adapters.registry import detect_format_name, is_adapter_key
from noiseprobe.models.families.registry import DENOISER_PARTS_BY_CLASS, NETWORK_PARTS
from noiseprobe.models.formats.metadata import TrainingMetadata, read_directory_metadata, read_header_metadata
from noiseprobe.models.formats.model_files import (
    ADAPTER_CONFIG_FILE,
    CONFIG_FILE,
    INDEX_FILE,
    PICKLE_MESSAGE,
    WEIGHT_SUFFIXES,
    is_gguf,
    read_header,
    read_optional_json,
)
from noiseprobe.models.formats.private_entries import find_private_keys
from noiseprobe.models.formats.unsupported import reject_unsupported_formats
from noiseprobe.utils.progress import log_message

FULL_PIPELINE = "diffusers pipeline"
TEXTUAL_INVERSION = "textual inversion"
LORA_FILE = "pytorch_lora_weights.safetensors"
PEFT_FILE = "adapter_model.safetensors"
CHECKPOINT_DIRECTORY_PATTERN = re.compile(r"checkpoint-(\d+)")
PICKLE_SUFFIXES = (".bin", ".ckpt", ".pt", ".pth", ".pkl")


@dataclass(frozen=True)
class Layout:
    """The location of a model's weights. Every kind except `FULL_PIPELINE` is loaded on top of a base model."""

    kind: str
    directory: Path  # contains the training record and the scheduler config, if the model has them
    metadata: TrainingMetadata
    networks: dict[str, Path] = field(default_factory=dict)  # directories that replace the base's, by part
    # Adapter and embedding files in the order of their merging, each with its part if its directory names one.
    adapters: dict[Path, str | None] = field(default_factory=dict)
    single_file: Path | None = None
    stacked_kinds: tuple[str, ...] = ()  # of the models that the user listed after this one

    @property
    def is_adapter_only(self) -> bool:
        return self.kind != FULL_PIPELINE and not (self.networks or self.single_file)

    @property
    def description(self) -> str:
        """The name that results show."""
        kinds = [self.kind, *self.stacked_kinds]
        if TEXTUAL_INVERSION not in kinds and any(map(read_embeddings, self.adapters)):
            kinds.append(TEXTUAL_INVERSION)
        return " + ".join(kinds)

    def add_embeddings(self, paths: Iterable[Path]) -> "Layout":
        """Return a copy with these embedding files, whose headers may be private too."""
        embeddings: dict[Path, str | None] = dict.fromkeys(paths)
        private_keys = tuple(key for path in embeddings for key in find_private_keys(read_header(path).metadata))
        metadata = self.metadata.fill_from(TrainingMetadata(private_keys=private_keys))
        return replace(self, adapters=self.adapters | embeddings, metadata=metadata)


def read_layout(name: str, path: Path) -> Layout:
    """Detect the layout of a model.

    Args:
        name: The model's name as the user specified it, for messages.
        path: The local file or directory.

    Raises:
        InputError: `path` contains no model, several models, or an unsupported kind of model.
    """
    if path.is_file():
        return _read_file_layout(path)
    if (path / "MLmodel").is_file():
        return _read_mlflow_layout(name, path)
    peft_directories = {part: path / part for part in NETWORK_PARTS if (path / part / ADAPTER_CONFIG_FILE).is_file()}
    networks = _find_network_directories(path, excluded_parts=peft_directories)
    metadata = read_directory_metadata(path, [*networks.values(), *peft_directories.values()])
    if (path / INDEX_FILE).is_file() and not peft_directories:
        return Layout(FULL_PIPELINE, path, metadata)
    embedding_paths = _find_embeddings(path)
    if networks or peft_directories:
        adapters: dict[Path, str | None] = {
            _find_adapter_file(directory): part for part, directory in peft_directories.items()
        }
        peft_keys = [key for adapter_path in adapters for key in read_header(adapter_path).shapes]
        kind = f"PEFT {detect_format_name(peft_keys)}" if adapters else "checkpoint"
        adapters |= {path / LORA_FILE: None} if (path / LORA_FILE).is_file() else {}
        return Layout(kind, path, metadata, networks, adapters).add_embeddings(embedding_paths)
    if (path / ADAPTER_CONFIG_FILE).is_file() or (path / LORA_FILE).is_file():
        return _read_file_layout(_find_adapter_file(path))

    weight_files = _list_weight_files(path)
    if len(weight_files) > 1:
        file_names = ", ".join(file.name for file in weight_files[:4])
        raise InputError(
            f"{name}: contains several models ({file_names}); specify one file, or one --target for each adapter"
        )
    if weight_files:
        return _read_file_layout(weight_files[0]).add_embeddings(embedding_paths)
    checkpoints = {
        int(match[1]): child
        for child in path.iterdir()
        if (match := CHECKPOINT_DIRECTORY_PATTERN.fullmatch(child.name))
    }
    # An interrupted pivotal tuning has its embeddings here and its LoRA in a checkpoint.
    if embedding_paths and not (checkpoints and embedding_paths[-1].name.endswith(PIVOTAL_SUFFIX)):
        return Layout(TEXTUAL_INVERSION, path, metadata).add_embeddings(embedding_paths)
    if checkpoints:
        last_step = max(checkpoints)
        layout = read_layout(f"{name}/{checkpoints[last_step].name}", checkpoints[last_step])
        log_message(f"{name}: contains only checkpoints; using the last one, checkpoint-{last_step}")
        return replace(layout, metadata=layout.metadata.fill_from(metadata))
    if any(file.suffix.lower() in PICKLE_SUFFIXES for file in path.iterdir()):
        raise InputError(f"{name}: no .safetensors weights. {PICKLE_MESSAGE}")
    raise InputError(
        f"{name}: contains no model: no {INDEX_FILE}, no network directory, no checkpoint and no .safetensors file"
    )


def _find_network_directories(directory: Path, excluded_parts: Collection[str]) -> dict[str, Path]:
    """Return each part's directory. Trained weights are preferred to EMA weights, because they memorize more."""
    class_name = str(read_optional_json(directory / CONFIG_FILE).get("_class_name"))
    if class_name in DENOISER_PARTS_BY_CLASS:
        return {DENOISER_PARTS_BY_CLASS[class_name]: directory}
    networks: dict[str, Path] = {}
    for part in NETWORK_PARTS:
        for candidate in (directory / part, directory / f"{part}_ema"):
            if part not in excluded_parts and (candidate / CONFIG_FILE).is_file():
                networks.setdefault(part, candidate)
    return networks


def _list_weight_files(directory: Path) -> list[Path]:
    """Return the safetensors and GGUF files in `directory`, other than embeddings that accompany a model."""
    paths = sorted(path for path in directory.glob("[!.]*") if path.suffix.lower() in WEIGHT_SUFFIXES)
    return [path for path in paths if not is_embedding_name(path.name)]


def _find_embeddings(directory: Path) -> list[Path]:
    """Return the embedding files of a training run. Pivotal tuning saves them only next to its checkpoints."""
    paths = find_directory_embeddings(directory)
    if not paths and (pickle_path := min(directory.glob("learned_embeds*.bin"), default=None)):
        raise InputError(f"{pickle_path}: textual inversion embeddings must be safetensors. {PICKLE_MESSAGE}")
    if not paths and CHECKPOINT_DIRECTORY_PATTERN.fullmatch(directory.name):
        return sorted(directory.parent.glob(f"[!.]*{PIVOTAL_SUFFIX}"))
    return paths


def _find_adapter_file(directory: Path) -> Path:
    paths = [directory / name for name in (PEFT_FILE, LORA_FILE) if (directory / name).is_file()]
    paths = paths or _list_weight_files(directory)
    if len(paths) > 1:
        raise InputError(f"{directory}: contains both {paths[0].name} and {paths[1].name}; specify one of the files")
    if not paths:
        raise InputError(f"{directory}: no {PEFT_FILE}. {PICKLE_MESSAGE}")
    return paths[0]


def _read_file_layout(path: Path) -> Layout:
    if path.suffix.lower() in PICKLE_SUFFIXES:
        raise InputError(f"{path}: not a .safetensors file. {PICKLE_MESSAGE}; convert it in a trusted environment")
    header = read_header(path)
    reject_unsupported_formats(path, header.shapes)
    metadata = read_header_metadata(path, header)
    if is_embedding_file(header) and not is_gguf(path):
        return Layout(TEXTUAL_INVERSION, path, metadata).add_embeddings(sorted([path, *find_file_embeddings(path)]))
    if is_gguf(path) or (path.name != PEFT_FILE and not any(map(is_adapter_key, header.shapes))):
        kind = "GGUF file" if is_gguf(path) else "single file"
        return Layout(kind, path, metadata, single_file=path).add_embeddings(find_file_embeddings(path))
    kind = f"{detect_key_scheme(header.shapes)} {detect_format_name(header.shapes)}"
    # In a directory of unrelated downloads, the other files do not describe this adapter.
    if path.name not in (PEFT_FILE, LORA_FILE) and not (path.parent / ADAPTER_CONFIG_FILE).is_file():
        return Layout(kind, path, metadata, adapters={path: None}).add_embeddings(find_file_embeddings(path))
    metadata = metadata.fill_from(read_directory_metadata(path.parent))
    return Layout(kind, path.parent, metadata, adapters={path: None}).add_embeddings(_find_embeddings(path.parent))


def _read_mlflow_layout(name: str, directory: Path) -> Layout:
    try:
        flavor = yaml.safe_load((directory / "MLmodel").read_bytes())["flavors"]["diffusers"]
        weights_path = directory / flavor["adapter_weights"] / flavor.get("weight_name", "")
        base_name = "@".join(filter(None, (flavor["base_model"], flavor.get("base_model_revision"))))
    except (yaml.YAMLError, RecursionError, KeyError, TypeError):
        raise InputError(f"{name}: its MLmodel file does not describe a model of MLflow's diffusers flavor") from None
    if directory.resolve() not in weights_path.resolve().parents:
        raise InputError(f"{name}: adapter_weights in its MLmodel file must be a subdirectory of the model")
    if not weights_path.exists():
        raise InputError(f"{weights_path}: is missing")
    layout = read_layout(name, weights_path)
    return replace(layout, metadata=TrainingMetadata(base=base_name).fill_from(layout.metadata))
