"""The image formats: those that are decoded, and those that are refused with the way to convert them."""

from functools import cache
from pathlib import Path
from typing import IO, NamedTuple

from PIL import Image, UnidentifiedImageError


class UnsupportedFormat(NamedTuple):
    name: str
    suffixes: tuple[str, ...]
    conversion: str


UNSUPPORTED_FORMATS = (
    UnsupportedFormat("JPEG XL", (".jxl",), "`djxl IN.jxl OUT.png`"),
    UnsupportedFormat("DICOM", (".dcm", ".dicom"), "DCMTK's `dcm2pnm +on +Wm IN.dcm OUT.png`"),
    UnsupportedFormat(
        "camera raw",
        (".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf", ".rw2", ".pef", ".srw"),
        "`darktable-cli IN OUT.png`",
    ),
)


def find_unsupported_format(path: Path) -> UnsupportedFormat | None:
    """The suffix decides, because Pillow opens many raw files as TIFF and returns their embedded thumbnail."""
    return next((other for other in UNSUPPORTED_FORMATS if path.suffix.lower() in other.suffixes), None)


def open_image_file(content: Path | IO[bytes]) -> Image.Image:
    """Open `content` with Pillow. The HEIF plugin is imported only for a file that Pillow does not recognize."""
    try:
        return Image.open(content)
    except UnidentifiedImageError:
        _register_heif_plugin()
        return Image.open(content)


@cache
def _register_heif_plugin() -> None:
    from pillow_heif import register_heif_opener

    register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
