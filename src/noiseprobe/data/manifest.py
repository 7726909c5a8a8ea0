"""Conversion of an audit's datasets into a manifest and shards, with one shard's pixels in memory at a time."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from PIL import Image

from noiseprobe.config.sizes import Size
from noiseprobe.config.types import Group
from noiseprobe.data.duplicates.near_duplicates import join_units, normalize_group_name
from noiseprobe.data.duplicates.signatures import Signature, compute_signature, label_duplicates
from noiseprobe.data.entries import ImageEntry, Spool, SpooledBytes
from noiseprobe.data.features import compute_caption_features, compute_pixel_features
from noiseprobe.data.pixels import derive_image_digest, hash_pixels, read_images
from noiseprobe.data.preprocessing import ImagePreprocessor, Pixels
from noiseprobe.data.shards import Shard, get_shard_capacity
from noiseprobe.store import Ref, Store

# Maps pixel loaders to captions. Both are keyed by pixel digest.
CaptionFunction = Callable[[Mapping[str, Callable[[], Pixels]]], Mapping[str, str]]


@dataclass(frozen=True)
class ShardedDatasets:
    manifest: pa.Table  # in digest order
    features: NDArray[np.float64]  # one row per manifest row, for the model-free control
    shards: list[Ref]
    sanity_shard: Ref  # the first few images of the most common shape
    shard_sizes: dict[Ref, int]
    signatures: list[Signature]
    image_sizes: list[Size]  # of each shard


@dataclass(frozen=True, slots=True)
class DecodedImage:
    """A preprocessed image. Its pixels are spooled to disk, because the shard order depends on all digests."""

    spooled_pixels: SpooledBytes
    shape: tuple[int, ...]
    pixel_digest: str
    signature: Signature
    features: NDArray[np.float64]

    def read_pixels(self) -> Pixels:
        return np.frombuffer(self.spooled_pixels.read(), dtype=np.uint8).reshape(self.shape)


def shard_datasets(
    entries_by_group: Mapping[Group, Sequence[ImageEntry]],
    preprocessor: ImagePreprocessor,
    shard_capacity: int | None,
    sanity_image_count: int,
    store: Store,
    generate_captions: CaptionFunction | None = None,
) -> ShardedDatasets:
    """Decode each image once, write the shards to `store` and build the manifest.

    Args:
        entries_by_group: The images of each dataset.
        preprocessor: Resizes and crops each image.
        shard_capacity: The maximum number of images per shard. None derives it from the image shape.
        sanity_image_count: The maximum number of images in the sanity shard.
        store: Receives the shards.
        generate_captions: If set, its captions replace those of the entries.

    Raises:
        InputError: If any image cannot be decoded or preprocessed.
    """
    entries = [entry for group_entries in entries_by_group.values() for entry in group_entries]
    groups = [group for group, group_entries in entries_by_group.items() for _ in group_entries]
    spool = Spool()

    def spool_image(_: ImageEntry, image: Image.Image) -> DecodedImage:
        pixels = preprocessor(image)
        return DecodedImage(
            spool.add(pixels.tobytes()),
            pixels.shape,
            hash_pixels(pixels),
            compute_signature(image, preprocessor),
            compute_pixel_features(pixels),
        )

    images = list(read_images(entries, spool_image, apply_exif_rotation=preprocessor.applies_exif_rotation))
    captions = [entry.caption for entry in entries]
    if generate_captions:
        captions_by_digest = generate_captions({image.pixel_digest: image.read_pixels for image in images})
        captions = [captions_by_digest[image.pixel_digest] for image in images]
    digests = [derive_image_digest(image.pixel_digest, captions[row]) for row, image in enumerate(images)]
    shard_sizes = {}

    def put_shard(rows: list[int]) -> Ref:
        pixels = np.stack([images[row].read_pixels() for row in rows])
        ref = store.put(Shard([digests[row] for row in rows], [captions[row] for row in rows], pixels).pack())
        shard_sizes[ref] = len(rows)
        return ref

    rows_by_shape = defaultdict(list)
    for _, row in sorted({digest: row for row, digest in enumerate(digests)}.items()):
        rows_by_shape[images[row].shape].append(row)
    shard_rows = []
    for shape, rows in sorted(rows_by_shape.items()):
        capacity = shard_capacity or get_shard_capacity(shape)
        shard_rows += [rows[start : start + capacity] for start in range(0, len(rows), capacity)]
    shard_indices = {digests[row]: index for index, rows in enumerate(shard_rows) for row in rows}
    shards = [put_shard(rows) for rows in shard_rows]
    sanity_shard = put_shard(max(rows_by_shape.values(), key=len)[:sanity_image_count])

    order = sorted(range(len(entries)), key=lambda row: (digests[row], groups[row], entries[row].name))
    signatures = [images[row].signature for row in order]
    manifest = build_manifest([entries[row] for row in order], [groups[row] for row in order], signatures)
    columns: dict[str, Sequence[object]]
    columns = {"digest": digests, "caption": captions, "shard": [shard_indices[digest] for digest in digests]}
    for name, cells in columns.items():
        manifest = manifest.append_column(name, pa.array([cells[row] for row in order]))
    features = np.stack([np.append(images[row].features, compute_caption_features(captions[row])) for row in order])
    image_sizes = [Size(*images[rows[0]].shape[1::-1]) for rows in shard_rows]
    return ShardedDatasets(manifest, features, shards, sanity_shard, shard_sizes, signatures, image_sizes)


def build_manifest(entries: Sequence[ImageEntry], groups: Sequence[Group], signatures: Sequence[Signature]) -> pa.Table:
    """Return a table with each image's file name, group, unit, duplicate label and blank cause."""
    units, duplicate_labels = [entry.unit for entry in entries], label_duplicates(signatures)
    is_candidate = np.array(groups) == "candidate"
    joined_units = np.empty(len(entries), dtype=np.int64)
    # Candidates form separate units, because a candidate that linked two members would change the metrics.
    # If only the other images are grouped, all candidates form one unit, because they may all show one person.
    unit_names = [unit or "candidates" for unit in units] if any(units) else units
    for rows, offset in ((np.flatnonzero(~is_candidate), 0), (np.flatnonzero(is_candidate), len(entries))):
        if len(rows):
            dense_labels = np.unique(duplicate_labels[rows], return_inverse=True)[1]
            joined_units[rows] = offset + join_units(dense_labels, [unit_names[row] for row in rows])
    # Blank images are equal without being copies, so they share a unit but do not count as duplicates across datasets.
    blank_causes = [signature.blank_cause for signature in signatures]
    blank_rows = np.flatnonzero([cause is not None for cause in blank_causes])
    duplicate_labels[blank_rows] = len(entries) + blank_rows
    return pa.table(
        {
            "file": [entry.name for entry in entries],
            "group": groups,
            "unit": pa.array(units, pa.string()),
            "unit_key": pa.array([unit and normalize_group_name(unit) for unit in units], pa.string()),
            "joined_unit": joined_units,
            "duplicate_set": duplicate_labels,
            "blank_cause": pa.array(blank_causes, pa.string()),
        }
    )
