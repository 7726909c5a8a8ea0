"""Sanity controls on the datasets, which run no model."""

import numpy as np
import pyarrow as pa

from noiseprobe.config.sizes import format_resolution
from noiseprobe.data.preprocessing import ImagePreprocessor
from noiseprobe.models.model_ref import ModelRef
from noiseprobe.schemas.result import Control
from noiseprobe.stats.scores_table import get_labels

SET_TITLES = {"member": "members", "holdout": "holdout images", "candidate": "candidates"}  # by manifest group


def check_set_overlap(manifest: pa.Table, *, grouped: bool) -> list[Control]:
    """Check that no holdout image duplicates a member or, if `grouped`, shares a `--group-by` value with one."""
    labels = get_labels(manifest)
    if not labels.member.any() or not labels.holdout.any():
        return []
    controls = [
        _check_column_overlap(
            manifest, "duplicate_set", "no-duplicates", "a duplicate or near-duplicate among the members"
        )
    ]
    if grouped:
        controls.append(
            _check_column_overlap(
                manifest, "unit_key", "groups-apart", "a --group-by value that also occurs among the members"
            )
        )
    return controls


def _check_column_overlap(manifest: pa.Table, column: str, control_name: str, relation: str) -> Control:
    """Fail if a holdout image has a member's value in `column`: it then scores like a member, and hides leakage."""
    labels, keys = get_labels(manifest), np.asarray(manifest[column])
    member_keys = set(keys[labels.member])
    overlap_count = sum(key in member_keys for key in keys[labels.holdout])
    detail = (
        f"{overlap_count} of the holdout images have {relation}, which hides leakage. Remove them from the holdout "
        "(gallery.html lists them); `noiseprobe split` keeps such images in the same set."
        if overlap_count
        else f"No holdout image has {relation}."
    )
    return Control(name=control_name, kind="sanity", held=not overlap_count, detail=detail)


def check_resolution(target: ModelRef, preprocessor: ImagePreprocessor) -> Control:
    """Check the audit's resolution and trainer against those in the target's training metadata."""
    metadata, resolution = target.metadata, format_resolution(preprocessor.sizes)
    # With a bucket step the resolution is an area, which a header that lists only the buckets cannot contradict.
    is_incomparable = preprocessor.bucket_step and not metadata.bucket_step and "," in str(metadata.resolution)
    passed = False
    if metadata.get_confirmed("resolution") not in (None, resolution) and not is_incomparable:
        detail = (
            f"The target was fine-tuned at {metadata.resolution} px but audited at {resolution}. Omit --resolution."
        )
    elif metadata.get_confirmed("trainer") not in (None, preprocessor.trainer):
        detail = (
            f"The target was fine-tuned with the preprocessing of {metadata.trainer} but audited with that of "
            f"{preprocessor.trainer}. Omit --trainer."
        )
    elif metadata.get_confirmed("resolution") is None:
        passed, detail = True, "The target records no training resolution to compare with the settings."
    else:
        passed, detail = True, f"Audited at {resolution} px, the target's training resolution."
    return Control(name="resolution", kind="sanity", held=passed, detail=detail)
