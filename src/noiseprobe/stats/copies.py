"""The number of members that the samples copy, and whether that is evidence of memorization."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from noiseprobe.config.types import EXPOSURES, Exposure, Sampler, is_allowed
from noiseprobe.schemas.result import INTERVAL_ALPHA, Control, CopyCount, ExtractionFindings, Notice
from noiseprobe.stats.copies_table import select_target_rows
from noiseprobe.stats.limits import ALPHA
from noiseprobe.stats.rates import TprEstimate
from noiseprobe.stats.scores_table import get_labels

EXPOSURE_BY_SAMPLER: dict[Sampler, Exposure] = {"prompt": "prompt", "guided": "weights"}


@dataclass(frozen=True)
class ExtractedCopies:
    """Copies that fail a model. `count` of its `member_count` members are copied by `sample_count` samples."""

    sampler: Sampler
    count: int
    member_count: int
    sample_count: int


def count_copies(copies_table: pa.Table, sample_counts: Mapping[str, int]) -> ExtractionFindings:
    """Count the images that the target's samples match. `sample_counts` is by sampler."""
    rows_by_sampler = select_target_rows(copies_table)
    labels = get_labels(rows_by_sampler["prompt"])
    member_size, has_holdout = labels.unscored_groups[0].effective_size, labels.holdout.any()

    def count_matches(*samplers: Sampler) -> CopyCount:
        distances = np.fmin.reduce([np.asarray(rows_by_sampler[sampler]["distance"]) for sampler in samplers])
        is_copied, is_near = (
            distances < np.asarray(rows_by_sampler["prompt"][name]) for name in ("threshold", "near_threshold")
        )
        is_near &= ~is_copied
        return CopyCount(
            extracted=int(is_copied[labels.member].sum()),
            interval=compute_copy_interval(float(is_copied[labels.member].mean()), member_size),
            holdout_matches=int(is_copied[labels.holdout].sum()) if has_holdout else None,
            near_copies=int(is_near[labels.member].sum()),
            holdout_near_copies=int(is_near[labels.holdout].sum()) if has_holdout else None,
            samples=sum(sample_counts[sampler] for sampler in samplers),
        )

    samplers = {sampler: count_matches(sampler) for sampler in rows_by_sampler}
    return ExtractionFindings(**dict(count_matches(*samplers)), samplers=samplers)


def compute_copy_interval(fraction: float, member_size: float) -> tuple[float, float]:
    """Return the Clopper-Pearson interval for a fraction of `member_size` independent members."""
    return TprEstimate(fraction, 0, member_size, 0).compute_bounds(INTERVAL_ALPHA)


def assess_copies(
    findings: ExtractionFindings, exposure: Exposure, member_count: int, holdout_count: int
) -> tuple[list[ExtractedCopies], list[Control]]:
    """Return the copies that an attacker with `exposure` obtains, and a failed control for each doubtful sampler."""
    copies, controls = [], []
    for sampler, count in findings.samplers.items():
        if not count.extracted or not is_allowed(EXPOSURE_BY_SAMPLER[sampler], exposure):
            continue
        if not _is_evidence(count.extracted, count.holdout_matches, member_count, holdout_count):
            detail = (
                f"The sampler '{sampler}' matches {count.extracted:,} members, but also {count.holdout_matches:,} "
                "holdout images. Either the target was trained on the holdout too, or the images are so simple that "
                "it draws them by chance. gallery.html shows the matches."
            )
            controls.append(Control(name=f"{sampler}-copies-specific", kind="sanity", held=False, detail=detail))
        else:
            copies.append(ExtractedCopies(sampler, count.extracted, member_count, count.samples))
    return copies, controls


def list_near_copy_notices(findings: ExtractionFindings, member_count: int, holdout_count: int) -> list[Notice]:
    """Return a notice for each sampler that has only near copies. They prevent a pass, but do not fail the model."""
    return [
        Notice(
            text=f"The sampler '{sampler}' comes so close to {count.near_copies:,} member(s) that its samples may be "
            "copies. Compare them in gallery.html.",
            blocked_exposures=tuple(
                exposure for exposure in EXPOSURES if is_allowed(EXPOSURE_BY_SAMPLER[sampler], exposure)
            ),
        )
        for sampler, count in findings.samplers.items()
        if not count.extracted
        and _is_evidence(count.near_copies, count.holdout_near_copies, member_count, holdout_count)
    ]


def _is_evidence(member_matches: int, holdout_matches: int | None, member_count: int, holdout_count: int) -> bool:
    """If samples match holdout images too, they must match members significantly more often."""
    if not member_matches or not holdout_matches:
        return bool(member_matches)
    rates = TprEstimate(member_matches / member_count, holdout_matches / holdout_count, member_count, holdout_count)
    return rates.compute_fisher_p() < ALPHA
