"""kohya's sd-scripts: `ss_` header entries, in which each value is Python's `str` of a setting."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from noiseprobe.config.sizes import format_resolution, parse_sizes
from noiseprobe.models.formats.limitations import CAVEATS
from noiseprobe.models.formats.trainers.common import Fields, TrainerOutput, is_separate_vae, is_true, list_enabled
from noiseprobe.models.formats.trainers.kohya_subsets import read_subsets

BUCKET_STEP = 64
CLIP_CHUNK_TOKENS = 75
SCHNELL_T5_TOKENS = 256


def read_settings(output: TrainerOutput) -> Fields:
    entries = output.entries
    subsets, base_name = read_subsets(entries), entries.get("ss_sd_model_name")
    image_counts = _count_images(subsets)
    is_schnell = re.search(r"flux.*schnell", f"{output.architecture}\n{base_name}", re.IGNORECASE)
    return {
        "base": base_name,
        "subsets": subsets,
        "image_counts": image_counts,
        "epochs": _compute_epochs(entries, min(image_counts, default=0)),
        # A training run without a clip skip uses the last layer, whatever the header of its base records.
        "clip_skip": int(entries.get("ss_clip_skip", "ss_steps" in entries)) or None,
        "conditioning": {
            "guidance": entries.get("ss_guidance_scale", 1),
            "clip_chunk_count": math.ceil(int(entries.get("ss_max_token_length", 0)) / CLIP_CHUNK_TOKENS) or 1,
            "masks_clip_padding": entries.get("ss_apply_lg_attn_mask", False),
            "masks_t5_padding": entries.get("ss_apply_t5_attn_mask", False),
            "t5_token_count": entries.get("ss_t5xxl_max_token_length", SCHNELL_T5_TOKENS if is_schnell else None),
        },
        "unsupported_settings": list_enabled(
            vae=is_separate_vae(entries.get("ss_vae_name"), base_name),
            weighted_captions=is_true(entries.get("ss_weighted_captions")),
            model_prediction_type=entries.get("ss_model_prediction_type", "raw") != "raw",
        ),
        **_read_resolution(entries),
    }


def _count_images(subsets: Sequence[Mapping[str, Any]]) -> tuple[int, ...]:
    """Count the training images without repeats and regularization images. Return () if a count is missing."""
    counts = [
        (subset.get("image_dir"), subset.get("metadata_file"), int(subset.get("img_count", 0)))
        for subset in subsets
        if not subset.get("is_reg")
    ]
    if not counts or not all(count for *_, count in counts):
        return ()
    return tuple(sorted({sum(count for *_, count in rows) for rows in (counts, set(counts))}))


def _compute_epochs(entries: Mapping[str, str], image_count: int) -> float | None:
    """`ss_epoch` is the epoch in which the file was saved, and `ss_num_train_images` includes the repeats."""
    if image_count <= 0:
        return None
    sample_count = int(entries.get("ss_epoch", 0)) * int(entries.get("ss_num_train_images", 0))
    return sample_count / image_count if sample_count > 0 else None


def _read_resolution(entries: Mapping[str, str]) -> Fields:
    """Read the resolution or the buckets of the dataset that has the most training images."""
    dataset: dict[str, Any]
    if "ss_datasets" in entries:
        dataset = max(json.loads(entries["ss_datasets"]), key=lambda dataset: dataset.get("num_train_images", 0))
    else:
        sides = [int(side) for side in re.findall(r"\d+", entries.get("ss_resolution", ""))]
        dataset = {"resolution": (sides * 2)[:2], "bucket_info": json.loads(entries.get("ss_bucket_info", "null"))}
    buckets = [tuple(bucket["resolution"]) for bucket in (dataset.get("bucket_info") or {}).get("buckets", {}).values()]
    if not buckets and not dataset.get("resolution"):
        return {}
    # With bucket_no_upscale, each image's size determines its bucket, so the listed buckets are not a fixed set.
    has_free_buckets = bool(buckets) and is_true(entries.get("ss_bucket_no_upscale"))
    sizes = [tuple(dataset["resolution"])] if has_free_buckets or not buckets else buckets
    bucket_sides = (side for bucket in buckets for side in bucket)
    return {
        "resolution": format_resolution(parse_sizes(format_resolution(sizes))),
        "bucket_step": math.gcd(BUCKET_STEP, *bucket_sides) if has_free_buckets else None,
        "caveats": (CAVEATS["bucket_no_upscale"],) if buckets and "ss_bucket_no_upscale" not in entries else (),
    }
