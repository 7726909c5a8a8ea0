"""Sharding of the auxiliary images, which the shadow-model attacks are fitted on."""

from collections.abc import Sequence

import numpy as np

from noiseprobe.config.spec import InspectionSpec
from noiseprobe.controls.blank_inputs import describe_blank_set
from noiseprobe.data.duplicates.signatures import Signature, compute_signature, label_duplicates
from noiseprobe.data.entries import Dataset
from noiseprobe.data.manifest import CaptionFunction, shard_datasets
from noiseprobe.data.pixels import read_images
from noiseprobe.data.preprocessing import ImagePreprocessor
from noiseprobe.errors import InputError
from noiseprobe.steps.records import AuxiliaryShards
from noiseprobe.store import Store
from noiseprobe.utils.hashing import hash_bytes, hash_values
from noiseprobe.utils.progress import log_message

MIN_DISTINCT_IMAGES = 8


def shard_auxiliary_dataset(
    spec: InspectionSpec,
    dataset: Dataset,
    audited_signatures: Sequence[Signature],
    preprocessor: ImagePreprocessor,
    store: Store,
    captioner: CaptionFunction | None,
) -> AuxiliaryShards:
    """Split `dataset` at random into the shadow model's members and holdout, and store their shards.

    Duplicates and crops of the images with `audited_signatures` are excluded, so that no attack is fitted on them.
    """
    entries = dataset.entries
    signatures = list(
        read_images(
            entries,
            lambda _, image: compute_signature(image, preprocessor),
            apply_exif_rotation=preprocessor.applies_exif_rotation,
        )
    )
    if error := describe_blank_set([signature.blank_cause for signature in signatures], "auxiliary images"):
        raise InputError(f"{spec.aux}: {error}")
    duplicate_labels, audited_labels = np.split(label_duplicates([*signatures, *audited_signatures]), [len(entries)])
    is_excluded = np.isin(duplicate_labels, audited_labels)
    if is_excluded.any():
        log_message(f"skipped {is_excluded.sum():,} auxiliary images that are duplicates of audited images")
    sort_keys: dict[int, str] = {}  # by duplicate label, so that duplicates stay in one half
    for row in np.flatnonzero(~is_excluded):
        sort_key = hash_values(spec.seed, hash_bytes(signatures[row].thumbnail.tobytes()))
        sort_keys[duplicate_labels[row]] = min(sort_key, sort_keys.get(duplicate_labels[row], sort_key))
    if len(sort_keys) < MIN_DISTINCT_IMAGES:
        raise InputError(
            f"{spec.aux}: needs {MIN_DISTINCT_IMAGES} distinct images that are not audited, and has {len(sort_keys)}"
        )
    is_member = np.isin(duplicate_labels, sorted(sort_keys, key=sort_keys.__getitem__)[: len(sort_keys) // 2])
    members, holdout = (
        shard_datasets(
            {"holdout": [entries[row] for row in rows]}, preprocessor, spec.shard_images, 1, store, captioner
        )
        for rows in (np.flatnonzero(is_member), np.flatnonzero(~is_member & ~is_excluded))
    )
    return AuxiliaryShards(
        members=members.shards,
        holdout=holdout.shards,
        shard_sizes={shard: half.shard_sizes[shard] for half in (members, holdout) for shard in half.shards},
    )
