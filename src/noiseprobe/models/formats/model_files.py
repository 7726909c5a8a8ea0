"""Reading and hashing of a model's configs and file headers, without loading any weights."""

import hashlib
import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from noiseprobe.errors import InputError
from noiseprobe.utils.hashing import hash_values
from noiseprobe.utils.resource_errors import detect_resource_errors
from noiseprobe.utils.thread_pool import DaemonThreadPool

INDEX_FILE = "model_index.json"
CONFIG_FILE = "config.json"
SCHEDULER_CONFIG_FILE = "scheduler_config.json"
ADAPTER_CONFIG_FILE = "adapter_config.json"
TRAINING_RECORD_FILE = "noiseprobe.json"
MODEL_CARD_FILE = "README.md"
WEIGHT_FILE_PATTERN = re.compile(
    r"(diffusion_pytorch_)?model(?P<variant>\.fp16)?(-\d+-of-\d+)?(?P<trailing_variant>\.fp16)?\.safetensors"
)
WEIGHT_SUFFIXES = (".safetensors", ".gguf")
PICKLE_MESSAGE = "Pickle files (.bin, .ckpt, .pt) can run code and are not loaded"

Shapes = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class Header:
    """The header of a safetensors or GGUF file: the shape of each tensor by key, and the free-form metadata."""

    shapes: Shapes
    metadata: dict[str, str]


def is_gguf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"GGUF"


@detect_resource_errors()
def read_header(path: Path) -> Header:
    try:
        if is_gguf(path):
            from noiseprobe.models.formats.gguf_file import GgufFile

            gguf_file = GgufFile(path)
            return Header(gguf_file.shapes, gguf_file.metadata)
        with safe_open(path, "numpy") as file:
            keys = file.keys()
            return Header({key: tuple(file.get_slice(key).get_shape()) for key in keys}, file.metadata() or {})
    except (SafetensorError, OSError) as error:
        raise InputError(f"{path}: cannot be loaded, as it is corrupt or not a safetensors file: {error}") from None


@detect_resource_errors()
def read_json(path: Path) -> dict[str, Any]:
    try:
        return parse_json(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None


def read_optional_json(path: Path) -> dict[str, Any]:
    """Return the JSON object in `path`, or an empty dict if there is no such file."""
    return read_json(path) if path.is_file() else {}


def parse_json(text: str | bytes, origin: str) -> dict[str, Any]:
    """Parse a JSON object. `origin` is the prefix of any error message."""
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{origin}: cannot be read: {error}") from None
    if not isinstance(content, dict):
        raise InputError(f"{origin}: expected a JSON object")
    return content


def drop_private_keys(config: Mapping[str, Any]) -> dict[str, Any]:
    """Return `config` without its underscore-prefixed keys, which record its source path and library version."""
    return {key: value for key, value in config.items() if not key.startswith("_")}


def get_part_directory(directory: Path, part: str) -> Path:
    """Return the directory of `part`. Early pipelines such as google/ddpm-cifar10-32 have no subdirectories."""
    is_flat = not (directory / part).is_dir() and (directory / SCHEDULER_CONFIG_FILE).is_file()
    return directory if is_flat else directory / part


def find_weight_files(directory: Path) -> tuple[list[Path], str | None]:
    """Return a network's safetensors files and their variant. Full precision is preferred to the "fp16" variant."""
    names = (path.name for path in sorted(directory.glob("*.safetensors")))
    matches = [match for name in names if (match := WEIGHT_FILE_PATTERN.fullmatch(name))]
    if not matches:
        raise InputError(
            f"{directory}: no .safetensors weights. {PICKLE_MESSAGE}; save the model again with `save_pretrained`"
        )
    if paths := [directory / match[0] for match in matches if not (match["variant"] or match["trailing_variant"])]:
        return paths, None
    return [directory / match[0] for match in matches], "fp16"


@detect_resource_errors()
def hash_files(paths: Sequence[Path]) -> list[str]:
    """Return the SHA-256 digest of each file. A file is read again only if it has changed."""
    try:
        with DaemonThreadPool(min(32, (os.cpu_count() or 1) + 4), grace_seconds=0) as pool:
            return list(pool.map(_hash_file, paths))
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}") from None


def _hash_file(path: Path) -> str:
    status = path.stat()
    return _hash_file_version(path, status.st_ino, status.st_size, status.st_ctime_ns)


@cache
def _hash_file_version(path: Path, *_version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_model_directory(directory: Path) -> str:
    """Return a digest of the files in `directory` that transformers reads."""
    suffixes = (".json", ".txt", ".model", ".jinja", ".safetensors")
    paths = sorted(path for path in directory.iterdir() if path.suffix in suffixes)
    return hash_values([path.name for path in paths], hash_files(paths))
