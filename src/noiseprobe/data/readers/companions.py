"""Detection of the files that trainers keep beside their images: masks, conditioning images, caches and samples."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePosixPath

from noiseprobe.config.trainers import TRAINERS
from noiseprobe.data.entries import ImageEntry, SkippedEntry

COMPANION_PATTERNS = [
    (re.compile(rule.pattern, re.DOTALL), rule.description)
    for profile in TRAINERS.values()
    for rule in profile.companions
]
# The user names these directories, so the name alone does not show that their images were not trained on.
PAIRED_DIRECTORY_PATTERN = re.compile(
    r"_?(masks?|controls?|cond(itioning)?|canny|depth|thumbs|thumbnails)([-_ ]?(images|data|\d))?", re.IGNORECASE
)
TRAINING_DIRECTORY_PATTERN = re.compile(
    r"images?|imgs?|targets?|photos|train|data(set)?|[1-9]\d{0,2}_.+", re.IGNORECASE
)


def describe_companion(name: str) -> str | None:
    """Return the reason to skip the file `name`, if a trainer gives such names to files that it does not train on."""
    descriptions = (description for pattern, description in COMPANION_PATTERNS if pattern.fullmatch(name))
    return next((f"{description}, not a training image" for description in descriptions), None)


def exclude_companions(entries: list[ImageEntry], skipped: list[SkippedEntry]) -> list[ImageEntry]:
    """Return the training images, each with its `companions`. Every trainer's rules apply, whichever one trained.

    An image that has a metadata row is always a training image.
    """
    owners_by_name: dict[str, list[str]] = {}  # of each companion: the names of its images, without their suffix
    for entry in (entry for entry in entries if not entry.source):
        if match := next(filter(None, (pattern.fullmatch(entry.name) for pattern, _ in COMPANION_PATTERNS)), None):
            owners_by_name[entry.name] = [(match["directory"] or "") + match["stem"]] if match.re.groupindex else []
            skipped.append(SkippedEntry(entry.name, str(describe_companion(entry.name))))
    for name, owners in _find_paired_images(entry for entry in entries if entry.name not in owners_by_name).items():
        owners_by_name[name] = owners
        skipped.append(SkippedEntry(name, "in a directory of masks, conditioning images or thumbnails"))
    companions_by_owner = defaultdict(list)
    for entry in entries:
        for owner in owners_by_name.get(entry.name, ()):
            companions_by_owner[owner].append((entry.name, entry.path))
    return [
        replace(entry, companions=dict(companions_by_owner[_get_owner_name(entry)], **entry.companions))
        for entry in entries
        if entry.name not in owners_by_name
    ]


def _get_owner_name(entry: ImageEntry) -> str:
    return entry.name.removesuffix(entry.path.suffix)


def _find_paired_images(entries: Iterable[ImageEntry]) -> dict[str, list[str]]:
    """Return the owners of each image in a directory such as `masks`.

    Such a directory has no captions, and most of its images have the stem of an image in its parent directory or in
    a sibling such as `images`.
    """
    entries_by_directory = defaultdict(list)
    owners_by_stem = defaultdict(list)  # keyed by the parent of a paired directory, and a stem
    for entry in entries:
        path = PurePosixPath(entry.name)
        if PAIRED_DIRECTORY_PATTERN.fullmatch(path.parent.name):
            entries_by_directory[path.parent].append(entry)
            continue
        is_sibling = TRAINING_DIRECTORY_PATTERN.fullmatch(path.parent.name)
        for directory in path.parents[: 2 if is_sibling else 1]:
            owners_by_stem[directory, path.stem].append(_get_owner_name(entry))
    owners_by_name: dict[str, list[str]] = {}
    for directory, images in entries_by_directory.items():
        owners = {image.name: owners_by_stem[directory.parent, image.path.stem] for image in images}
        if sum(map(bool, owners.values())) > len(images) / 2 and not any(
            image.sidecars or image.source for image in images
        ):
            owners_by_name |= owners
    return owners_by_name
