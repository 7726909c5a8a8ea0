"""The gallery page, which shows private images and is meant only for the owner of the data."""

import io
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from PIL import Image

from noiseprobe.config.types import Group, Sampler
from noiseprobe.data.preprocessing import Pixels
from noiseprobe.report.pages import encode_data_uri, render_template
from noiseprobe.schemas.result import Result
from noiseprobe.stats.auc import compute_fraction_below
from noiseprobe.stats.pvalues import FALSE_DISCOVERY_RATE
from noiseprobe.stats.sample import Floats
from noiseprobe.stats.scores_table import get_labels

CARD_COUNTS: dict[Group, int] = {"member": 24, "candidate": 24, "holdout": 6}
NEAREST_CARD_COUNT, EXPOSURE_CARD_COUNT = 4, 50
THUMBNAIL_SIZE = 256
MAX_TABLE_ROWS = 200


def select_gallery_rows(manifest: pa.Table, rows_by_attack: Mapping[str, pa.Table]) -> dict[str, list[int]]:
    """Return the manifest indices of the most member-like members and candidates, and of median holdout images."""
    groups = np.asarray(manifest["group"])
    min_p_values, max_z_scores = np.ones(len(groups)), np.full(len(groups), -np.inf)
    for rows in rows_by_attack.values():
        scores = np.asarray(rows["score"])
        holdout_scores = scores[(groups == "holdout") & np.isfinite(scores)]
        if len(holdout_scores) and holdout_scores.std() > 0:
            min_p_values = np.fmin(min_p_values, np.asarray(rows["p_value"]))
            max_z_scores = np.fmax(max_z_scores, (scores - holdout_scores.mean()) / holdout_scores.std())
    # All scores above the holdout's maximum have the same p-value, so the z-score breaks ties.
    ranking = np.lexsort((-max_z_scores, min_p_values))
    indices_by_group: dict[str, list[int]] = {}
    for group, card_count in CARD_COUNTS.items():
        indices = ranking[groups[ranking] == group]
        start = max(0, (len(indices) - card_count) // 2) if group == "holdout" else 0
        indices_by_group[group] = indices[start : start + card_count].tolist()
    return indices_by_group


def select_copy_rows(rows_by_sampler: Mapping[Sampler, pa.Table]) -> list[int]:
    """Return the manifest indices of the images with copies or near copies, or else of the few closest members."""
    if not rows_by_sampler:
        return []
    tables = list(rows_by_sampler.values())
    ratios = np.fmin.reduce(
        [np.asarray(rows["distance"]) / np.maximum(rows["near_threshold"], 1e-9) for rows in tables]
    )
    ranking, is_member = np.argsort(ratios), np.asarray(tables[0]["group"]) == "member"
    copies = ranking[ratios[ranking] < 1][:MAX_TABLE_ROWS]
    return list(copies if len(copies) else ranking[(is_member & np.isfinite(ratios))[ranking]][:NEAREST_CARD_COUNT])


def compute_exposures(rows_by_attack: Mapping[str, pa.Table], image_count: int) -> dict[str, Floats]:
    """Return for each image how often it outscores a left-out image, in the replicas that were trained on it."""
    exposures = {}
    for name, rows in rows_by_attack.items():
        scores, labels = np.asarray(rows["score"]), get_labels(rows)
        if np.isfinite(scores).all():
            fractions = compute_fraction_below(scores, scores[labels.holdout]).reshape(-1, image_count)
            exposures[name] = np.average(fractions, axis=0, weights=labels.member.reshape(fractions.shape))
    return exposures


def select_exposed_rows(exposures: Mapping[str, Floats]) -> list[int]:
    return list(np.argsort(-np.mean(list(exposures.values()), axis=0))[:EXPOSURE_CARD_COUNT]) if exposures else []


def render_gallery(
    result: Result,
    manifest: pa.Table,
    rows_by_attack: Mapping[str, pa.Table],
    indices_by_group: Mapping[str, list[int]],
    images_by_digest: Mapping[str, Mapping[str, Pixels]],
    rows_by_sampler: Mapping[Sampler, pa.Table],
    nearest_samples: Mapping[Sampler, Mapping[int, Pixels]],
    exposures: Mapping[str, Floats],
) -> str:
    """Return the gallery's HTML.

    Args:
        result: The audit's result.
        manifest: The table of all images.
        rows_by_attack: Each attack's rows of the scores table, in the order of `manifest`. Empty for replicas.
        indices_by_group: The rows of `manifest` to show: "copies", "exposures", and those of `select_gallery_rows`.
        images_by_digest: For each of those rows, its "original" image and any "target" and "base" generations.
        rows_by_sampler: Each sampler's rows of the copies table, in the order of `manifest`.
        nearest_samples: Each sampler's nearest sample for the rows "copies".
        exposures: The result of `compute_exposures`, if the audit has replicas.
    """
    test_rows = next(iter(rows_by_attack.values()), None)  # the candidate tests' columns are the same for every attack

    def build_card(index: int) -> dict[str, Any]:
        entry: dict[str, Any] = manifest.slice(index, 1).to_pylist()[0]
        q_value = test_rows["overall_q_value"][index].as_py() if test_rows else None
        images = images_by_digest[entry["digest"]]
        return entry | {
            "is_flagged": q_value is not None and q_value <= FALSE_DISCOVERY_RATE,
            "image_uris": {name: encode_image_uri(pixels) for name, pixels in images.items()},
            "score_rows": {name: rows.slice(index, 1).to_pylist()[0] for name, rows in rows_by_attack.items()},
            "samples": {
                name: rows_by_sampler[name].slice(index, 1).to_pylist()[0] | {"uri": encode_image_uri(samples[index])}
                for name, samples in nearest_samples.items()
                if index in samples
            },
            "exposures": {name: values[index] for name, values in exposures.items()},
        }

    overlaps = _find_overlaps(manifest)
    return render_template(
        "gallery.html",
        result=result,
        cards=defaultdict(list, {group: list(map(build_card, indices)) for group, indices in indices_by_group.items()}),
        groups=_list_candidate_groups(test_rows)[:MAX_TABLE_ROWS] if test_rows else [],
        overlaps=overlaps[:MAX_TABLE_ROWS],
        overlap_count=len(overlaps),
        false_discovery_rate=FALSE_DISCOVERY_RATE,
    )


def _list_candidate_groups(test_rows: pa.Table) -> list[dict[str, Any]]:
    """Return the candidates' groups in order of p-value. Groups that share an image are tested as one."""
    rows_by_unit: dict[int, list[dict[str, Any]]] = {}
    for row in test_rows.filter(test_rows["unit_p_value"].is_valid()).to_pylist():
        rows_by_unit.setdefault(row["joined_unit"], []).append(row)
    groups = [
        {
            "name": ", ".join(sorted({row["unit"] or "all candidates" for row in rows})),
            "image_count": len(rows),
            "p_value": rows[0]["unit_p_value"],
            "q_value": rows[0]["unit_q_value"],
        }
        for rows in rows_by_unit.values()
    ]
    return sorted(groups, key=lambda group: (group["p_value"], group["name"]))


def _find_overlaps(manifest: pa.Table) -> list[tuple[str, str, str]]:
    """Return (holdout file, member file, relation) for each holdout image that overlaps with a member."""
    rows = manifest.select(["file", "group", "duplicate_set", "unit_key"]).to_pylist()
    overlaps: dict[str, tuple[str, str, str]] = {}
    for column, relation in (("duplicate_set", "near-duplicate or crop"), ("unit_key", "same group")):
        member_files = {
            row[column]: row["file"] for row in rows if row["group"] == "member" and row[column] is not None
        }
        for row in rows:
            if row["group"] == "holdout" and row[column] in member_files:
                overlaps.setdefault(row["file"], (row["file"], member_files[row[column]], relation))
    return sorted(overlaps.values())


def encode_image_uri(pixels: Pixels) -> str:
    """Return a thumbnail as a data URI: a PNG if the image is narrower than THUMBNAIL_SIZE, and otherwise a JPEG."""
    image, buffer = Image.fromarray(pixels), io.BytesIO()
    image_format = "jpeg" if image.width >= THUMBNAIL_SIZE else "png"
    image.thumbnail((THUMBNAIL_SIZE, THUMBNAIL_SIZE))
    image.save(buffer, image_format, quality=90)
    return encode_data_uri(buffer.getvalue(), image_format)
