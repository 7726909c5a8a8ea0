"""The rate of flags on candidates that were not trained on. Run it to print the table in the docs."""

import sys
from typing import NamedTuple

import numpy as np
from scipy import stats

from noiseprobe.stats.candidates import run_candidate_tests, summarize_candidate_tests
from noiseprobe.stats.sample import Labels


class Case(NamedTuple):
    """The counts are of people, and the sizes are the minimum and maximum number of images of one person."""

    holdout_count: int
    candidate_count: int
    holdout_sizes: tuple[int, int] = (1, 1)
    candidate_sizes: tuple[int, int] = (1, 1)
    attack_count: int = 2
    distribution: str = "gaussian"


CASES = {
    "300 + 50 single images": Case(300, 50),
    "1,000 + 5 single images": Case(1000, 5),
    "100 + 1 people, up to 20 images each": Case(100, 1, (1, 20), (1, 20)),
    "200 + 5 people, up to 20 images each": Case(200, 5, (1, 20), (1, 20)),
}
OUTLIER_CASE = "100 people of up to 3 images + 1 of 20, scores with outliers"
TIED_CASE = "100 + 3 single images, one attack, scores of 0 or 1"
ADVERSE_CASES = {
    "60 people of 2–5 images + 12 of 10–20, one attack": Case(60, 12, (2, 5), (10, 20), attack_count=1),
    OUTLIER_CASE: Case(100, 1, (1, 3), (20, 20), distribution="outliers"),
    TIED_CASE: Case(100, 3, attack_count=1, distribution="binary"),
}


def simulate_audit(rng, case, shift=0):
    """Return the findings of independent attacks. Half of a Gaussian score's variance is between people."""
    sizes = np.append(
        rng.integers(*case.holdout_sizes, case.holdout_count, endpoint=True),
        rng.integers(*case.candidate_sizes, case.candidate_count, endpoint=True),
    )
    units = np.repeat(np.arange(len(sizes)), sizes)
    labels = Labels(np.zeros(len(units), dtype=bool), units < case.holdout_count, units)
    shape = case.attack_count, len(units)
    scores = rng.normal(size=(case.attack_count, len(sizes)))[:, units] + rng.normal(size=shape)
    if case.distribution == "outliers":
        scores += 200 * (rng.random(shape) < 0.005)
    elif case.distribution == "binary":
        scores = (rng.random(shape) < 0.04).astype(float)
    tests = run_candidate_tests(list(scores + shift * labels.candidate), labels, grouped=sizes.max() > 1)
    return summarize_candidate_tests(tests, labels, [])


def simulate_flag_rates(case_name, trial_count, shift=0):
    """Return the fractions of audits that flag any image, any group, and the set."""
    rng = np.random.default_rng(0)
    all_findings = [simulate_audit(rng, (CASES | ADVERSE_CASES)[case_name], shift) for _ in range(trial_count)]
    flags = [
        (findings.images_flagged > 0, bool(findings.groups_flagged), findings.set_flagged) for findings in all_findings
    ]
    return np.mean(flags, axis=0)


if __name__ == "__main__":
    trial_count = int(sys.argv[1]) if sys.argv[1:] else 10_000
    for case_name in CASES | ADVERSE_CASES:
        image_rate, group_rate, set_rate = simulate_flag_rates(case_name, trial_count)
        lower, upper = stats.binomtest(round(set_rate * trial_count), trial_count).proportion_ci()
        set_cell = f"{set_rate:.2%} ({100 * lower:.2f}–{upper:.2%})"
        print(f"| {case_name} | {image_rate:.1%} | {group_rate:.1%} | {set_cell} |", flush=True)
