"""The fine-tunes that `harden` tries, in the order in which its budget admits them."""

from typing import Any, NamedTuple

from noiseprobe.config.defenses import DefenseName
from noiseprobe.config.spec import HardenSpec
from noiseprobe.errors import InputError
from noiseprobe.schemas.hardening import Candidate
from noiseprobe.training.defenses.bias_only import LEARNING_RATE_FACTOR
from noiseprobe.training.defenses.registry import requires_captions

BASELINE = Candidate(name="undefended", settings={"defense": "none"})


class Variant(NamedTuple):
    """A defense, and its strength: for dp-sgd its epsilon, and otherwise its steps over the baseline's best step."""

    defense: DefenseName
    level: float


# The first ones cover a wide range with the defenses that kept the most utility. The others fill the gaps.
VARIANTS = (
    Variant("bias-only", 1 / 8),
    Variant("distill", 1 / 8),
    Variant("bias-only", 1 / 2),
    Variant("bias-only", 1 / 32),
    Variant("distill", 1 / 2),
    Variant("none", 1 / 32),
    Variant("none", 1 / 8),
    Variant("dp-sgd", 4),
    Variant("bias-only", 1 / 4),
    Variant("bias-only", 1 / 16),
    Variant("distill", 1),
    Variant("distill", 1 / 4),
    Variant("distill", 1 / 16),
    Variant("none", 1 / 16),
    Variant("bias-only", 1),
    Variant("dp-sgd", 1),
    *(Variant(defense, 1 / 2**power) for power in (3, 5, 1) for defense in ("distill-samples", "ss-e+augment")),
    *(Variant(defense, 1 / 2**power) for power in (3, 5, 1) for defense in ("augment", "ss-e")),
)


def list_candidates(spec: HardenSpec, baseline: Candidate, *, is_conditional: bool) -> list[Candidate]:
    """Return the candidates that follow `baseline`, the result of the undefended fine-tune."""
    candidates: dict[str, Candidate] = {}
    for defense, level in VARIANTS:
        if defense not in (spec.defense or [defense]) or _find_conflict(spec, defense, is_conditional=is_conditional):
            continue
        settings: dict[str, Any] = {"defense": defense}
        if defense == "dp-sgd":  # A plain fine-tune's batch size and learning rate do not suit it.
            name = f"dp-sgd-epsilon-{level:g}"
            settings |= {"epsilon": level, "batch_size": None, "learning_rate": None}
        elif baseline.best_step:  # Otherwise it diverged, and so would this candidate.
            settings["steps"] = max(1, round(level * baseline.best_step))
            name = f"{'undefended' if defense == 'none' else defense}-{settings['steps']}-steps"
            if defense == "bias-only" and spec.learning_rate:
                settings["learning_rate"] = LEARNING_RATE_FACTOR * spec.learning_rate
        else:
            continue
        candidates[name] = Candidate(name=name, settings=settings)
    return list(candidates.values())[: spec.budget - 1]


def check_defenses(spec: HardenSpec, *, is_conditional: bool) -> None:
    """Raise an InputError if `spec` names a defense that its other settings rule out."""
    for defense in spec.defense:
        if conflict := _find_conflict(spec, defense, is_conditional=is_conditional):
            raise InputError(f"--defense {defense} {conflict}")


def _find_conflict(spec: HardenSpec, defense: DefenseName, *, is_conditional: bool) -> str | None:
    if requires_captions(defense) and not is_conditional:
        return f"requires a text-conditional model, but {spec.base} takes no captions"
    if defense == "bias-only" and spec.lora_rank:
        return "does not apply to a LoRA"
    return "does not support --precision fp16" if defense == "dp-sgd" and spec.precision == "fp16" else None
