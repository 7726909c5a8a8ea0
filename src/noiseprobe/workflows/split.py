"""A random split of a dataset into members and a holdout, before training."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from noiseprobe.config.settings import Policy
from noiseprobe.config.spec import SplitSpec
from noiseprobe.data.array_types import IntArray
from noiseprobe.data.duplicates.near_duplicates import join_units
from noiseprobe.data.duplicates.signatures import Signature, compute_signature, label_duplicates
from noiseprobe.data.entries import Dataset
from noiseprobe.data.pixels import read_images
from noiseprobe.data.readers.datasets import attach_units, read_dataset
from noiseprobe.data.split_record import hash_thumbnail, write_split_record
from noiseprobe.data.splitting import copy_entries, draw_holdout
from noiseprobe.errors import ErrorCollector, InputError
from noiseprobe.stats.sample import Labels
from noiseprobe.stats.sample_size import get_sample_size_warning
from noiseprobe.store.downloads import DownloadCache
from noiseprobe.utils.files import create_private_directory
from noiseprobe.utils.progress import log_message


@dataclass(frozen=True)
class SplitResult:
    members: Path
    holdout: Path
    member_count: int
    holdout_count: int


def split(spec: SplitSpec) -> SplitResult:
    """Copy the images of `spec.data` into `spec.out`. Each group, and each set of duplicates, stays on one side."""
    with DownloadCache() as downloads:
        return _split_local_dataset(spec, downloads.fetch_dataset(spec.data))


def read_units(
    dataset_path: Path, plain_folders: bool, group_by: str | None
) -> tuple[Dataset, list[Signature], IntArray]:
    """Return the dataset, each image's signature, and labels that a group and near-duplicates share."""
    errors = ErrorCollector()
    dataset = read_dataset(dataset_path, errors, plain_folders=plain_folders)
    dataset = attach_units(dataset, group_by, errors) if group_by else dataset
    errors.raise_if_any()
    signatures = list(read_images(dataset.entries, lambda _, image: compute_signature(image)))
    units = join_units(label_duplicates(signatures), [entry.unit for entry in dataset.entries])
    return dataset, signatures, units


def _split_local_dataset(spec: SplitSpec, dataset_path: Path) -> SplitResult:
    members, holdout = spec.out / "members", spec.out / "holdout"
    if existing := [directory for directory in (members, holdout) if directory.exists()]:
        raise InputError(f"{existing[0]}: already exists, and may be a model's training set; choose another --out")
    if spec.out.resolve().is_relative_to(dataset_path.resolve()):
        raise InputError(f"--out ({spec.out}) must be outside the input directory ({spec.data})")
    dataset, signatures, units = read_units(dataset_path, spec.plain_folders, spec.group_by)
    if len(np.unique(units)) < 2:
        raise InputError(
            f"{spec.data}: cannot be split: its images are one group, or all near-duplicates of each other"
        )
    digests = [hash_thumbnail(signature.thumbnail) for signature in signatures]
    is_holdout = draw_holdout(digests, units, spec.holdout_fraction, spec.seed)
    if warning := get_sample_size_warning(Labels(~is_holdout, is_holdout, units), Policy()):
        log_message(warning)

    with tempfile.TemporaryDirectory(dir=create_private_directory(spec.out), prefix=".split.") as staging_directory:
        for directory, mask in ((members, ~is_holdout), (holdout, is_holdout)):
            copy_entries(
                dataset, [dataset.entries[row] for row in np.flatnonzero(mask)], Path(staging_directory, directory.name)
            )
        for directory in (members, holdout):
            Path(staging_directory, directory.name).rename(directory)
    write_split_record(
        spec.out, {digest: "holdout" if is_holdout[row] else "member" for row, digest in enumerate(digests)}
    )
    return SplitResult(members, holdout, int((~is_holdout).sum()), int(is_holdout.sum()))
