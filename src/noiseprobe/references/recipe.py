"""The hyperparameters of reference models and replicas."""

from typing import Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt, ValidationError

from noiseprobe.config.defaults import TEACHERS
from noiseprobe.config.defenses import DefenseName
from noiseprobe.config.spec import MAX_TEACHERS, InspectionSpec
from noiseprobe.config.types import SsCriterion
from noiseprobe.models.model_ref import ModelRef
from noiseprobe.schemas.provenance import LoraSummary
from noiseprobe.schemas.record import Record

RecipeSource = Literal["the setting `reference`", "the training record", "the target's header", "the defaults"]
MAX_RECORDED_EPOCHS = 1000  # a record comes with the target, so it must not be able to make an audit arbitrarily long
# For replicas of a target that records no recipe. Its fit ends their training, normally long before either limit.
MIN_EPOCH_LIMIT, MIN_SAMPLE_LIMIT = 100, 20_000
MAX_REPLICA_RANK, REPLICA_BATCH_SIZE = 128, 4


class Recipe(Record):
    """How reference models are trained.

    The defaults need no knowledge of the target, and train lightly: an undertrained reference is still better than
    the base, whereas one that overfits much more than the target is worse.

    Attributes:
        epochs: The number of times that each training image is seen.
        batch_size: The images per step for each model. None selects the default of `finetune`.
        learning_rate: The peak learning rate. None selects `relative_learning_rate`.
        relative_learning_rate: The peak learning rate times the median input width of the denoiser's linear layers.
            With Adam, a layer's output changes in proportion to its width, so one value serves models of any size.
        lora_rank: The rank of the LoRA. None trains the whole denoiser.
        lora_layers: The layers of the LoRA: the attention projections, every linear and convolutional layer, or the
            denoiser's layers that the target's adapter changes.
    """

    epochs: PositiveFloat = 15
    batch_size: PositiveInt | None = None
    learning_rate: PositiveFloat | None = None
    relative_learning_rate: PositiveFloat = 0.06
    lora_rank: PositiveInt | None = 16
    lora_layers: Literal["attention", "all", "the target's"] = "all"
    defense: DefenseName = "none"
    ss_criterion: SsCriterion = "gap"
    ss_threshold: float | None = None
    # Their defaults are not serialized, so that the store keys and the seeds of other recipes stay the same.
    teachers: int | None = Field(default=None, ge=2, le=MAX_TEACHERS, exclude_if=lambda value: value is None)
    ema: bool = Field(default=False, exclude_if=lambda value: not value)

    def describe(self) -> str:
        return f"{self.describe_models()}, {self.epochs:.3g} epochs"

    def describe_models(self) -> str:
        kind = f"rank-{self.lora_rank} LoRAs on {self.lora_layers} layers" if self.lora_rank else "full fine-tunes"
        return kind + ("" if self.defense == "none" else f" with {self.defense}")


POSITIVE_CONTROL_RECIPE = Recipe(epochs=150, relative_learning_rate=0.2)  # overfits its few images


def select_recipe(spec: InspectionSpec, target: ModelRef | None) -> tuple[Recipe, RecipeSource]:
    """Return the recipe that `target` records or the default one, with each field of `spec.reference` applied."""
    recipe, source = _read_target_recipe(target)
    return _apply_overrides(spec, recipe, source)


def select_replica_recipe(
    spec: InspectionSpec, target: ModelRef | None, lora: LoraSummary | None, image_count: int
) -> tuple[Recipe, RecipeSource, bool]:
    """Return the recipe that is nearest to the target's, its source, and whether its epochs are the target's."""
    recipe, source = _read_target_recipe(target)
    has_epochs = source != "the defaults" or bool(spec.reference and spec.reference.epochs)
    if source != "the training record":
        is_adapter = bool(lora and target and target.family_info.denoiser in lora.parts)
        recipe = Recipe(
            epochs=recipe.epochs if has_epochs else max(MIN_EPOCH_LIMIT, MIN_SAMPLE_LIMIT / image_count),
            batch_size=REPLICA_BATCH_SIZE,
            relative_learning_rate=0.1,
            lora_rank=min(max(lora.ranks), MAX_REPLICA_RANK) if lora else recipe.lora_rank,
            lora_layers="the target's" if is_adapter else "all",
        )
    # Replicas stop at the target's fit, which is measured on the weights in training.
    recipe = recipe.model_copy(
        update={"ema": False} | ({"defense": "none", "teachers": None} if recipe.teachers else {})
    )
    return *_apply_overrides(spec, recipe, source), has_epochs


def _apply_overrides(spec: InspectionSpec, recipe: Recipe, source: RecipeSource) -> tuple[Recipe, RecipeSource]:
    if overrides := spec.reference.model_dump(exclude_none=True) if spec.reference else {}:
        return recipe.model_copy(update=overrides), "the setting `reference`"
    return recipe, source


def _read_target_recipe(target: ModelRef | None) -> tuple[Recipe, RecipeSource]:
    if not target:
        return Recipe(), "the defaults"
    if recipe := _parse_training_record(target.training_record):
        return recipe, "the training record"
    if epochs := target.metadata.epochs:
        # Another trainer's learning rate is specific to its optimizer and to its initialization of the LoRA.
        recipe = Recipe(epochs=min(epochs, MAX_RECORDED_EPOCHS), relative_learning_rate=0.2, lora_layers="attention")
        return recipe, "the target's header"
    return Recipe(), "the defaults"


def _parse_training_record(record: dict[str, Any]) -> Recipe | None:
    """Return None if `record` lacks a hyperparameter, or names a defense that this version does not have."""
    copied_names = ("learning_rate", "lora_rank", "defense", "ss_criterion", "ss_threshold", "teachers", "ema")
    try:
        batch_size = record["batch_size"] * record["processes"]
        recipe = Recipe(
            epochs=min(
                record.get("best_step", record["steps"]) * batch_size / record["image_count"], MAX_RECORDED_EPOCHS
            ),
            batch_size=batch_size,
            lora_layers="attention",
            **{name: record[name] for name in copied_names if name in record},
        )
    except (KeyError, TypeError, ZeroDivisionError, ValidationError):
        return None
    if recipe.defense == "dp-sgd":  # Its step count and learning rate would overfit a model that has no noise.
        return None
    if recipe.defense in ("distill", "distill-samples"):
        return recipe.model_copy(update={"defense": "distill", "teachers": recipe.teachers or TEACHERS})
    return recipe.model_copy(update={"teachers": None})
