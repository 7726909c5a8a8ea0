"""The steps that the reports list under "What to do", computed from one result."""

import re

from noiseprobe.config.defaults import FINAL_FRACTION
from noiseprobe.report.diagnosis import (
    find_failed_controls,
    has_leak,
    has_learned_nothing,
    is_confounded,
    list_fail_causes,
    list_missed_minimums,
    select_deciding_attacks,
)
from noiseprobe.report.training_record import get_recorded_defense, get_recorded_image_count
from noiseprobe.schemas.result import Result
from noiseprobe.stats.rates import get_min_holdout_size
from noiseprobe.stats.sample_size import estimate_pass_size
from noiseprobe.stats.utility import find_unmet_minimums

HARDEN_COMMAND = "`noiseprobe harden --base BASE --data DATA --out DIR`"
DEFENSE_COMMANDS = {
    "bias-only": "`noiseprobe finetune --defense bias-only --ema` (not for a LoRA)",
    "distill": "`noiseprobe finetune --defense distill --ema` with few epochs",
    "dp-sgd": "`noiseprobe finetune --defense dp-sgd --epsilon E` for a formal guarantee",
}
PROMPT_ADVICE = (
    "The prompt exposure passed, so serving is within the limits if callers send only text. Refuse any initial noise "
    "or input image from a caller."
)
API_ADVICE = "The api exposure passed, so serving the model through an API, with private weights, is within the limits."
SHIFT_ADVICE = (
    "Treat the model as if it may leak. Audit it again with more images, and with a holdout from the same source and "
    "subjects as the members: `noiseprobe split` draws one at random before training."
)
# The two forms of the sample-size projection in `stats.reasons`.
PROJECTION_PATTERN = re.compile(
    r"about (?P<size>[\d,]+) independent images in each set would give a (?P<verdict>pass|fail)"
    r"|no practical number of images would give"
)


def build_recommendations(result: Result) -> list[str]:
    """Return what to do with this model, and then how to obtain a verdict or a better model."""
    match result.verdict:
        case "pass":
            return _advise_on_pass(result)
        case "fail":
            return _advise_on_fail(result)
        case "inconclusive":
            return [*_advise_on_release(result), *_advise_on_claim(result), *_advise_on_inconclusive(result)]


def _advise_on_pass(result: Result) -> list[str]:
    subject = "The models of this recipe are" if result.pool else "The model is"
    steps = [
        f"{subject} within this policy's limits for the {result.exposure} exposure. Use that as evidence in the "
        "release decision, together with what was not tested. It is not an approval."
    ]
    if has_learned_nothing(result):
        steps = [
            "Do not count this pass as a success of the training method: the model has no measurable gain.",
            *_advise_on_retraining(result, "Retrain it so that it learns from the images."),
            *steps,
        ]
    if result.verdicts.get("weights") != "pass":
        if result.exposure == "prompt":
            steps += _advise_on_serving(result)
        cause = "they leak" if has_leak(result, "weights") else "the weights exposure has not passed"
        steps.append(f"Do not release its weights: {cause}.")
    return [
        *steps,
        *_advise_on_claim(result),
        "Keep this report with the decision, and audit again after any further training.",
    ]


def _advise_on_fail(result: Result) -> list[str]:
    causes = list_fail_causes(result)
    steps = [*_advise_on_release(result), *_advise_on_claim(result)]
    if is_confounded(result):
        steps.append(SHIFT_ADVICE)
    if has_leak(result):
        goal = "Retrain it so that it memorizes less" + (" and generalizes better." if "utility" in causes else ".")
        steps += _advise_on_retraining(result, goal)
        risk = "anyone who has one of the images can confirm that it was used"
        if "copies" in causes:
            risk = f"training images can be extracted from it, and that {risk}"
        steps.append(
            f"If it is already released, assume that {risk}, and assess what that reveals about the people concerned."
        )
    elif "utility" in causes:
        names = " and ".join(list_missed_minimums(result))
        steps += _advise_on_retraining(result, f"Retrain it so that it learns enough to reach {names}.")
    return steps


def _advise_on_claim(result: Result) -> list[str]:
    if not (result.privacy and result.privacy.is_refuted):
        return []
    return [
        "Do not state the claimed epsilon anywhere. Check that the model had no other training on these images, and "
        "that --group-by was the same in training and in the audit."
    ]


def _advise_on_release(result: Result) -> list[str]:
    """Return what the verdicts allow, given that the gated exposure did not pass."""
    if result.verdicts.get("weights") == "pass":
        return ["The weights exposure passed, and its attacker is the strongest. Gate on it with --exposure weights."]
    if has_leak(result, "weights") or has_leak(result):
        step = "Do not release the model's weights, or share them with anyone who may not see the training images."
    else:
        step = "Do not release the model's weights based on this audit."
    return [step, *_advise_on_serving(result)]


def _advise_on_serving(result: Result) -> list[str]:
    if result.verdicts.get("api") == "pass":
        caveat = (
            " The leak is still in the model, and a stronger attack may detect it, so refuse caller-chosen noise if "
            "the service does not need it."
        )
        return [API_ADVICE + (caveat if has_leak(result, "weights") else "")]
    if result.verdicts.get("prompt") == "pass":
        return [PROMPT_ADVICE]
    if has_leak(result, "prompt"):
        return ["Do not serve it to untrusted users: it leaks to prompts alone, so refusing their noise does not help."]
    if has_leak(result, "api"):
        return [
            "Do not serve it to untrusted users: it leaks to callers who choose the initial noise, and the prompt "
            "exposure has not passed."
        ]
    return ["Do not serve it to untrusted users based on this audit either: no exposure has passed."]


