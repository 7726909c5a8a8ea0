"""Parsing and formatting of resolutions: 512, 768x512 (width first), or a comma-separated list of sizes."""

import re
from collections.abc import Iterable
from typing import NamedTuple

MIN_SIDE, MAX_SIDE = 4, 4096
SIZE_PATTERN = re.compile(r"\s*(\d{1,9})\s*(?:[x×]\s*(\d{1,9})\s*)?", re.IGNORECASE)

Resolution = int | str


class Size(NamedTuple):
    width: int
    height: int


def parse_sizes(resolution: Resolution) -> tuple[Size, ...]:
    """Return the distinct sizes in `resolution`, sorted. Raise ValueError if it is malformed or out of range."""
    matches = [SIZE_PATTERN.fullmatch(part) for part in str(resolution).split(",")]
    sizes = [Size(int(match[1]), int(match[2] or match[1])) for match in matches if match]
    if len(sizes) < len(matches):
        raise ValueError("write it as 512, or as width and height like 768x512")
    if len(sizes) > 1 and not all(match and match[2] for match in matches):
        raise ValueError("write width and height as 768x512; commas separate several such sizes")
    if not all(MIN_SIDE <= side <= MAX_SIDE for size in sizes for side in size):
        raise ValueError(f"each side must be from {MIN_SIDE} to {MAX_SIDE:,} pixels")
    return tuple(sorted(set(sizes)))


def format_resolution(sizes: Iterable[tuple[int, int]]) -> Resolution:
    """Return the canonical form of `sizes`. For a single square size, that is its side length as an integer."""
    distinct_sizes = sorted(set(sizes))
    first_width, first_height = distinct_sizes[0]
    if len(distinct_sizes) == 1 and first_width == first_height:
        return first_width
    return ",".join(f"{width}x{height}" for width, height in distinct_sizes)
