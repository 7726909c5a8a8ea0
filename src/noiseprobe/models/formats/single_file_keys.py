"""Assignment of a single file's tensors to pipeline parts by key prefix, without importing torch."""

from collections.abc import Iterable
from pathlib import Path

from noiseprobe.errors import InputError
from noiseprobe.models.families.registry import DENOISER_PARTS_BY_CLASS, FAMILIES, T5, Family
from noiseprobe.models.formats.model_files import read_header

DENOISER_PREFIX = "model.diffusion_model."
T5_PREFIX = "text_encoders.t5xxl.transformer."
OPEN_CLIP_PREFIXES = ("cond_stage_model.model.", "conditioner.embedders.1.model.")
PARTS_BY_PREFIX = {
    "first_stage_model.": "vae",
    "vae.": "vae",
    "cond_stage_model.transformer.": "text_encoder",
    OPEN_CLIP_PREFIXES[0]: "text_encoder",
    "conditioner.embedders.0.transformer.": "text_encoder",
    OPEN_CLIP_PREFIXES[1]: "text_encoder_2",
    "text_encoders.clip_l.transformer.": "text_encoder",
    "text_encoders.clip_g.transformer.": "text_encoder_2",
}
IGNORED_PREFIXES = ("model_ema.", "denoiser.sigmas")  # the EMA weights memorize less than the trained weights


def find_part_prefixes(path: Path, family: Family) -> dict[str, str]:
    """Return the key prefix of each part in the file. A file without a known prefix contains only a denoiser."""
    keys = read_header(path).shapes
    t5_part = next(iter(_list_t5_parts(family)), "T5 encoder")
    parts_by_prefix = {DENOISER_PREFIX: family.denoiser, T5_PREFIX: t5_part} | PARTS_BY_PREFIX
    prefixes = {part: prefix for prefix, part in parts_by_prefix.items() if _has_prefix(keys, prefix)}
    if not prefixes:
        return {family.denoiser: ""}
    if unexpected_parts := [part for part in prefixes if part not in family.networks]:
        raise InputError(
            f"{path}: contains a {unexpected_parts[0]}, which its base's family ({family.pipelines[0]}) does not have"
        )
    known_prefixes = (*prefixes.values(), *IGNORED_PREFIXES)
    if unused_keys := [key for key in keys if not key.startswith(known_prefixes) and not is_auxiliary_key(key)]:
        raise InputError(
            f"{path}: {len(unused_keys)} of its tensors belong to no part of the model, such as {unused_keys[0]}"
        )
    return prefixes


def is_auxiliary_key(key: str) -> bool:
    """Return whether `key` is a schedule or marker tensor, whose names have no dot, or is unused by CLIP or Sana."""
    return "." not in key or key.endswith((".position_ids", ".logit_scale", ".scaled_fp8", ".y_embedding"))


def select_missing_parts(path: Path, parts: Iterable[str]) -> tuple[str, ...]:
    """Return those of `parts` that the file lacks, as far as its keys show before its family is known."""
    keys = read_header(path).shapes
    present_parts = set(DENOISER_PARTS_BY_CLASS.values())
    present_parts |= {part for prefix, part in PARTS_BY_PREFIX.items() if _has_prefix(keys, prefix)}
    if _has_prefix(keys, T5_PREFIX):
        present_parts |= {part for family in FAMILIES.values() for part in _list_t5_parts(family)}
    return tuple(part for part in parts if part not in present_parts)


def _has_prefix(keys: Iterable[str], prefix: str) -> bool:
    return any(key.startswith(prefix) for key in keys)


def _list_t5_parts(family: Family) -> list[str]:
    return [part for part, class_name in family.networks.items() if class_name == T5]
