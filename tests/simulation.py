"""The rate of each verdict on Gaussian scores with a known ground truth. Run it to print the table in the docs."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy.stats import norm

from noiseprobe.config.settings import Policy
from noiseprobe.config.spec import AuditSpec
from noiseprobe.stats.assess import AttackScores, build_result
from noiseprobe.stats.sample import Labels
from noiseprobe.stats.shift import MODEL_FREE_CONTROL, check_distribution_shift
from noiseprobe.steps.escalate import find_reason_to_stop

SPEC = AuditSpec.build(target="target", holdout="holdout", out="out")
ATTACK_COUNT, FIRST_STAGE_COUNT = 4, 2  # each attack has independent noise and its own shift control
SIZES = (20, 100, 300, 500, 2500)


class Scenario(NamedTuple):
    """Distances are in standard deviations, added to the members' scores."""

    attacks: tuple[int, ...] = ()  # the indices of the attacks that separate the sets
    attack_distance: float = 0
    member_fraction: float = 1
    model_free_distance: float = 0


def compute_distance(auc):
    return np.sqrt(2) * norm.ppf(auc)


SCENARIOS = {
    "no leak": Scenario(),
    "AUC 0.30": Scenario((0,), compute_distance(0.30)),
    "AUC 0.94": Scenario((0,), compute_distance(0.94)),
    "AUC 1": Scenario((0,), 100),
    "AUC 0.60, the limit, for all attacks": Scenario(tuple(range(ATTACK_COUNT)), compute_distance(0.60)),
    "AUC 0.75, in the second stage only": Scenario((FIRST_STAGE_COUNT,), compute_distance(0.75)),
    "5% of members memorized": Scenario(tuple(range(ATTACK_COUNT)), 100, member_fraction=0.05),
    "no leak, shift of AUC 0.90": Scenario((0,), compute_distance(0.90), model_free_distance=compute_distance(0.90)),
}


def evaluate_attacks(scores, labels, attack_count):
    """Return the result once the first `attack_count` attacks have run."""
    names = [str(index) for index in range(ATTACK_COUNT)]
    attacks = {names[index]: AttackScores("weights", scores[index]) for index in range(attack_count)}
    control_scores = {names[index]: labels.split_scores(scores[ATTACK_COUNT + index]) for index in range(attack_count)}
    half_mask = np.arange(scores.shape[1]) % 2 == 0
    control_scores[MODEL_FREE_CONTROL] = labels.select_rows(half_mask).split_scores(scores[-1, half_mask])
    controls = check_distribution_shift(control_scores, Policy())
    pending_attacks = dict.fromkeys(names[attack_count:], "weights")
    return build_result(attacks, labels, controls, Policy(), "weights", {}, pending_attacks=pending_attacks)


def simulate_verdict_rates(scenario_name, size, trial_count):
    """Return pass, inconclusive and fail in percent. The model-free control is evaluated on half of the images."""
    rng, is_member = np.random.default_rng(0), np.arange(2 * size) < size
    labels, verdict_counts, scenario = (
        Labels(is_member, ~is_member, np.arange(2 * size)),
        Counter(),
        SCENARIOS[scenario_name],
    )
    for _ in range(trial_count):
        scores = rng.normal(size=(2 * ATTACK_COUNT + 1, 2 * size))
        scores[list(scenario.attacks), : round(scenario.member_fraction * size)] += scenario.attack_distance
        scores[-1, is_member] += scenario.model_free_distance
        result = evaluate_attacks(scores, labels, FIRST_STAGE_COUNT)
        if not find_reason_to_stop(SPEC, result):
            result = evaluate_attacks(scores, labels, ATTACK_COUNT)
        verdict_counts[result.verdict] += 1
    return [100 * verdict_counts[verdict] / trial_count for verdict in ("pass", "inconclusive", "fail")]


if __name__ == "__main__":
    for scenario_name in SCENARIOS:
        cells = ("/".join(f"{rate:.0f}" for rate in simulate_verdict_rates(scenario_name, size, 400)) for size in SIZES)
        print("|", scenario_name, "|", " | ".join(cells), "|", flush=True)
