"""The causes of a result's verdicts, from which headlines and advice are selected."""

from typing import Literal

from scipy import special

from noiseprobe.config.types import Exposure, is_allowed
from noiseprobe.schemas.result import NEAREST_SAMPLE, AttackResult, Control, Result
from noiseprobe.stats.copies import assess_copies
from noiseprobe.stats.utility import find_unmet_minimums

FailCause = Literal["copies", "membership", "epsilon", "utility"]


def list_fail_causes(result: Result, exposure: Exposure | None = None) -> list[FailCause]:
    """Return why `exposure`, by default the gated one, fails, the most serious cause first. Empty unless it fails."""
    exposure = exposure or result.exposure
    if (result.verdict if exposure == result.exposure else result.verdicts.get(exposure)) != "fail":
        return []
    leakage_verdict = result.leakage_verdict if exposure == result.exposure else None
    if leakage_verdict in ("pass", "inconclusive"):
        return ["utility"]
    counts, extraction = result.counts, result.extraction
    is_cause: dict[FailCause, bool] = {
        "copies": bool(extraction and assess_copies(extraction, exposure, counts.members, counts.holdout)[0]),
        "membership": any(not _could_be_shift(result, attack) for attack in _list_exceeding_attacks(result, exposure)),
        "epsilon": bool(result.privacy and result.privacy.is_refuted),
        "utility": bool(list_missed_minimums(result)),
    }
    causes = [cause for cause, applies in is_cause.items() if applies]
    is_unexplained = not causes or (causes == ["utility"] and leakage_verdict == "fail")
    return ["membership", *causes] if is_unexplained else causes


def has_leak(result: Result, exposure: Exposure | None = None) -> bool:
    """Return whether `exposure` fails for a copy, or for an attack that exceeds a limit."""
    return not {"copies", "membership"}.isdisjoint(list_fail_causes(result, exposure))


def is_confounded(result: Result) -> bool:
    """Return whether an attack exceeds a limit, but a shift control prevents attributing that to a leak."""
    has_open_control = any(
        control.held is None or (control.kind == "shift" and not control.held) for control in result.controls
    )
    return has_open_control and bool(_list_exceeding_attacks(result, result.exposure)) and not has_leak(result)


def has_learned_nothing(result: Result) -> bool:
    return result.utility is not None and result.utility.has_learned is False


def list_missed_minimums(result: Result) -> list[str]:
    """Return the names of the policy's utility minimums that the gains are significantly below."""
    return [f"min_{unmet.gain}" for unmet in find_unmet_minimums(result.utility, result.policy) if unmet.is_violated]


def select_deciding_attacks(result: Result, exposure: Exposure) -> dict[str, AttackResult]:
    """Return the attacks on which the verdict for `exposure` depends."""
    return {
        name: attack
        for name, attack in result.all_attacks.items()
        # An attack that needs only prompts is recorded as an api attack, so only the reasons show that it counted.
        if is_allowed(attack.exposure, exposure)
        or (exposure == result.exposure and any(reason.startswith(f"{name}: ") for reason in result.reasons))
        if name != NEAREST_SAMPLE or exposure == "prompt" or attack.standing == "outside"
    }


def find_strongest_attack(result: Result) -> str | None:
    """Return the name of the strongest of `result.attacks` that the gated exposure allows."""
    attacks = select_deciding_attacks(result, result.exposure)
    return select_strongest_attack({name: attack for name, attack in attacks.items() if name in result.attacks})


def select_strongest_attack(attacks: dict[str, AttackResult]) -> str | None:
    """Return the name of the attack whose AUC is furthest from chance. One that exceeds a limit ranks first."""
    sort_keys = {
        name: (attack.standing == "outside", abs(attack.auc - 0.5))
        for name, attack in attacks.items()
        if attack.auc is not None
    }
    return max(sort_keys, key=sort_keys.__getitem__, default=None)


def find_failed_controls(controls: list[Control]) -> list[Control]:
    return [control for control in controls if control.held is False]


def _list_exceeding_attacks(result: Result, exposure: Exposure) -> list[AttackResult]:
    return [attack for attack in select_deciding_attacks(result, exposure).values() if attack.standing == "outside"]


def _could_be_shift(result: Result, attack: AttackResult) -> bool:
    """Apply the rule of `stats.verdict` for confounding controls to the stored metrics of `attack`."""
    separation = 0.5 + abs((attack.auc or 0) - 0.5)
    if interval := attack.tpr_interval[f"{result.policy.fpr:g}"]:
        distance = special.ndtri(interval[0]) - special.ndtri(result.policy.fpr)
        separation = max(separation, float(special.ndtr(distance / 2**0.5)))
    return any(
        control.held is False or (control.held is None and (control.max_shift_auc or 1) >= separation)
        for control in result.controls
        if control.kind == "shift"
    )
