"""The control on blank input images. Blank members and holdout images score alike, even if the model leaks."""

from collections import Counter
from collections.abc import Sequence

import pyarrow as pa

from noiseprobe.controls.datasets import SET_TITLES
from noiseprobe.data.blanks import BlankCause
from noiseprobe.schemas.result import Control

MAX_BLANK_FRACTION = 0.1
CAUSE_DESCRIPTIONS: dict[BlankCause, str] = {
    "16-bit": "16-bit files whose values span 12 bits or fewer, which leaves at most 17 of the 256 8-bit levels "
    "(rescale them to the full range, as they were for training)",
    "clipped": "16-bit files that the trainer's conversion to 8 bits clips mostly to white (if training used other "
    "values, pass 8-bit files that hold them)",
    "transparent": "transparent images whose RGB is constant once alpha is dropped (composite them on the background "
    "that training used)",
    "black": "nearly black, with no value over 15 of 255 (rescale them if they hold 12-bit data in 16-bit channels)",
    "uniform": "nearly uniform in color (check how they were exported)",
}


def describe_blank_set(causes: Sequence[BlankCause | None], set_title: str) -> str | None:
    """Describe the causes if more than `MAX_BLANK_FRACTION` of a set's images are blank, or else return None."""
    cause_counts = Counter(cause for cause in causes if cause)
    if cause_counts.total() <= MAX_BLANK_FRACTION * len(causes):
        return None
    breakdown = "; ".join(
        f"{cause_counts[cause]:,} are {description}"
        for cause, description in CAUSE_DESCRIPTIONS.items()
        if cause_counts[cause]
    )
    return f"{cause_counts.total():,} of {len(causes):,} {set_title} are blank or nearly blank as decoded: {breakdown}."


def check_blank_inputs(manifest: pa.Table) -> Control:
    """Check each set separately. If there are members, skip the candidates, which do not affect the verdict."""
    causes_by_group: dict[str, list[BlankCause | None]] = {group: [] for group in SET_TITLES}
    for group, cause in zip(manifest["group"].to_pylist(), manifest["blank_cause"].to_pylist(), strict=True):
        causes_by_group[group].append(cause)
    if causes_by_group["member"]:
        del causes_by_group["candidate"]
    failures = [
        description
        for group, causes in causes_by_group.items()
        if (description := describe_blank_set(causes, SET_TITLES[group]))
    ]
    if failures:
        detail = " ".join([*failures, "An attack cannot detect leakage in blank images."])
    elif blank_count := sum(cause is not None for causes in causes_by_group.values() for cause in causes):
        detail = f"{blank_count:,} input image(s) are blank, which is at most {MAX_BLANK_FRACTION:.0%} of each set."
    else:
        detail = "No input image is blank."
    return Control(name="inputs-not-blank", kind="sanity", held=not failures, detail=detail)
