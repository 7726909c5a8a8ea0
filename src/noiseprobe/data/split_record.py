"""The record of which images `split` assigned to the members and to the holdout.

It is written next to the two directories, because some trainers open every file in their data directory as an image.
"""

from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from noiseprobe.config.types import Group
from noiseprobe.data.pixels import hash_image
from noiseprobe.data.preprocessing import Pixels
from noiseprobe.errors import InputError
from noiseprobe.schemas.record import Record
from noiseprobe.store.layout import SPLIT_RECORD_FILE
from noiseprobe.utils.files import write_private_file


class SplitRecord(Record):
    format_version: Literal[1] = 1
    groups: dict[str, Group]  # by image digest


def hash_thumbnail(thumbnail: Pixels) -> str:
    """Identify an image independently of its file name, its caption and the audit's resolution."""
    return hash_image(thumbnail, "")


def write_split_record(output_directory: Path, groups: dict[str, Group]) -> None:
    record = SplitRecord(groups=dict(sorted(groups.items())))
    write_private_file(output_directory / SPLIT_RECORD_FILE, record.model_dump_json().encode())


def read_split_record(dataset_directory: Path) -> SplitRecord | None:
    if not (path := dataset_directory.resolve().parent / SPLIT_RECORD_FILE).is_file():
        return None
    try:
        return SplitRecord.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise InputError(f"{path}: not a split record of format version 1: {error.errors()[0]['msg']}") from None
