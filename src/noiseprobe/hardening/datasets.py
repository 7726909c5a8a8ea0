"""The split of a dataset into the images that choose a candidate and those that give its verdict."""

import tempfile
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from noiseprobe.config.defaults import FINAL_FRACTION
from noiseprobe.config.spec import HardenSpec
from noiseprobe.data.array_types import IntArray
from noiseprobe.data.duplicates.near_duplicates import merge_labels
from noiseprobe.data.duplicates.signatures import Signature, label_duplicates
from noiseprobe.data.entries import ImageEntry
from noiseprobe.data.readers.kohya_config import PATH_SETTINGS
from noiseprobe.data.split_record import hash_thumbnail
from noiseprobe.data.splitting import copy_entries, draw_holdout
from noiseprobe.errors import InputError
from noiseprobe.report.hardening_directory import SPLIT_FILE
from noiseprobe.schemas.hardening import SplitCounts
from noiseprobe.schemas.record import Record
from noiseprobe.stats.rates import get_min_holdout_size
from noiseprobe.stats.sample import Labels
from noiseprobe.stats.sample_size import TYPICAL_PASS_SIZE, estimate_pass_size, get_sample_size_warning
from noiseprobe.utils.files import create_private_directory, write_private_file
from noiseprobe.utils.hashing import derive_seed, hash_bytes, hash_values
from noiseprobe.utils.progress import log_message
from noiseprobe.workflows.split import read_units

# The names of the sets' directories. MEMBERS is the union of the other two sets of members.
MEMBERS, FINAL_HOLDOUT, FINAL_MEMBERS = "members", "holdout", "final-members"
SEARCH_MEMBERS, SEARCH_HOLDOUT = "search-members", "search-holdout"
# Each set's fraction of the images, and its maximum size as a multiple of the size that a pass needs.
MAX_FINAL_FACTOR = 6
SEARCH_FRACTION, MAX_SEARCH_FACTOR = 0.1, 2
MIN_SEARCH_UNITS = 3
COMPARED_SETS = (
    (FINAL_MEMBERS, FINAL_HOLDOUT),
    (SEARCH_MEMBERS, SEARCH_HOLDOUT),
    (MEMBERS, SEARCH_HOLDOUT),
    (MEMBERS, FINAL_HOLDOUT),
)

Masks = dict[str, NDArray[np.bool_]]  # by the name of a set's directory


class SplitRecord(Record):
    format_version: Literal[1] = 1
    source_digest: str  # of the dataset's contents, its units and the seed
    counts: SplitCounts


def get_or_create_split(spec: HardenSpec, dataset_path: Path, directory: Path) -> SplitCounts:
    """Copy the sets into `directory`, unless an earlier call with the same images did.

    Raises:
        InputError: If there are too few images for a pass, or if `directory` has other contents.
    """
    if directory.resolve().is_relative_to(dataset_path.resolve()):
        raise InputError(f"--out ({spec.out}) must be outside the input directory ({spec.data})")
    dataset, signatures, units = read_units(dataset_path, spec.plain_folders, spec.group_by)
    source_digest = hash_values([_hash_entry(entry) for entry in dataset.entries], units.tolist(), spec.seed)
    if directory.exists():
        return _read_counts(directory, source_digest)

    masks = _draw_separate_sets(spec, signatures, units)
    counts = SplitCounts(
        search_members=masks[SEARCH_MEMBERS].sum(),
        search_holdout=masks[SEARCH_HOLDOUT].sum(),
        final_members=masks[FINAL_MEMBERS].sum(),
        final_holdout=masks[FINAL_HOLDOUT].sum(),
    )
    with tempfile.TemporaryDirectory(dir=create_private_directory(directory.parent), prefix=".split.") as parent:
        staging_directory = create_private_directory(Path(parent, directory.name))
        for name, mask in masks.items():
            copy_entries(dataset, [dataset.entries[row] for row in np.flatnonzero(mask)], staging_directory / name)
        record = SplitRecord(source_digest=source_digest, counts=counts)
        write_private_file(staging_directory / SPLIT_FILE, record.model_dump_json(indent=2).encode())
        staging_directory.rename(directory)
    return counts


