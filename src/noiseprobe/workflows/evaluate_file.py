"""Evaluation of a table of scores that were computed outside noiseprobe."""

import numpy as np
import pyarrow as pa

from noiseprobe.config.spec import EvaluateSpec, RunIdentity
from noiseprobe.data.duplicates.near_duplicates import join_units
from noiseprobe.data.readers.scores import read_scores
from noiseprobe.errors import InputError
from noiseprobe.report.outputs import render_plots, write_outputs
from noiseprobe.schemas.file_names import AUDIT_FILES
from noiseprobe.schemas.result import Result
from noiseprobe.stats.assess import AttackScores, build_result
from noiseprobe.stats.candidates import run_candidate_tests, summarize_candidate_tests
from noiseprobe.stats.orientation import check_orientation
from noiseprobe.stats.scores_table import build_scores_table, get_labels
from noiseprobe.stats.utility import build_unmeasured_utility
from noiseprobe.tracking.runs import open_run
from noiseprobe.versions import get_library_versions

ATTACK_NAME = "score"


def evaluate_file(spec: EvaluateSpec) -> Result:
    if spec.scores.resolve() in {(spec.out / name).resolve() for name in AUDIT_FILES}:
        raise InputError(f"{spec.scores}: an output file would overwrite this input; choose another --out")
    rows = read_scores(spec.scores, spec.attacks, spec.group_by)
    scores = np.array(rows.scores)
    manifest = pa.table(
        {
            "file": rows.files,
            "group": rows.groups,
            "unit": pa.array(rows.units, pa.string()),
            "joined_unit": join_units(np.arange(len(scores)), rows.units),
        }
    )
    provenance = {"settings": {"group_by": spec.group_by}, "versions": get_library_versions("noiseprobe")}
    with open_run("evaluate", RunIdentity(title=f"evaluate {spec.scores.name}")) as run:
        attacks = {ATTACK_NAME: AttackScores(spec.exposure, scores)}
        labels = get_labels(manifest)
        tests = run_candidate_tests([scores], labels, grouped=any(rows.units))
        candidates = summarize_candidate_tests(tests, labels, []) if tests else None
        utility = build_unmeasured_utility("A file of scores has no model to measure it on.")
        notices = [notice] if (notice := check_orientation(scores, labels, spec.policy)) else []
        result = build_result(
            attacks, labels, [], spec.policy, spec.exposure, provenance, notices, candidates, utility=utility
        )
        if notice:  # It is the first reason for a fail too, for which `build_result` lists it only as a notice.
            reasons = list(dict.fromkeys([notice.text, *result.reasons]))
            result = result.model_copy(update={"reasons": reasons, "notices": []})
        table = build_scores_table(manifest, {ATTACK_NAME: scores}, tests)
        return write_outputs(spec.out, result, table, render_plots(result, table), run)
