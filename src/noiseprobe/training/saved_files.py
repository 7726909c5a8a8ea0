"""Listing the files that `save_model` writes, so that nothing else in the output directory is uploaded."""

from collections.abc import Iterator
from pathlib import Path

from noiseprobe.errors import InputError
from noiseprobe.models.families.registry import EXTRA_PARTS, get_tokenizer_name
from noiseprobe.models.formats.layouts import LORA_FILE
from noiseprobe.models.formats.model_files import (
    CONFIG_FILE,
    INDEX_FILE,
    SCHEDULER_CONFIG_FILE,
    TRAINING_RECORD_FILE,
    read_json,
)
from noiseprobe.models.model_ref import ModelRef

# A tokenizer saves a subset of these, depending on its class and on the version of transformers.
TOKENIZER_FILES = (
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.json",
    "merges.txt",
    "spiece.model",
    "chat_template.jinja",
)
PROCESSOR_FILES = ("processor_config.json", "preprocessor_config.json")  # Flux.2 loads its tokenizer as a processor


def list_saved_files(directory: Path, base: ModelRef) -> list[str]:
    """Return the relative paths of the fine-tune of `base` in `directory`.

    They are derived from the training record and `base`, so they are also known for a model that an earlier run saved.

    Raises:
        InputError: If a file is missing, or if its path contains a symbolic link.
    """
    is_lora = bool(read_json(directory / TRAINING_RECORD_FILE).get("lora_rank"))
    relative_paths = [TRAINING_RECORD_FILE, *([LORA_FILE] if is_lora else [])]
    if not (is_lora and base.family_info.is_large):
        relative_paths += [INDEX_FILE, f"scheduler/{SCHEDULER_CONFIG_FILE}"]
        relative_paths += [path for path in list_extra_files(base) if (directory / path).exists()]
        for network_name in base.networks:
            relative_paths += _iter_network_files(directory, network_name)
    root = directory.resolve()
    for path in relative_paths:
        if not (root / path).is_file() or (root / path).resolve() != root / path:
            raise InputError(f"{directory / path}: cannot be uploaded, because it is missing or behind a symbolic link")
    return relative_paths


def list_extra_files(base: ModelRef) -> list[str]:
    """Return the relative paths of the files that a fine-tune copies from `base`, such as its safety checker."""
    paths = [base.directory / "tokenizer" / name for name in PROCESSOR_FILES]
    if not base.single_files:
        paths += [path for name in EXTRA_PARTS for path in (base.directory / name).glob("[!.]*")]
    return sorted(path.relative_to(base.directory).as_posix() for path in paths if path.is_file())


def _iter_network_files(directory: Path, network_name: str) -> Iterator[str]:
    is_text_encoder = get_tokenizer_name(network_name) != network_name
    stem = "model" if is_text_encoder else "diffusion_pytorch_model"
    yield f"{network_name}/{CONFIG_FILE}"
    shard_index = f"{network_name}/{stem}.safetensors.index.json"
    if (directory / shard_index).is_file():
        yield shard_index
        shard_names = set(read_json(directory / shard_index)["weight_map"].values())
        yield from (f"{network_name}/{name}" for name in sorted(shard_names))
    else:
        yield f"{network_name}/{stem}.safetensors"
    if is_text_encoder:
        paths = (directory / get_tokenizer_name(network_name) / name for name in TOKENIZER_FILES)
        yield from (path.relative_to(directory).as_posix() for path in paths if path.is_file())