def _hash_entry(entry: ImageEntry) -> str:
    contents = [entry.spooled_bytes.read() if entry.spooled_bytes else entry.path.read_bytes()]
    contents += [sidecar.read_bytes() for sidecar in entry.sidecars]
    # The paths of a subset are absolute, and differ between downloads of one dataset.
    settings = {name: value for name, value in entry.subset.items() if name not in PATH_SETTINGS}
    return hash_values(entry.name, repr(entry.fields | settings), [hash_bytes(content) for content in contents])


def _draw_separate_sets(spec: HardenSpec, signatures: list[Signature], units: IntArray) -> Masks:
    """Draw the sets until no audit or early stopping would find a duplicate across them.

    The search for crops compares each image with a shortlist, so it can find a pair in a subset that it missed in the
    whole dataset.
    """
    digests = [hash_thumbnail(signature.thumbnail) for signature in signatures]
    while True:
        masks, is_separate = _draw_sets(spec, digests, units), True
        for member_name, holdout_name in COMPARED_SETS:
            rows = np.flatnonzero(masks[member_name] | masks[holdout_name])
            labels, is_member = label_duplicates([signatures[row] for row in rows]), masks[member_name][rows]
            if np.isin(labels[is_member], labels[~is_member]).any():
                _, first_indices, indices = np.unique(labels, return_index=True, return_inverse=True)
                units, is_separate = merge_labels(units, rows, rows[first_indices[indices]]), False
        if is_separate:
            break
    if warning := get_sample_size_warning(Labels(masks[FINAL_MEMBERS], masks[FINAL_HOLDOUT], units), spec.policy):
        log_message(f"The final audit is small. {warning}")
    return masks


def _draw_sets(spec: HardenSpec, digests: list[str], units: IntArray) -> Masks:
    """Draw the sets without dividing a unit."""
    pass_size, image_count = estimate_pass_size(spec.policy) or TYPICAL_PASS_SIZE, len(digests)
    search_size = min(SEARCH_FRACTION * image_count, MAX_SEARCH_FACTOR * max(pass_size, TYPICAL_PASS_SIZE))
    final_size = min(FINAL_FRACTION * image_count, MAX_FINAL_FACTOR * max(pass_size, TYPICAL_PASS_SIZE))
    masks, is_unassigned = {}, np.ones(image_count, bool)
    for name, size in {FINAL_HOLDOUT: final_size, SEARCH_HOLDOUT: search_size, SEARCH_MEMBERS: search_size}.items():
        rows, masks[name] = np.flatnonzero(is_unassigned), np.zeros(image_count, bool)
        if len(np.unique(units[rows])) > 1:
            seed = derive_seed(spec.seed, name)
            masks[name][rows] = draw_holdout([digests[row] for row in rows], units[rows], size / len(rows), seed)
        is_unassigned &= ~masks[name]
    masks |= {FINAL_MEMBERS: is_unassigned, MEMBERS: is_unassigned | masks[SEARCH_MEMBERS]}

    required_size = get_min_holdout_size(spec.policy.fpr)
    smallest_unit_count = min(len(np.unique(units[mask])) for mask in masks.values())
    if masks[FINAL_HOLDOUT].sum() < required_size or smallest_unit_count < MIN_SEARCH_UNITS:
        raise InputError(
            f"{spec.data}: no model can pass with {image_count:,} images in {len(np.unique(units)):,} independent "
            f"units; harden needs about {pass_size / FINAL_FRACTION:,.0f} independent images. For fewer, run "
            "`noiseprobe audit` on each model, and `noiseprobe pool` on many"
        )
    return masks


def _read_counts(directory: Path, source_digest: str) -> SplitCounts:
    try:
        record = SplitRecord.model_validate_json((directory / SPLIT_FILE).read_bytes())
    except (OSError, ValidationError):
        record = None
    if not record or record.source_digest != source_digest:
        raise InputError(f"{directory}: is not the split of these images with this seed; choose another --out")
    return record.counts
