"""The `sanitize` command: copy a safetensors file without the header entries that may be private."""

import errno
import json
import os
import shutil
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from noiseprobe.errors import InputError
from noiseprobe.models.adapters.embedding_files import find_directory_embeddings, find_file_embeddings
from noiseprobe.models.adapters.embeddings import is_embedding_file
from noiseprobe.models.formats.layouts import LORA_FILE, PEFT_FILE
from noiseprobe.models.formats.limitations import UNSUPPORTED_SETTINGS
from noiseprobe.models.formats.metadata import parse_header_metadata
from noiseprobe.models.formats.model_files import (
    ADAPTER_CONFIG_FILE,
    MODEL_CARD_FILE,
    TRAINING_RECORD_FILE,
    is_gguf,
    read_header,
)
from noiseprobe.models.formats.private_entries import SANITIZED_SETTINGS_KEY, find_private_keys, remove_private_entries
from noiseprobe.models.formats.sanitized_settings import extract_public_fields, serialize_sanitized_settings
from noiseprobe.utils.files import create_temporary_file

LENGTH_BYTES = 8  # of the header's length field; the tensor data is aligned to the same size


@dataclass(frozen=True)
class SanitizeResult:
    path: Path
    removed_keys: tuple[str, ...]  # the entries that were removed or filtered
    instructions: tuple[str, ...]  # what an audit of the copy needs in their place


def sanitize(source_path: Path, output_path: Path, ignored_settings: Collection[str] = ()) -> SanitizeResult:
    """Write `source_path` to the new file `output_path`, with the same tensor bytes and only public header entries."""
    if not source_path.is_file():
        raise InputError(f"{source_path}: is not a file; specify one local .safetensors file")
    if is_gguf(source_path):
        raise InputError(
            f"{source_path}: is a GGUF file; remove its entries with `gguf-new-metadata --remove-metadata`"
        )
    if output_path.suffix != ".safetensors":
        raise InputError(f"--out ({output_path}) must be a file name that ends with .safetensors")
    if os.path.lexists(output_path):
        raise InputError(f"--out ({output_path}) already exists, and is never overwritten")
    header = read_header(source_path)
    metadata = parse_header_metadata(source_path, header)
    for name in ignored_settings:
        if name not in metadata.unsupported_settings:
            names = ", ".join(metadata.unsupported_settings) or "none"
            raise InputError(f"--ignore {name}: is not among the unsupported settings of {source_path}: {names}")
    unsupported_settings = [name for name in metadata.unsupported_settings if name not in ignored_settings]
    fields = extract_public_fields(
        metadata.model_dump(exclude_defaults=True)
        | {
            "unsupported_settings": unsupported_settings,
            "ignored_settings": sorted({*metadata.ignored_settings, *ignored_settings}),
        }
    )
    settings_entry = {SANITIZED_SETTINGS_KEY: serialize_sanitized_settings(fields)} if fields else {}
    _copy_with_entries(source_path, output_path, remove_private_entries(header.metadata | settings_entry))

    instructions = [
        f"The copy is still refused, because it was trained with {UNSUPPORTED_SETTINGS[name].effect}. "
        f"See --ignore {name}."
        for name in unsupported_settings
    ]
    if metadata.base and "base" not in fields:
        instructions.append("The copy does not name its base. Pass --base to its audit.")
    if removed_names := ", ".join(fields.get("removed_settings", ())):
        instructions.append(
            f"The copy does not record {removed_names}. Audit it on members and a holdout whose captions and "
            "pixels are those that the trainer derived with these settings."
        )
    if is_embedding_file(header):
        instructions.append("Unless a tensor's name is the trigger, name the copy TRIGGER.safetensors.")
    if sidecar_names := ", ".join(path.name for path in _list_sidecar_files(source_path)):
        instructions.append(f"The model also consists of {sidecar_names}. Put the copy in the original's place.")
    return SanitizeResult(output_path, find_private_keys(header.metadata), tuple(instructions))


def _list_sidecar_files(path: Path) -> list[Path]:
    """Return the files that an audit of `path` also reads, and whose content the copy does not include."""
    paths = [*find_file_embeddings(path), path.with_name(ADAPTER_CONFIG_FILE)]
    if path.name in (LORA_FILE, PEFT_FILE):
        paths += [
            *find_directory_embeddings(path.parent),
            path.with_name(TRAINING_RECORD_FILE),
            path.with_name(MODEL_CARD_FILE),
        ]
    return sorted({sidecar for sidecar in paths if sidecar.is_file()})


def _copy_with_entries(source_path: Path, output_path: Path, entries: Mapping[str, str]) -> None:
    """Replace the header's entries. The tensors' offsets are relative to the end of the header, so they stay valid."""
    with source_path.open("rb") as source, create_temporary_file(output_path) as temporary_path:
        header: dict[str, Any] = json.loads(source.read(int.from_bytes(source.read(LENGTH_BYTES), "little")))
        header.pop("__metadata__", None)
        entries_item = {"__metadata__": dict(sorted(entries.items()))} if entries else {}
        header_bytes = json.dumps(entries_item | header, separators=(",", ":")).encode()
        header_bytes += b" " * (-len(header_bytes) % LENGTH_BYTES)
        with temporary_path.open("wb") as output:
            output.write(len(header_bytes).to_bytes(LENGTH_BYTES, "little") + header_bytes)
            shutil.copyfileobj(source, output)
            output.flush()
            os.fsync(output.fileno())
        _rename_without_overwriting(temporary_path, output_path)


def _rename_without_overwriting(temporary_path: Path, output_path: Path) -> None:
    try:
        try:
            os.link(temporary_path, output_path)
        except OSError as error:
            if error.errno not in (errno.EPERM, errno.ENOTSUP, errno.ENOSYS):
                raise
            output_path.touch(exist_ok=False)  # reserves the name on a file system without hard links
            temporary_path.replace(output_path)
    except FileExistsError:
        raise InputError(f"--out ({output_path}) already exists, and is never overwritten") from None
