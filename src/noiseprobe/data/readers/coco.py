"""Reader for COCO caption annotations."""

import json
from collections import defaultdict
from pathlib import Path

from noiseprobe.data.readers.listings import ListingRow
from noiseprobe.data.readers.tables import read_text
from noiseprobe.errors import InputError

SNIFF_BYTES = 1_000_000


def is_coco_listing(path: Path) -> bool:
    """Detect a captions file from its first and last bytes, to avoid parsing COCO's much larger other annotations."""
    if path.suffix.lower() != ".json":
        return False
    with path.open("rb") as file:
        head = file.read(SNIFF_BYTES)
        file.seek(max(0, path.stat().st_size - SNIFF_BYTES))
        sample = head + file.read()
    return b'"file_name"' in sample and b'"caption"' in sample and b'"image_id"' in sample


def read_coco(path: Path) -> list[ListingRow]:
    """Return one row for each image, with the list of its captions in the field `text`."""
    try:
        content = json.loads(read_text(path))
        captions = defaultdict(list)
        for annotation in content["annotations"]:
            captions[str(annotation["image_id"])].append(annotation["caption"])
        listing = [
            ListingRow(
                str(image["file_name"]), f"{path}, image {image['id']}", image | {"text": captions[str(image["id"])]}
            )
            for image in content["images"]
        ]
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from None
    except (KeyError, TypeError) as error:
        detail = f": {error} is missing" if isinstance(error, KeyError) else ""
        raise InputError(
            f"{path}: not in COCO format, which has the lists `images` and `annotations`{detail}"
        ) from None
    names_by_id: dict[str, str] = {}
    for row in listing:
        if names_by_id.setdefault(str(row.fields["id"]), row.fields.pop("file_name")) != row.name:
            raise InputError(f"{row.source}: two images have this id, so their captions are ambiguous")
    return listing
