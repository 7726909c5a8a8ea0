"""Printing a lab's results as Markdown."""

import json

import numpy as np
import pyarrow.parquet as pq

from benchmarks.lab.lab import Lab
from noiseprobe.report.study import format_cell
from noiseprobe.report.summaries import render_markdown_table
from noiseprobe.schemas.result import Result
from noiseprobe.stats.auc import estimate_auc
from noiseprobe.stats.comparisons import estimate_auc_difference
from noiseprobe.stats.sample import Labels
from noiseprobe.stats.scores_table import get_labels, select_attack_rows

RELABELING_COUNT = 1000
BASELINES_BY_ATTACK = {"probe-plus": ["probe"], "loss-ratio": ["secmi", "pia", "clid"]}


def print_tables(lab: Lab, target_names):
    """Print the results of every stage that has been run."""
    paths = {name: lab.get_output_path("audits", name, "result.json") for name in (*target_names, "null", "blurred")}
    results = {name: Result.model_validate_json(path.read_bytes()) for name, path in paths.items() if path.exists()}
    target_results = {name: results[name] for name in target_names if name in results}
    attacks = next(iter(target_results.values())).attacks
    for title, format_metric in (("AUC", format_auc), ("TPR at 1% FPR", format_tpr)):
        rows = [
            [attack, *(format_metric(result.attacks[attack]) for result in target_results.values())]
            for attack in attacks
        ]
        print(render_markdown_table([title, *target_results], rows))
    print(render_markdown_table(["AUC gain over the baseline", *target_results], iter_gain_rows(lab, target_results)))
    for name, result in results.items():
        failed_controls = [
            f"{control.name} {control.auc:.2f}" if control.auc else control.name
            for control in result.controls
            if not control.held
        ]
        print(f"- {name}: {result.verdicts}; failed controls: {', '.join(failed_controls) or 'none'}")
    print(f"- {results[target_names[0]].counts}\n")
    if "null" in results:
        scores = read_scores(lab, "null")
        rows = [
            [attack, format_auc(metrics), f"{measure_coverage(select_attack_rows(scores, attack)):.1%}"]
            for attack, metrics in results["null"].attacks.items()
        ]
        print(render_markdown_table(["Null model", "AUC", "Coverage"], rows))
    if (costs_path := lab.get_output_path("cost.json")).exists():
        rows = [
            [attack, f"{cost['target']:g}", f"{cost['base']:g}", f"{cost['seconds']:.3f}"]
            for attack, cost in json.loads(costs_path.read_text()).items()
        ]
        print(render_markdown_table(["Per image", "Target calls", "Base calls", "Seconds"], rows))
    for summary_path in sorted(lab.get_output_path("studies").glob("*/summary.md")):
        print(summary_path.read_text(encoding="utf-8"))


def read_scores(lab: Lab, audit_name):
    return pq.read_table(lab.get_output_path("audits", audit_name, "scores.parquet"))


def iter_gain_rows(lab: Lab, results):
    """Yield each attack's paired AUC gain over whichever of its baselines has the highest AUC on each target."""
    for attack, baselines in BASELINES_BY_ATTACK.items():
        cells = []
        for target_name, result in results.items():
            aucs = {name: result.attacks[name].auc for name in baselines if name in result.attacks}
            baseline = max(aucs, key=aucs.get)
            scores = read_scores(lab, target_name)
            rows, baseline_rows = select_attack_rows(scores, attack), select_attack_rows(scores, baseline)
            gain = estimate_auc_difference(
                np.asarray(rows["score"]), np.asarray(baseline_rows["score"]), get_labels(rows)
            )
            error_ratio = (1 - result.attacks[attack].auc) / (1 - aucs[baseline])
            cells.append(f"{baseline}: {format_cell(gain)}; {error_ratio:.2f} of its 1 − AUC")
        yield [attack, *cells]


def format_auc(metrics):
    return format_percent_interval(metrics.auc, metrics.auc_interval)


def format_tpr(metrics):
    return format_percent_interval(metrics.tpr_at_fpr["0.01"], metrics.tpr_interval["0.01"])


def format_percent_interval(value, interval):
    return "none" if value is None else f"{100 * value:.1f} ({100 * interval[0]:.0f}–{100 * interval[1]:.0f})"


def measure_coverage(attack_rows):
    """Return the fraction of random relabelings of the units for which the AUC's interval contains 0.5.

    For a target that was trained on neither set, every relabeling is as valid as the real labels.
    """
    scores, units, rng = np.asarray(attack_rows["score"]), get_labels(attack_rows).units, np.random.default_rng(0)
    covered_count = 0
    for _ in range(RELABELING_COUNT):
        is_member = (rng.random(units.max() + 1) < 0.5)[units]
        lower, upper = estimate_auc(*Labels(is_member, ~is_member, units).split_scores(scores)).compute_bounds(0.025)
        covered_count += lower <= 0.5 <= upper
    return covered_count / RELABELING_COUNT
