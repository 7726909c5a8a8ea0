"""The typed settings of each command, validated once at the entry point."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, PositiveInt, model_validator

from noiseprobe.config import defaults
from noiseprobe.config.defenses import DefenseName
from noiseprobe.config.parsing import normalize_setting_names, read_settings
from noiseprobe.config.settings import Policy, Settings, select_limits
from noiseprobe.config.sizes import format_resolution, parse_sizes
from noiseprobe.config.types import (
    Distance,
    Exposure,
    Precision,
    PredictionType,
    Preset,
    SchedulerName,
    SsCriterion,
    StudyKind,
    Trainer,
)
from noiseprobe.errors import InputError

MAX_CAPTION_CHARACTERS = 10_000
MAX_POOLED_AUDITS = 100_000
MAX_TEACHERS = 16

# Fine-tuning and the audit of its model must use the same values for these.
PREPROCESSING_SETTINGS = {
    "resolution",
    "trainer",
    "bucket_step",
    "plain_folders",
    "prompt",
    "caption_column",
    "group_by",
}
# These describe the target, and override what its files record.
MODEL_SETTINGS = {"lora_scale", "prediction_type", "clip_skip", "conditioning"}
DATASET_SETTINGS = ("members", "holdout", "candidates", "aux")
# These determine where and how an audit runs, not what it measures.
EXECUTION_SETTINGS = {
    "out",
    "store",
    "batch_size",
    "shard_images",
    "device",
    "compile",
    "endpoint_concurrency",
    "endpoint_plain_http",
}


def is_endpoint(location: object) -> bool:
    return str(location).lower().startswith(("http://", "https://"))


def _validate_local_path(path: Path) -> Path:
    if re.match(r"[a-z0-9]{2,}:/", path.as_posix()):
        raise ValueError("it must be a local path")
    return path.expanduser()


def _wrap_single_name(value: Any) -> Any:
    return (value,) if isinstance(value, str) else value


def _validate_replica_count(count: int) -> int:
    if count == 1:
        raise ValueError("it must be 0 or at least 2, so that each image is both in and out of training")
    return count


LocalPath = Annotated[Path, AfterValidator(_validate_local_path)]
Location = Annotated[
    str, BeforeValidator(lambda value: str(value) if isinstance(value, Path) else value), Field(min_length=1)
]
Locations = Annotated[
    tuple[Location, ...], BeforeValidator(lambda value: (value,) if isinstance(value, str | Path) else value)
]
AttackNames = Annotated[tuple[str, ...], BeforeValidator(_wrap_single_name)]
ModelName = Annotated[str, Field(pattern=r"^[^/:@]+$")]
Resolution = Annotated[int | str, BeforeValidator(lambda value: format_resolution(parse_sizes(value)))]
StepCount = Annotated[int, Field(ge=1, le=1000)]
Guidance = Annotated[float, Field(ge=1)]
Seed = Annotated[int, Field(ge=0)]
Prompt = Annotated[str, Field(max_length=MAX_CAPTION_CHARACTERS)]
Device = Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")]


class RunIdentity(Settings):
    """The MLflow run to log to. Steps with the same `key` share one run."""

    title: str
    key: str | None = None
    parent: str | None = None
    pipeline_run: str | None = None


class OutputSpec(Settings):
    out: LocalPath


class TrainingSettings(Settings):
    """The hyperparameters of a fine-tune, a shadow model or the models of a defense study."""

    defense: DefenseName = defaults.DEFENSE
    ss_criterion: SsCriterion = defaults.SS_CRITERION
    ss_threshold: float | None = Field(None, gt=0)
    teachers: int = Field(defaults.TEACHERS, ge=2, le=MAX_TEACHERS)
    epsilon: float | None = Field(None, gt=0, le=100)
    delta: float | None = Field(None, gt=0, lt=1)
    noise_draws: int = Field(defaults.NOISE_DRAWS, ge=1, le=256)
    ema: bool = False
    lora_rank: PositiveInt | None = None
    epochs: PositiveInt = defaults.EPOCHS
    steps: PositiveInt | None = None
    batch_size: PositiveInt | None = None
    learning_rate: float | None = Field(None, gt=0)
    gradient_checkpointing: bool = False

    @model_validator(mode="after")
    def _require_dp_sgd(self) -> Self:
        if (self.epsilon or self.delta) and self.defense != "dp-sgd":
            raise InputError("--epsilon and --delta require --defense dp-sgd; without it, there is no guarantee")
        return self


class ReferenceSettings(Settings):
    """Hyperparameters of reference models and replicas. Each one replaces the recorded or the default value."""

    epochs: float | None = Field(None, gt=0)
    batch_size: PositiveInt | None = None
    learning_rate: float | None = Field(None, gt=0)
    lora_rank: PositiveInt | None = None


class ModelSpec(Settings):
    """The settings that auditing and fine-tuning share: the base model, the preprocessing and the runtime."""

    base: Location | None = None
    base_config: Location | None = None
    resolution: Resolution | None = None
    trainer: Trainer | None = None
    bucket_step: PositiveInt | None = None
    plain_folders: bool = False
    prompt: Prompt | None = None
    caption_column: str | None = None
    group_by: str | None = None
    seed: Seed = defaults.SEED
    batch_size: PositiveInt | None = None
    device: Device = defaults.DEVICE
    precision: Precision = defaults.PRECISION
    store: Location | None = None


class InspectionSpec(ModelSpec):
    """An audit's settings, with `target` and `out` optional, for `inspect`."""

    out: LocalPath | None = None
    target: Location | None = None
    members: Location | None = None
    holdout: Location | None = None
    candidates: Location | None = None
    aux: Location | None = None
    shadow: TrainingSettings | None = None
    reference_models: int = Field(defaults.REFERENCE_MODELS, ge=0, le=16, multiple_of=2)
    reference: ReferenceSettings | None = None
    replicas: Annotated[int, Field(ge=0, le=16), AfterValidator(_validate_replica_count)] = defaults.REPLICAS
    extraction_samples: int | None = Field(None, ge=0, le=1_000_000)
    extractor: Location = defaults.EXTRACTOR
    extractor_size: int | None = Field(None, ge=8, le=1024)
    preset: Preset = defaults.PRESET
    attacks: AttackNames = ()
    exposure: Exposure = defaults.EXPOSURE
    policy: Policy = Policy()
    inversion_steps: StepCount = defaults.INVERSION_STEPS
    inversion_guidance: Guidance = 1.0
    sampling_steps: StepCount = defaults.SAMPLING_STEPS
    guidance: Guidance = defaults.GUIDANCE
    scheduler: SchedulerName = defaults.SCHEDULER
    plus_steps: StepCount | None = None
    distance: Distance = defaults.DISTANCE
    loss_timesteps: tuple[Annotated[int, Field(ge=0, lt=1000)], ...] = Field((100, 200, 300, 400), min_length=1)
    shard_images: PositiveInt | None = None
    compile: bool = False
    lora_scale: float | None = Field(None, gt=0)
    prediction_type: PredictionType | None = None
    clip_skip: PositiveInt | None = None
    conditioning: dict[str, Any] | None = None  # fields of `ConditioningSettings`
    inversion_model: Location | None = None
    captioner: Location | None = None
    endpoint_concurrency: int = Field(4, ge=1, le=256)
    endpoint_plain_http: bool = False

    @property
    def is_remote(self) -> bool:
        return is_endpoint(self.target)

    @model_validator(mode="before")
    @classmethod
    def _apply_endpoint_exposure(cls, settings: Any) -> Any:
        """Default `exposure` to `api` if the target is an endpoint, whose weights are unavailable."""
        is_remote = isinstance(settings, dict) and is_endpoint(settings.get("target"))
        return {"exposure": "api"} | settings if is_remote else settings


