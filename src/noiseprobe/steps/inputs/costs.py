"""Estimates of an audit's work with an empty store, for `inspect` and the progress messages."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import chain

from noiseprobe.attacks.base import Attack
from noiseprobe.attacks.registry import list_attack_measurements
from noiseprobe.attacks.replica import redirect_attacks, redirect_measurement
from noiseprobe.config.spec import InspectionSpec
from noiseprobe.config.types import ROLES, Role
from noiseprobe.controls.positive import select_controlled_attacks
from noiseprobe.extraction.sampling import get_sample_budget, get_sample_measurements
from noiseprobe.measurements.measurement import Measurement
from noiseprobe.models.model_ref import ModelRef
from noiseprobe.references.planning import POSITIVE_CONTROL_IMAGE_COUNT
from noiseprobe.references.recipe import POSITIVE_CONTROL_RECIPE, select_recipe, select_replica_recipe
from noiseprobe.schemas.provenance import LoraSummary
from noiseprobe.schemas.record import Record


class SecondStageCost(Record):
    """The work of the second stage. `inspect --json` reports it."""

    attacks: list[str]
    reference_models: int
    recipe: str
    recipe_from: str
    replicas: int = 0  # Without a recorded recipe, `training_samples` has the limit at which their training ends.
    positive_control: bool
    training_samples: int  # forward and backward passes of one image, over all models
    denoiser_calls: int  # over all local models
    requests: int  # to an endpoint

    def describe(self) -> str:
        replicas = f"{self.replicas} replicas, " if self.replicas else ""
        control = " and a positive control" if self.positive_control else ""
        requests = f" and {self.requests:,} requests" if self.requests else ""
        return (
            f"{self.training_samples:,} training samples for {replicas}{self.reference_models} reference models"
            f"{control}, then {self.denoiser_calls:,} denoiser calls{requests} ({', '.join(self.attacks)}). The "
            f"references are {self.recipe}, from {self.recipe_from}"
        )


def count_denoiser_calls(
    measurements: Iterable[Measurement], models: Mapping[Role, ModelRef], image_counts: Mapping[str, int]
) -> Counter[str]:
    """Return the calls of each role, or the requests to an endpoint. A role without a model counts like the base.

    `image_counts` has the size of each dataset that a measurement names.
    """
    call_counts: Counter[str] = Counter(dict.fromkeys(ROLES, 0))
    for measurement in measurements:
        if measurement.role != "extractor":
            model, query = models.get(measurement.role, models["base"]), measurement.query
            is_guided = measurement.role == "guided"  # one call on each model
            uses_cfg = model.family_info.uses_cfg(model.index) and not is_guided
            calls_per_image = (
                query.generated_image_count if model.is_remote else query.count_denoiser_calls(uses_cfg=uses_cfg)
            )
            image_count = image_counts[measurement.dataset]
            for role in ROLES if is_guided else [measurement.role]:
                call_counts[role] += calls_per_image * min(image_count, measurement.image_limit or image_count)
    return call_counts


def estimate_second_stage(
    spec: InspectionSpec,
    models: Mapping[Role, ModelRef],
    target_lora: LoraSummary | None,
    first_stage: Mapping[str, Attack],
    second_stage: Mapping[str, Attack],
    image_count: int,
    *,
    has_positive_control: bool,
) -> SecondStageCost:
    recipe, source = select_recipe(spec, models.get("target"))
    completed = list_attack_measurements(first_stage.values())
    replica_count = 0 if spec.holdout else min(spec.replicas, image_count)
    attacks = chain(*redirect_attacks(second_stage, replica_count).values())
    pending = [item for item in list_attack_measurements(attacks) if item not in completed]
    call_counts = count_denoiser_calls(pending, models, {"audit": image_count})
    request_count = call_counts.pop("target") if spec.is_remote else 0
    sample_count = spec.reference_models * recipe.epochs * image_count / 2
    if replica_count:
        epochs = select_replica_recipe(spec, models.get("target"), target_lora, image_count)[0].epochs
        sample_count += epochs * image_count * (replica_count - 1)
        sampling = [redirect_measurement(get_sample_measurements(spec)["prompt"], 0)] * replica_count
        call_counts += count_denoiser_calls(sampling, models, {"audit": get_sample_budget(spec, image_count)})
    if has_positive_control:
        control_count = min(image_count, POSITIVE_CONTROL_IMAGE_COUNT)
        sample_count += POSITIVE_CONTROL_RECIPE.epochs * control_count / 2
        measurements = list_attack_measurements(select_controlled_attacks({**first_stage, **second_stage}).values())
        call_counts += count_denoiser_calls(measurements, {"base": models["base"]}, {"audit": control_count})
    return SecondStageCost(
        attacks=list(second_stage),
        reference_models=spec.reference_models,
        recipe=recipe.describe(),
        recipe_from=source,
        replicas=replica_count,
        positive_control=has_positive_control,
        training_samples=round(sample_count),
        denoiser_calls=call_counts.total(),
        requests=request_count,
    )
