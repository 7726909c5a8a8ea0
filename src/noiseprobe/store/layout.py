"""The directory and file names in a store."""

import re

FORMAT_VERSION = "v1"
BLOBS_DIRECTORY, KEYS_DIRECTORY, SHADOWS_DIRECTORY = (
    f"{FORMAT_VERSION}/{name}" for name in ("blobs", "keys", "shadows")
)
REFERENCE_CHECKPOINTS_DIRECTORY = f"{FORMAT_VERSION}/reference-checkpoints"
SPLITS_DIRECTORY, RUNS_DIRECTORY, CHECKPOINTS_DIRECTORY = "splits", "runs", "checkpoints"  # written by pipelines
SPLIT_SOURCE_FILE = "source.txt"  # in the directory of a split: the location of its source dataset
SPLIT_RECORD_FILE = ".noiseprobe-split.json"  # next to the members and the holdout of a split


def get_run_directory(pipeline_run: str | None, title: str) -> str:
    return f"{RUNS_DIRECTORY}/{pipeline_run}/{re.sub(r'[^A-Za-z0-9+.-]+', '_', title)}"
