"""The resolved settings that determine the result of a fine-tune."""

import math
from typing import Any, Self

from noiseprobe.config.defenses import DefenseName
from noiseprobe.config.sizes import Resolution, Size, format_resolution
from noiseprobe.config.spec import FinetuneSpec
from noiseprobe.config.types import SsCriterion
from noiseprobe.models.model_ref import ModelRef
from noiseprobe.schemas.privacy import PrivacyConfig
from noiseprobe.schemas.record import Record

# Stored fingerprints hash exactly these fields, so never change this set. Give a new field a default instead.
REQUIRED_FINGERPRINT_FIELDS = frozenset(
    {"resolution", "steps", "batch_size", "processes", "learning_rate", "lora_rank", "defense", "ss_threshold", "seed"}
)


def get_default_batch_size(size: Size) -> int:
    return 16 if max(size) <= 128 else 4


class TrainingConfig(Record):
    """The hyperparameters of a fine-tune. `batch_size` is per process. Field names are keys of noiseprobe.json."""

    resolution: Resolution
    steps: int
    batch_size: int
    processes: int
    learning_rate: float
    lora_rank: int | None
    defense: DefenseName
    ss_threshold: float | None
    ss_criterion: SsCriterion = "gap"
    teachers: int | None = None
    partition_digest: str | None = None  # identifies the teachers' training sets
    privacy: PrivacyConfig | None = None
    ema: bool = False
    validation_digest: str | None = None  # identifies the images for early stopping
    seed: int

    @classmethod
    def from_spec(cls, spec: FinetuneSpec, base: ModelRef, size: Size, image_count: int, process_count: int) -> Self:
        """Fill in the defaults of `spec`. The settings of a defense are left for `Defense.calibrate` to resolve."""
        batch_size = spec.batch_size or min(image_count, get_default_batch_size(size))
        return cls(
            resolution=format_resolution([size]),
            steps=spec.steps or math.ceil(spec.epochs * image_count / (batch_size * process_count)),
            batch_size=batch_size,
            processes=process_count,
            learning_rate=spec.learning_rate or (1e-5 if base.is_conditional and not spec.lora_rank else 1e-4),
            lora_rank=spec.lora_rank,
            defense=spec.defense,
            ss_threshold=None,
            ema=spec.ema,
            seed=spec.seed,
        )

    def get_fingerprint_fields(self) -> dict[str, Any]:
        """Return the fields that the fingerprint hashes and the training record stores.

        A field outside REQUIRED_FINGERPRINT_FIELDS is included only if it differs from its default, so that adding
        one does not invalidate existing checkpoints and models.
        """
        return self.model_dump(include={*REQUIRED_FINGERPRINT_FIELDS, *self.model_dump(exclude_defaults=True)})
