"""The layout of the output directory of `harden`, and the removal of an earlier run's outputs."""

import os
import shutil
from itertools import count
from pathlib import Path

from noiseprobe.report.output_directory import clear_outputs
from noiseprobe.schemas.file_names import AUDIT_FILES, STUDY_PLOT_FILE
from noiseprobe.store.locations import list_file_versions
from noiseprobe.utils.progress import log_message

RECORD_FILE, PAGE_FILE, PLOT_FILE = "harden.json", "harden.html", STUDY_PLOT_FILE
DATA_DIRECTORY, CANDIDATES_DIRECTORY = "data", "candidates"
SPLIT_FILE = "harden-split.json"  # in DATA_DIRECTORY
# MODEL_DIRECTORY is both in the output directory and in each candidate's. The others are in a candidate's.
MODEL_DIRECTORY, SEARCH_AUDIT_DIRECTORY, FINAL_AUDIT_DIRECTORY = "model", "search-audit", "final-audit"


def clear_hardening_outputs(directory: Path) -> None:
    """Remove an earlier verdict and its model, so that `model` exists only after a pass of the latest run.

    The model is deleted only if a candidate has the same files. Otherwise it is renamed.
    """
    model_directory = directory / MODEL_DIRECTORY
    has_earlier_run = (directory / DATA_DIRECTORY / SPLIT_FILE).is_file() or (directory / RECORD_FILE).is_file()
    clear_outputs(directory, (RECORD_FILE, PAGE_FILE, PLOT_FILE, *AUDIT_FILES))
    for candidate_directory in directory.glob(f"{CANDIDATES_DIRECTORY}/*"):
        if (candidate_directory / FINAL_AUDIT_DIRECTORY).is_dir():
            clear_outputs(candidate_directory / FINAL_AUDIT_DIRECTORY)
    if not has_earlier_run or not os.path.lexists(model_directory):  # `harden` rejects any other `model`
        return
    originals = directory.glob(f"{CANDIDATES_DIRECTORY}/*/{MODEL_DIRECTORY}")
    file_versions = list_file_versions(str(model_directory))
    if not model_directory.is_symlink() and any(list_file_versions(str(path)) == file_versions for path in originals):
        shutil.rmtree(model_directory)
        return
    backups = (directory / f"previous-{MODEL_DIRECTORY}-{index}" for index in count(1))
    backup = model_directory.rename(next(path for path in backups if not os.path.lexists(path)))
    log_message(f"moved {model_directory} to {backup}")