def _advise_on_inconclusive(result: Result) -> list[str]:
    if failed_controls := find_failed_controls(result.controls):
        return [*dict.fromkeys(control.detail for control in failed_controls), "Then run the audit again."]
    if not result.counts.members:
        return [
            "Treat a flag as evidence of use, not as proof: it is valid only if the candidates come from the same "
            "source as the holdout. An image without a flag may still have been used."
        ]
    if is_confounded(result):
        return [SHIFT_ADVICE]
    steps = []
    attacks = select_deciding_attacks(result, result.exposure).values()
    has_undetermined_control = any(control.held is None and control.auc is not None for control in result.controls)
    if projection := _find_projection(result):
        steps += _advise_on_projection(result, projection["verdict"], projection["size"])
    elif has_undetermined_control and (pass_size := estimate_pass_size(result.policy)):
        is_small = min(result.counts.member_units, result.counts.holdout_units or pass_size) < pass_size
        size = f" A pass usually needs about {pass_size:,} in each set." if is_small else ""
        steps.append(_advise_on_more_images(result) + size)
    if find_unmet_minimums(result.utility, result.policy):
        steps.append(
            "The gains are not shown to reach the policy's minimums. Measure any that is missing; for one that is too "
            "close, use a larger holdout or a model that learns more."
        )
    has_missing_scores = any(attack.auc is None for attack in attacks)
    if not steps or has_missing_scores or result.exposure in result.blocked_exposures:
        steps.append("Resolve each reason that is listed under “Why this verdict”, and run the audit again.")
    return steps


def _advise_on_projection(result: Result, verdict: str | None, size: str | None) -> list[str]:
    """Return the steps for a projected `verdict` at `size` images, both None if no size is conclusive."""
    if verdict == "pass":
        steps = [f"{_advise_on_more_images(result)} At these metrics, a pass needs about {size} in each set."]
        if not _can_harden(result):
            return steps
        return [*steps, *_list_defenses(result, "Or retrain it so that it is further from the limits.")]
    outlook = "would most likely give a fail" if verdict else "would not give a verdict"
    goal = f"Treat the model as if it may leak: at these metrics, more images {outlook}. Retrain it to memorize less."
    return _advise_on_retraining(result, goal)


def _advise_on_more_images(result: Result) -> str:
    if result.pool or not result.counts.holdout:
        return (
            "Audit more independent images: audit other models that were trained with the same recipe, and combine "
            "the audits with `noiseprobe pool`."
        )
    return "Audit more independent images, drawn at random from one source before training."


def _advise_on_retraining(result: Result, goal: str) -> list[str]:
    """Return the ways to reach `goal` that the number of images allows."""
    if _can_harden(result):
        return _list_defenses(result, goal)
    if "pass" in (result.verdict, result.leakage_verdict):  # so the sample is large enough
        return [f"{goal} Then audit the new model."]
    pass_size = estimate_pass_size(result.policy)
    # A projection in the reasons is the report's one sample size.
    size = f"about {pass_size:,}" if pass_size and not _find_projection(result) else "more"
    requirement = f"a pass usually needs {size} independent images in each set"
    if _count_units_per_model(result) < get_min_holdout_size(result.policy.fpr):
        method = "" if list_missed_minimums(result) or has_learned_nothing(result) else " Train for fewer steps."
        return [
            f"{goal}{method} Use more images if you can, and audit the new model.",
            f"No defense gives a pass on so few images: {requirement}. Restrict such a model to those who may see its "
            "images. `noiseprobe pool` gives a verdict on a recipe from many such models.",
        ]
    return [*_list_defenses(result, goal, can_search=False), f"Collect more images too: {requirement}."]


def _list_defenses(result: Result, goal: str, *, can_search: bool = True) -> list[str]:
    used_defense = get_recorded_defense(result)
    commands = ", or ".join(command for name, command in DEFENSE_COMMANDS.items() if name != used_defense)
    history = (
        f" Its training record says that it already used {used_defense}." if used_defense not in (None, "none") else ""
    )
    manual_step = f"{commands}. Then audit the new model."
    if not can_search:
        return [f"{goal}{history} Use {manual_step}"]
    return [
        f"{goal}{history} {HARDEN_COMMAND} splits DATA, searches defenses, and returns the most useful model that "
        "passes, if any does.",
        f"To choose a defense yourself, use {manual_step}",
    ]


def _find_projection(result: Result) -> re.Match[str] | None:
    return next(filter(None, map(PROJECTION_PATTERN.search, result.reasons)), None)


def _count_units_per_model(result: Result) -> float:
    """Return the independent images of one model, including any training images that were not audited."""
    counts = result.counts
    member_units = counts.member_units * max(1, get_recorded_image_count(result) / max(1, counts.members))
    return (member_units + counts.holdout_units) / (result.pool.audits if result.pool else 1)


def _can_harden(result: Result) -> bool:
    pass_size = estimate_pass_size(result.policy)
    return pass_size is not None and _count_units_per_model(result) >= pass_size / FINAL_FRACTION
