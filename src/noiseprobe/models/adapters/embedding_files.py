"""The embedding files that trainers save next to an adapter."""

import re
from pathlib import Path

from noiseprobe.models.adapters.embeddings import PIVOTAL_SUFFIX, is_embedding_file, read_embeddings
from noiseprobe.models.formats.model_files import read_header

LEARNED_EMBEDS_PATTERN = re.compile(r"learned_embeds(?P<encoder>_2)?(-steps-(?P<step>\d+))?\.safetensors")
AI_TOOLKIT_STEP_PATTERN = re.compile(r"(_\d{9})?\.safetensors$")
MAX_EMBEDDING_FILE_BYTES = 4 << 20


def is_embedding_name(file_name: str) -> bool:
    """Return whether diffusers' scripts give this name to an embedding file."""
    return bool(LEARNED_EMBEDS_PATTERN.fullmatch(file_name)) or file_name.endswith(PIVOTAL_SUFFIX)


def find_directory_embeddings(directory: Path) -> list[Path]:
    """Return the embedding files that diffusers' scripts saved in `directory`, without those of earlier steps."""
    steps = {
        path: float(match["step"] or "inf")
        for path in sorted(directory.glob("learned_embeds*"))
        if (match := LEARNED_EMBEDS_PATTERN.fullmatch(path.name))
    }
    last_step = max(steps.values(), default=None)
    return [
        *(path for path, step in steps.items() if step == last_step),
        *sorted(directory.glob(f"[!.]*{PIVOTAL_SUFFIX}")),
    ]


def list_companion_names(file_name: str) -> list[str]:
    """Return the names of the embedding files that belong to the file `file_name`, if they exist next to it."""
    if match := LEARNED_EMBEDS_PATTERN.fullmatch(file_name):  # SDXL has one file for each text encoder
        return [file_name.replace("_2", "", 1) if match["encoder"] else file_name.replace("embeds", "embeds_2", 1)]
    return [Path(file_name).stem + PIVOTAL_SUFFIX]


def find_file_embeddings(path: Path) -> list[Path]:
    """Return the embedding files that a trainer saved with the file `path`, in a directory of unrelated files."""
    paths = [companion for name in list_companion_names(path.name) if (companion := path.with_name(name)).is_file()]
    if not read_embeddings(path):
        paths += sorted(path.with_name(f"{path.name}_embeddings").glob("[!.]*.safetensors"))  # OneTrainer
        if "software" in read_header(path).metadata:
            paths += filter(lambda sibling: _is_ai_toolkit_embedding(sibling, path), sorted(path.parent.iterdir()))
    return paths


def _is_ai_toolkit_embedding(path: Path, adapter_path: Path) -> bool:
    """ai-toolkit names an embedding after its trigger, with the step suffix of the adapter."""
    step, adapter_step = (AI_TOOLKIT_STEP_PATTERN.search(file.name) for file in (path, adapter_path))
    if not (step and adapter_step and step[0] == adapter_step[0]) or path.name.startswith("."):
        return False
    if not path.is_file() or path.stat().st_size > MAX_EMBEDDING_FILE_BYTES:
        return False
    header = read_header(path)
    return "string_to_param" in header.metadata and is_embedding_file(header)
