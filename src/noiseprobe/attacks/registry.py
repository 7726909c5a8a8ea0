"""Resolution of attack names and presets to `Attack` instances."""

import pkgutil
from collections.abc import Iterable

from noiseprobe.attacks.base import DEFAULT_STEERING, Attack, AuxiliaryAttack
from noiseprobe.config.attacks import ATTACKS, PRESET_ATTACKS, SECOND_STAGE_ATTACKS
from noiseprobe.config.spec import InspectionSpec
from noiseprobe.config.types import Preset
from noiseprobe.diffusion.settings import SamplingConfig
from noiseprobe.errors import InputError
from noiseprobe.measurements.measurement import Measurement
from noiseprobe.measurements.queries import include_sources
from noiseprobe.models.model_ref import ModelRef

ATTACK_CLASSES: dict[str, type[Attack]] = {
    name: pkgutil.resolve_name(f"noiseprobe.attacks.{attack.class_path}") for name, attack in ATTACKS.items()
}
AUXILIARY_ATTACKS = tuple(
    name for name, attack_class in ATTACK_CLASSES.items() if issubclass(attack_class, AuxiliaryAttack)
)
PRESETS: dict[Preset, tuple[str, ...]] = {
    **PRESET_ATTACKS,
    "thorough": tuple(name for name in ATTACKS if name not in AUXILIARY_ATTACKS),
}
NEEDS_WEIGHTS_MESSAGE = "needs the target's weights, but the target is an endpoint, which returns only images"


def select_attacks(
    spec: InspectionSpec, steering: SamplingConfig = DEFAULT_STEERING, *, captioned: bool = True
) -> dict[str, Attack]:
    """Create the first stage of the attacks that `spec` names, or else of the applicable attacks of its preset.

    Args:
        spec: The audit's settings.
        steering: As in `Attack`.
        captioned: Whether the audited model is text-conditional.

    Raises:
        InputError: If a named attack is unknown or not applicable, or the attacks cannot test `spec.exposure`.
    """
    names = spec.attacks or (*PRESETS[spec.preset], *(AUXILIARY_ATTACKS if spec.aux else ()))
    if unknown_names := [name for name in names if name not in ATTACKS]:
        choices = ", ".join(ATTACKS)
        raise InputError(*(f"--attack {name}: no such attack; choose from {choices}" for name in unknown_names))
    if spec.is_remote and spec.exposure == "weights":
        raise InputError(f"--exposure weights: {NEEDS_WEIGHTS_MESSAGE}")
    unmet_requirements = {
        name: message for name in names if (message := _find_unmet_requirement(name, spec, captioned=captioned))
    }
    if unmet_requirements and spec.attacks:
        raise InputError(*(f"--attack {name}: {message}" for name, message in unmet_requirements.items()))
    first_stage_names = (SECOND_STAGE_ATTACKS.get(name, name) for name in names if name not in unmet_requirements)
    attacks = create_attacks(first_stage_names, spec, steering)
    if spec.exposure == "api" and all(attack.exposure != "api" for attack in attacks.values()):
        raise InputError("--exposure api needs an api attack, such as --attack probe")
    return attacks


def create_attacks(names: Iterable[str], spec: InspectionSpec, steering: SamplingConfig) -> dict[str, Attack]:
    return {name: ATTACK_CLASSES[name](spec, steering) for name in names}


def select_second_stage(spec: InspectionSpec, base: ModelRef, first_stage: Iterable[Attack]) -> list[str]:
    """Return the names of the second-stage attacks: one for each exposure that `first_stage` tests."""
    if base.adapters:  # A notice prevents a pass.
        return []
    exposures = {attack.exposure for attack in first_stage}
    return [
        name
        for name in SECOND_STAGE_ATTACKS
        if ATTACK_CLASSES[name].exposure in exposures and not _find_unmet_requirement(name, spec, captioned=True)
    ]


def is_second_stage_requested(spec: InspectionSpec) -> bool:
    """Return whether `spec` selects a second-stage attack itself, which then runs even after a fail."""
    return any(name in SECOND_STAGE_ATTACKS for name in spec.attacks or PRESETS[spec.preset])


def list_attack_measurements(attacks: Iterable[Attack]) -> list[Measurement]:
    """Return the measurements of `attacks` and their sources without duplicates, each after its source."""
    return include_sources(
        measurement
        for attack in attacks
        for requests in (attack.get_measurements(), attack.get_auxiliary_measurements())
        for measurement in requests.values()
    )


def _find_unmet_requirement(name: str, spec: InspectionSpec, *, captioned: bool) -> str | None:
    if spec.is_remote and ATTACK_CLASSES[name].exposure == "weights":
        return NEEDS_WEIGHTS_MESSAGE
    if spec.is_remote and spec.exposure == "prompt" and not ATTACK_CLASSES[name].is_prompt_only:
        return "needs to choose the initial noise, which is not sent to an endpoint with --exposure prompt"
    if ATTACK_CLASSES[name].requires_captions and not captioned:
        return "needs a text-conditional model"
    if name in AUXILIARY_ATTACKS and not spec.aux:
        return "needs --aux: images from the members' distribution that the target was not trained on"
    if name in SECOND_STAGE_ATTACKS and not spec.reference_models:
        return "needs reference models, but --reference-models is 0"
    if name in SECOND_STAGE_ATTACKS and spec.inversion_model:
        return "needs the true base to train reference models, so it cannot be used with --inversion-model"
    return None
