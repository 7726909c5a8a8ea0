"""The table in `copies.parquet`, which has one row for each image and sampler, and for each image and replica."""

from collections.abc import Mapping
from typing import get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noiseprobe.config.types import Sampler
from noiseprobe.stats.sample import Floats
from noiseprobe.stats.scores_table import IMAGE_COLUMNS, center_replica_scores

FORMAT_VERSION = 1
DISTANCE_OFFSET = 0.01  # keeps the score of an exact copy finite


def build_copies_table(manifest: pa.Table, replica_images: pa.Table | None, arrays: Mapping[str, Floats]) -> pa.Table:
    """Return the table for the `arrays` of a `MatchRecord`. A sampler without samples has only null values.

    Args:
        manifest: The table of all images.
        replica_images: The output of `expand_for_replicas`, if the audit has replicas.
        arrays: The distances and thresholds, in manifest order.
    """

    def build_rows(images: pa.Table, sampler: Sampler, model_names: list[str]) -> pa.Table:
        distances, base_distances = (
            np.concatenate([arrays.get(f"{name} distance", np.full(len(manifest), np.nan)) for name in names])
            for names in (model_names, ["base"] * len(model_names))
        )
        scores = np.log((base_distances + DISTANCE_OFFSET) / (distances + DISTANCE_OFFSET))
        float_columns = {
            "distance": distances,
            "threshold": np.tile(arrays["threshold"], len(model_names)),
            "near_threshold": np.tile(arrays["near threshold"], len(model_names)),
            "score": scores if images is manifest else center_replica_scores(scores, len(model_names)),
        }
        return pa.table(
            {name: images[name] for name in IMAGE_COLUMNS}
            | {"sampler": pa.repeat(sampler, len(images))}
            | {"replica": pa.nulls(len(images), pa.int64()) if images is manifest else images["replica"]}
            | {name: pa.array(column, mask=~np.isfinite(column)) for name, column in float_columns.items()}
            | {"is_copy": distances < float_columns["threshold"]}
        )

    samplers = [name for name in get_args(Sampler) if name == "prompt" or f"{name} distance" in arrays]
    tables = [build_rows(manifest, sampler, [sampler]) for sampler in samplers]
    if replica_images:
        model_names = [f"replica {index}" for index in range(len(replica_images) // len(manifest))]
        tables.append(build_rows(replica_images, "prompt", model_names))
    return pa.concat_tables(tables).replace_schema_metadata({"format_version": str(FORMAT_VERSION)})


def select_target_rows(table: pa.Table) -> dict[Sampler, pa.Table]:
    """Return each sampler's rows for the target, in manifest order."""
    rows = table.filter(pc.field("replica").is_null())
    return {name: rows.filter(pc.field("sampler") == name) for name in rows["sampler"].unique().to_pylist()}


def select_membership_rows(table: pa.Table) -> pa.Table:
    """Return the rows whose `score` is the attack `nearest-sample`: the replicas', or else the target's."""
    return table.filter(pc.field("replica").is_valid()) or select_target_rows(table)["prompt"]
