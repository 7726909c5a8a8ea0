"""Controls that compare the audited sets with the records of `finetune`, kohya and `split`."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pydantic import ValidationError

from noiseprobe.config.types import Group
from noiseprobe.data.duplicates.signatures import Signature
from noiseprobe.data.entries import Dataset
from noiseprobe.data.split_record import hash_thumbnail, read_split_record
from noiseprobe.errors import InputError
from noiseprobe.models.formats.metadata import TrainingMetadata
from noiseprobe.models.formats.model_files import TRAINING_RECORD_FILE
from noiseprobe.models.model_ref import ModelRef
from noiseprobe.schemas.result import Control
from noiseprobe.stats.scores_table import get_labels
from noiseprobe.store import Store
from noiseprobe.store.layout import SPLIT_RECORD_FILE
from noiseprobe.training.training_set import find_training_set, has_salted_fingerprint, matches_fingerprint

TRAINING_CONTROL, SPLIT_CONTROL = "training-record", "split-record"
MISMATCH_ADVICE = "Set --members to the training images with their training captions, and --holdout to held-out images."


class RecordCheck(NamedTuple):
    """The result of comparing the audited sets with the target's training record."""

    controls: list[Control]  # empty if no record confirms or contradicts the sets
    is_verified: bool = False  # The target was trained on every member's pixels and caption, and on no holdout image.


def check_training_record(target: ModelRef, manifest: pa.Table, store: Store | None) -> RecordCheck:
    """Check `manifest`, which needs the columns `group` and `digest`, against the target's own record."""
    labels, digests = get_labels(manifest), np.asarray(manifest["digest"])
    member_digests, holdout_digests = digests[labels.member].tolist(), digests[labels.holdout].tolist()
    if not member_digests:
        return RecordCheck([])
    if target.training_record:
        try:
            contradiction, is_verified = _compare_digests(target, member_digests, holdout_digests, store)
        except (ValidationError, KeyError, TypeError):
            raise InputError(
                f"{target.name}: its {TRAINING_RECORD_FILE} is not a valid noiseprobe training record"
            ) from None
        if is_verified:
            detail = (
                f"The target's {TRAINING_RECORD_FILE} confirms the pixels and captions of the {len(member_digests):,} "
                "members. Not checked: further training by another tool, and training images that are not among "
                "the members."
            )
            return RecordCheck(
                [Control(name=TRAINING_CONTROL, kind="sanity", held=True, detail=detail)], is_verified=True
            )
    else:
        contradiction = _compare_counts(target.metadata.image_counts, len(member_digests), len(holdout_digests))
        if not contradiction and "caption" in manifest.column_names:
            captions = manifest["caption"].filter(labels.member | labels.holdout).to_pylist()
            contradiction = _compare_captions(target.metadata, captions)
    if not contradiction:
        return RecordCheck([])
    return RecordCheck(
        [Control(name=TRAINING_CONTROL, kind="sanity", held=False, detail=f"{contradiction} {MISMATCH_ADVICE}")]
    )


def check_split_records(
    datasets: Mapping[Group, Dataset], manifest: pa.Table, signatures: Sequence[Signature]
) -> list[Control]:
    """Check that each image is in the set that `split` assigned it to. `signatures` are in manifest order."""
    # Sibling directories share one record, which is in their parent directory.
    directories_by_parent = {
        dataset.root.resolve().parent: dataset.root for group, dataset in datasets.items() if group != "candidate"
    }
    records = filter(None, map(read_split_record, directories_by_parent.values()))
    assigned_groups = {digest: group for record in records for digest, group in record.groups.items()}
    groups = manifest["group"].to_pylist()
    if not assigned_groups or "member" not in groups:
        return []
    moved_count = sum(
        group != "candidate" and assigned_groups.get(hash_thumbnail(signature.thumbnail), group) != group
        for group, signature in zip(groups, signatures, strict=True)
    )
    detail = (
        f"`noiseprobe split` assigned {moved_count:,} of the images to the opposite set. Check that --members and "
        f"--holdout are not swapped. If the model was trained on the sets as specified, delete "
        f"{SPLIT_RECORD_FILE} in their "
        "parent directory."
        if moved_count
        else "No image is in the opposite set to the one that `noiseprobe split` assigned."
    )
    return [Control(name=SPLIT_CONTROL, kind="sanity", held=not moved_count, detail=detail)]


def _compare_digests(
    target: ModelRef, member_digests: list[str], holdout_digests: list[str], store: Store | None
) -> tuple[str | None, bool]:
    """Return the contradiction, if any, and whether the members are verified."""
    record = target.training_record
    if matches_fingerprint(record, member_digests):
        return None, True
    if holdout_digests and matches_fingerprint(record, holdout_digests):
        return "The target's record shows that it was trained on the holdout, not on the members.", False
    if matches_fingerprint(record, member_digests + holdout_digests):
        return "The target's record shows that it was trained on the holdout too.", False
    if store and (training_digests := find_training_set(store, record["fingerprint"])) is not None:
        untrained_member_count = sum(digest not in training_digests for digest in member_digests)
        trained_holdout_count = sum(digest in training_digests for digest in holdout_digests)
        if not untrained_member_count and not trained_holdout_count:
            return None, True
        return (
            f"According to the store's record of this fine-tune, {untrained_member_count:,} of the "
            f"{len(member_digests):,} members were not trained on with these pixels and captions, and "
            f"{trained_holdout_count:,} holdout images were."
        ), False
    # One hash of the whole set can neither confirm nor contradict a subset, and a salted one not even the whole set.
    if "image_count" in record and len(set(member_digests)) >= record["image_count"] + has_salted_fingerprint(record):
        return (
            f"The {len(member_digests):,} members are not the {record['image_count']:,} images and captions that the "
            "target's record identifies."
        ), False
    return None, False


def _compare_counts(image_counts: tuple[int, ...], member_count: int, holdout_count: int) -> str | None:
    """Return the contradiction, if any, between the set sizes and the image counts in a kohya header."""
    if not image_counts or member_count in image_counts:
        return None
    if member_count > max(image_counts):
        return f"The target's header counts {max(image_counts):,} training images, but --members has {member_count:,}."
    if member_count + holdout_count in image_counts:
        return (
            f"The target's header counts {member_count + holdout_count:,} training images: the members and the "
            "holdout together."
        )
    return None


def _compare_captions(metadata: TrainingMetadata, captions: Sequence[str]) -> str | None:
    """Return the contradiction, if any, between `captions` and the caption text that `sanitize` removed."""
    if "trigger_word" in metadata.removed_settings:
        words = re.findall(r"\w+", min(captions, key=len))
        if not any(all(word in caption for caption in captions) for word in words):
            return "The captions lack the trigger word that `noiseprobe sanitize` removed from the header."
    word_count = min(metadata.prefix_word_counts, default=0)
    prefixes = {tuple(re.findall(r"\w+", caption)[:word_count]) for caption in captions}
    if word_count and len(prefixes) > len(metadata.prefix_word_counts):
        return "The captions lack the caption_prefix that `noiseprobe sanitize` removed from the target's header."
    return None
