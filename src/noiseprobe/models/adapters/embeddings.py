"""Textual inversion: the learned token embeddings in a file, and the text that stands for them in a caption."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from noiseprobe.errors import InputError
from noiseprobe.models.adapters.registry import is_adapter_key
from noiseprobe.models.formats.model_files import Header, read_header
from noiseprobe.utils.hashing import hash_values

BUNDLED_KEY_PATTERN = re.compile(r"bundle_emb\.(?P<trigger>.+?)\.(?P<name>string_to_param\.\*|\w+)", re.DOTALL)
# The tensor names that denote a text encoder. OneTrainer writes `emp_params`.
ENCODERS_BY_TENSOR_NAME = {
    **dict.fromkeys(("emb_params", "emp_params", "string_to_param.*"), "text_encoder"),
    **{name: name for name in ("clip_l", "clip_g", "t5", "t5xxl")},
    **dict.fromkeys(("gemma", "qwen"), "text_encoder"),
}
PIVOTAL_SUFFIX = "_emb.safetensors"
PIVOTAL_TRIGGER, PIVOTAL_TOKEN_FORMAT = "TOK", "<s{}>"  # the defaults of diffusers' advanced DreamBooth scripts
STEP_SUFFIX_PATTERN = re.compile(r"-(\d{6}|step\d{8})$")  # kohya appends it to the name of an intermediate file


@dataclass(frozen=True)
class Embedding:
    """The vectors that one text encoder reads in place of `trigger`."""

    path: Path
    key: str
    encoder_name: str  # as `resolve_part` accepts it
    shape: tuple[int, ...]  # (vector count, width), or (width,)
    trigger: str
    is_pivotal: bool = False  # each vector also has a token of its own, which captions may contain

    @property
    def tokens(self) -> list[str]:
        """The tokens that are added to the vocabulary. The trigger itself could already be in it."""
        token_format = PIVOTAL_TOKEN_FORMAT if self.is_pivotal else f"<{hash_values(self.trigger)[:16]}-{{}}>"
        return [token_format.format(index) for index in range(self.shape[0] if len(self.shape) > 1 else 1)]


def is_embedding_file(header: Header) -> bool:
    """Return whether the file has only embeddings, as opposed to a network's weights or an adapter's."""
    return bool(header.shapes) and all(
        len(shape) in (1, 2) and not key.endswith((".weight", ".bias", ".scale", ".alpha")) and not is_adapter_key(key)
        for key, shape in header.shapes.items()
    )


def read_embeddings(path: Path) -> list[Embedding]:
    """Return the embeddings of an embedding file, or those that are bundled in an adapter file."""
    header, embeddings = read_header(path), []
    has_only_embeddings = is_embedding_file(header)
    for key, shape in header.shapes.items():
        bundled = BUNDLED_KEY_PATTERN.fullmatch(key)
        name = bundled["name"] if bundled else key
        if not (bundled or has_only_embeddings):
            continue
        if name.endswith("_out") and name.removesuffix("_out") in ENCODERS_BY_TENSOR_NAME:
            raise InputError(
                f"{path}: {key} is one of OneTrainer's output embeddings, which replace the text encoder's output and "
                "are not supported; serve the model and audit it as an endpoint"
            )
        if encoder_name := ENCODERS_BY_TENSOR_NAME.get(name):
            is_pivotal = not bundled and path.name.endswith(PIVOTAL_SUFFIX)
            trigger = bundled["trigger"] if bundled else PIVOTAL_TRIGGER if is_pivotal else _read_trigger(path, header)
            embeddings.append(Embedding(path, key, encoder_name, shape, trigger, is_pivotal))
        elif not bundled:  # In diffusers' files, the key is the trigger and the file name denotes the encoder.
            encoder_name = "text_encoder_2" if path.name.startswith("learned_embeds_2") else "text_encoder"
            embeddings.append(Embedding(path, key, encoder_name, shape, key))
    return embeddings


def _read_trigger(path: Path, header: Header) -> str:
    """ai-toolkit records the trigger. For other files it is the file name, as in the web user interfaces."""
    recorded_name = header.metadata.get("name", "").strip('"') if "string_to_param" in header.metadata else None
    return recorded_name or STEP_SUFFIX_PATTERN.sub("", path.stem)


def count_unused_triggers(adapter_paths: Collection[Path], captions: Iterable[str]) -> int:
    """Return how many triggers of the embeddings in `adapter_paths` are in none of the members' `captions`.

    Raises:
        InputError: The captions contain a token of pivotal tuning, but there is no embedding.
    """
    text = "\n".join(set(captions))
    embeddings = [embedding for path in adapter_paths for embedding in read_embeddings(path)]
    pivotal_token = PIVOTAL_TOKEN_FORMAT.format(0)
    if adapter_paths and pivotal_token in text and not embeddings:
        raise InputError(
            f"{next(iter(adapter_paths))}: the captions contain {pivotal_token}, but there is no *{PIVOTAL_SUFFIX} "
            "with its textual inversion embedding next to this file; pass that file as a second --target"
        )
    return len({item.trigger for item in embeddings if item.trigger not in text and item.tokens[0] not in text})
