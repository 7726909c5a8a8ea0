"""Records that describe a dataset: the location and metadata of each image, and the files that were skipped."""

import io
import tempfile
import threading
import unicodedata
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from noiseprobe.data.image_formats import UNSUPPORTED_FORMATS
from noiseprobe.data.readers.tables import normalize_column_name

IMAGE_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".jp2", ".png", ".webp", ".avif", ".gif"),
    *(".bmp", ".tif", ".tiff", ".ppm", ".pgm", ".pnm", ".tga", ".heic", ".heif", ".hif"),
    # These are listed so that they cause an error instead of being skipped.
    *(suffix for unsupported in UNSUPPORTED_FORMATS for suffix in unsupported.suffixes),
}
CAPTION_SUFFIXES = (".txt", ".caption")
UNKNOWN_FILE_REASON = "neither an image nor a caption"

Subset = Mapping[str, Any]  # kohya's settings for one image directory, named as in dataset.toml


class Spool:
    """A thread-safe, append-only, unnamed temporary file that keeps image data out of memory."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - closed when the spool is garbage-collected
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def add(self, data: bytes) -> "SpooledBytes":
        with self._lock:
            return SpooledBytes(self, self._file.seek(0, io.SEEK_END), self._file.write(data))

    def read(self, offset: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(offset)
            return self._file.read(size)


class SpooledBytes(NamedTuple):
    """A byte range in a `Spool`."""

    spool: Spool
    offset: int
    size: int

    def read(self) -> bytes:
        return self.spool.read(self.offset, self.size)


class ShardSample(NamedTuple):
    """One image of a Parquet or tar shard, with its name in the shard and its metadata."""

    name: str
    spooled_bytes: SpooledBytes
    fields: dict[str, Any]


@dataclass(frozen=True, slots=True)
class ImageEntry:
    """One image of a dataset, not yet decoded.

    Attributes:
        path: The image file. For an image in a shard, the shard's path joined with the image's name.
        name: The image's path relative to its dataset.
        spooled_bytes: The encoded image, if it was extracted from a shard.
        sidecars: The caption files next to the image.
        source: The location of the metadata row that lists the image, for error messages.
        fields: The cells of that row, other than the file name.
        directory_caption: The caption in the name of the image's kohya directory.
        subset: The image's settings in a dataset.toml. It has a `metadata_file` if `fields` are from a caption JSON.
        companions: The image's masks and conditioning images, by their path relative to the dataset.
        caption: The caption that `attach_captions` selected.
        unit: The value of the `group_by` column.
    """

    path: Path
    name: str
    spooled_bytes: SpooledBytes | None = None
    sidecars: tuple[Path, ...] = ()
    source: str | None = None
    fields: dict[str, Any] = field(default_factory=dict)
    directory_caption: str | None = None
    subset: Subset = field(default_factory=dict)
    companions: Mapping[str, Path] = field(default_factory=dict)
    caption: str = ""
    unit: str | None = None

    @property
    def content(self) -> Path | io.BytesIO:
        return io.BytesIO(self.spooled_bytes.read()) if self.spooled_bytes else self.path

    def get_field(self, column: str) -> Any:
        """Return the cell whose normalized column name equals that of `column`, or None."""
        key = normalize_column_name(column)
        return next((cell for title, cell in self.fields.items() if normalize_column_name(title) == key), None)


class SkippedEntry(NamedTuple):
    file: str
    reason: str


@dataclass(frozen=True)
class Dataset:
    root: Path
    layout: str
    entries: list[ImageEntry]
    skipped: list[SkippedEntry]
    caption_source: str | None = None
    subsets: tuple[Subset, ...] = ()  # of its dataset.toml


def normalize_file_name(name: object) -> str:
    """Return `name` in NFC form. macOS lists file names with decomposed accents; metadata files use composed ones."""
    return unicodedata.normalize("NFC", str(name))


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"