class AuditSpec(InspectionSpec):
    out: LocalPath
    target: Location


class FinetuneSpec(ModelSpec, TrainingSettings):
    out: LocalPath
    base: Location
    data: Location
    validation: Location | None = None
    checkpoint_steps: PositiveInt | None = None
    checkpoint_uri: str | None = Field(None, pattern="^s3://")
    snapshots: int = Field(defaults.SNAPSHOTS, ge=0, le=100)
    processes: PositiveInt = defaults.PROCESSES
    register_as: ModelName | None = None
    holdout: Location | None = None
    run: RunIdentity | None = None


class HardenSpec(InspectionSpec):
    """A search's settings. Those of an audit apply to its audits, except `batch_size`, which applies to training."""

    out: LocalPath
    base: Location
    data: Location
    budget: int = Field(defaults.BUDGET, ge=1, le=100)
    defense: Annotated[tuple[DefenseName, ...], BeforeValidator(_wrap_single_name)] = ()
    lora_rank: PositiveInt | None = None
    epochs: PositiveInt = defaults.EPOCHS
    learning_rate: float | None = Field(None, gt=0)
    gradient_checkpointing: bool = False
    register_as: ModelName | None = None

    @model_validator(mode="before")
    @classmethod
    def _reject_audit_inputs(cls, settings: Any) -> Any:
        names = ("target", "members", "holdout", "candidates", "inversion_model", "captioner", *sorted(MODEL_SETTINGS))
        if name := next((name for name in names if isinstance(settings, dict) and settings.get(name)), None):
            raise InputError(f"setting '{name}': does not apply to harden, which splits --data and trains the targets")
        return settings


