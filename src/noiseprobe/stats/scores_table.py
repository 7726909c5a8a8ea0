"""The table in `scores.parquet`, which has one row for each image and attack, and for each replica if there are any."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noiseprobe.schemas.result import Result
from noiseprobe.stats.candidates import CandidateTests
from noiseprobe.stats.pvalues import compute_p_values, compute_q_values
from noiseprobe.stats.sample import Floats, Ints, Labels

FORMAT_VERSION = 1
IMAGE_COLUMNS = ["file", "group", "unit", "joined_unit"]


def get_labels(images: pa.Table) -> Labels:
    is_member, is_holdout = (np.asarray(pc.equal(images["group"], group)) for group in ("member", "holdout"))
    return Labels(is_member, is_holdout, np.asarray(images["joined_unit"]))


def expand_for_replicas(manifest: pa.Table, units: Ints, folds: Ints) -> pa.Table:
    """Repeat the images for each replica, with `group` as that replica saw them. An image's rows share one unit."""
    replicas, rows = np.indices((folds.max() + 1, len(manifest))).reshape(2, -1)
    unit_names = pc.coalesce(manifest["unit"], pa.array([f"image {unit}" for unit in units]))
    return pa.table(
        {
            "file": manifest["file"].take(rows),
            "group": pa.array(np.where(folds[rows] == replicas, "holdout", "member"), pa.string()),
            "unit": unit_names.take(rows),
            "joined_unit": units[rows],
            "replica": replicas,
        }
    )


def center_replica_scores(scores: Floats, replica_count: int) -> Floats:
    """Subtract each replica's mean score, since an attacker sets a threshold for each model. It uses no label."""
    rows = scores.reshape(replica_count, -1)
    return np.asarray((rows - rows.mean(axis=1, keepdims=True)).ravel())


def build_scores_table(
    images: pa.Table, scores_by_attack: Mapping[str, Floats], candidate_tests: CandidateTests | None
) -> pa.Table:
    labels, nan_column = get_labels(images), np.full(len(images), np.nan)
    candidate_columns = {
        "overall_q_value": candidate_tests.image_q_values if candidate_tests else nan_column,
        "unit_p_value": candidate_tests.unit_p_values if candidate_tests else nan_column,
        "unit_q_value": candidate_tests.unit_q_values if candidate_tests else nan_column,
    }
    image_columns = [name for name in (*IMAGE_COLUMNS, "replica", "audit") if name in images.column_names]
    attack_tables = []
    for attack_name, scores in (scores_by_attack or {"": nan_column}).items():
        p_values = compute_p_values(scores, scores[labels.holdout])
        q_values = compute_q_values(p_values, labels.candidate)
        float_columns = {"score": scores, "p_value": p_values, "q_value": q_values} | candidate_columns
        attack_tables.append(
            pa.table(
                {name: images[name] for name in image_columns}
                | {"attack": pa.repeat(attack_name, len(images))}
                | {name: pa.array(column, mask=~np.isfinite(column)) for name, column in float_columns.items()}
            )
        )
    table = pa.concat_tables(attack_tables)
    return table[: len(table) if scores_by_attack else 0].replace_schema_metadata(
        {"format_version": str(FORMAT_VERSION)}
    )


def select_attack_rows(table: pa.Table, attack_name: str) -> pa.Table:
    """Return one attack's rows, in the order of the images that `table` was built from."""
    return table.filter(pc.field("attack") == attack_name)


def get_score_samples(table: pa.Table, result: Result) -> dict[str, tuple[Floats, Floats]]:
    """Return the members' and the holdout's scores for each attack that has metrics."""
    samples = {}
    for name, attack in result.attacks.items():
        if attack.auc is not None:
            rows = select_attack_rows(table, name)
            members, holdout = get_labels(rows).split_scores(np.asarray(rows["score"]))
            samples[name] = members.scores, holdout.scores
    return samples