class SplitSpec(OutputSpec):
    data: Location
    holdout_fraction: float = Field(defaults.HOLDOUT_FRACTION, gt=0, lt=1)
    plain_folders: bool = False
    group_by: str | None = None
    seed: Seed = defaults.SEED


class PurgeSpec(Settings):
    data: Location | None = None
    older_than: float | None = Field(None, ge=0)  # in days
    store: Location | None = None
    yes: bool = False


class EvaluateSpec(OutputSpec):
    scores: LocalPath
    attacks: AttackNames = ()
    group_by: str | None = None
    exposure: Exposure = defaults.SCORES_EXPOSURE
    policy: Policy = Policy()


class PoolSpec(OutputSpec):
    audits: Annotated[Locations, Field(min_length=2, max_length=MAX_POOLED_AUDITS)]
    exposure: Exposure = defaults.EXPOSURE
    policy: Policy = Policy()


def _parse_vary(vary: Any) -> Any:
    """Return the values of each swept setting, from one or more `NAME=A,B` strings or from a mapping of lists."""
    if not isinstance(vary, dict):
        parts = (str(assignment).partition("=") for assignment in ([vary] if isinstance(vary, str) else vary))
        vary = {name.strip(): [value.strip() for value in values.split(",") if value] for name, _, values in parts}
    return normalize_setting_names(vary)


class StudySpec(OutputSpec):
    """A study's settings. Extra settings are passed to each row's audit, and validated when its spec is built."""

    model_config = ConfigDict(extra="allow")

    kind: StudyKind
    models: Locations = ()
    vary: Annotated[dict[str, Annotated[list[Any], Field(min_length=1)]], BeforeValidator(_parse_vary)] = {}
    training: TrainingSettings = TrainingSettings()

    @property
    def audit_settings(self) -> dict[str, Any]:
        return self.model_extra or {}

    @model_validator(mode="after")
    def _validate_limits(self) -> Self:
        """Reject invalid limits up front. They stay in `audit_settings`, since each row may have its own policy."""
        Policy.model_validate(select_limits(self.audit_settings))
        return self


def find_path_setting(name: str, settings: Mapping[str, Any]) -> Path | None:
    """Return the local path `name` from `settings` or their config file, without validating any other setting."""
    try:
        value = settings.get(name)
        if value is None and settings.get("config"):
            value = read_settings(Path(settings["config"]).expanduser()).get(name)
        return OutputSpec.build(out=value).out
    except InputError:
        return None
