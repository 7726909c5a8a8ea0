"""The records that the steps of an audit exchange through the store."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field

from noiseprobe.attacks.base import Attack, AttackConditions
from noiseprobe.attacks.registry import create_attacks
from noiseprobe.config.spec import InspectionSpec
from noiseprobe.config.types import Role
from noiseprobe.data.preprocessing import ImagePreprocessor
from noiseprobe.diffusion.settings import SamplingConfig
from noiseprobe.measurements.outputs import MeasurementRecord
from noiseprobe.models.model_ref import ExtractorRef, ModelRef
from noiseprobe.references.planning import ReferencePlan
from noiseprobe.references.replicas import ReplicaPlan
from noiseprobe.schemas.provenance import LoraSummary
from noiseprobe.schemas.record import Record
from noiseprobe.schemas.result import Control, Notice, ReplicaFindings, SubjectFindings, UtilityFindings
from noiseprobe.store import Ref
from noiseprobe.tracking.scopes import AuditScope


class AuxiliaryShards(Record):
    """The auxiliary images, split into the shadow model's members and its holdout."""

    members: list[Ref]
    holdout: list[Ref]
    shard_sizes: dict[Ref, int]

    @property
    def shards(self) -> list[Ref]:
        return self.members + self.holdout


class Plan(Record):
    """The output of `prepare`, `calibrate` or `escalate`: all that the later steps need to know about the inputs.

    `purge` reads the stored fields `manifest`, `features`, `shards`, `sizes`, `sources`, `auxiliary` and `references`
    from the plans of every version, so these names must not change.
    """

    models: dict[Role, ModelRef]
    preprocessor: ImagePreprocessor
    attack_names: list[str]  # of the first stage
    second_stage_names: list[str]  # the attacks that run once `escalate` has set `references`
    steering: SamplingConfig
    attack_conditions: AttackConditions
    sources: list[str]  # the locations of the datasets
    member_count: int
    manifest: Ref  # one row for each file: file, group, unit, unit_key, joined_unit, duplicate_set, digest, caption...
    features: Ref  # the input of the model-free shift control, in manifest order
    shards: list[Ref]  # each distinct image once
    sanity_shard: Ref  # a few images for the sanity controls
    shard_sizes: dict[Ref, int] = Field(validation_alias="sizes", serialization_alias="sizes")
    auxiliary: AuxiliaryShards | None
    extractor: ExtractorRef | None
    controls: list[Control]
    provenance: dict[str, Any]  # copied into the result; no step reads it
    prompt_shards: list[Ref] = []  # of the extraction test; `shard_sizes` includes them
    has_holdout: bool = True  # if not, every attack is in the second stage, and is directed at replicas
    holdout_shards: list[Ref] = []  # the selections on which utility is measured; `shard_sizes` includes them
    # Set if KID is measured or, without a holdout, if the subject test runs.
    optional_extractor: ExtractorRef | None = Field(
        default=None, validation_alias="subject_extractor", serialization_alias="subject_extractor"
    )
    # The remaining fields depend on the target, which `add_target` may supply later.
    target_lora: LoraSummary | None = None
    notices: list[Notice] = []
    is_training_verified: bool = False  # the target's training record confirms the members and their preprocessing
    needs_calibration: bool = False
    audit_key: str | None = None  # set if the verdict is recorded on a registered version
    audit_scope: AuditScope | None = None  # set together with `audit_key`
    references: ReferencePlan | None = None  # set by `escalate`

    def create_attacks(self, spec: InspectionSpec) -> dict[str, Attack]:
        """Return the attacks of the first stage and, in an escalated plan, those of the second."""
        names = [*self.attack_names, *(self.second_stage_names if self.references else ())]
        return create_attacks(names, spec, self.steering)

    @property
    def replicas(self) -> ReplicaPlan | None:
        return self.references.replicas if self.references else None

    @property
    def replica_count(self) -> int:
        return len(self.replicas.keys) if self.replicas else 0

    def select_shards(self, indices: Sequence[int] | None) -> list[Ref]:
        return self.shards if indices is None else [self.shards[index] for index in indices]


class MatchRecord(Record):
    """The search for copies among the samples."""

    # In manifest order: "threshold", "near threshold", and any "<sampler> distance" and "<sampler> index".
    arrays: Ref
    sample_counts: dict[str, int]  # by sampler
    controls: list[Control]
    subject: SubjectFindings | None = None


class ScoreRecord(Record):
    """The output of `score`."""

    arrays: Ref  # the arrays "<attack>" and "<attack> control", in manifest order, once for each replica
    matches: MatchRecord | None = None
    replicas: ReplicaFindings | None = None
    utility: UtilityFindings | None = None
    positive_controls: dict[str, Control] = {}  # by attack
    controls: list[Control]
    measurement_records: list[MeasurementRecord]


class EvaluationRecord(Record):
    """The output of `evaluate`."""

    result: Ref
    scores: Ref  # the table of scores.parquet
    copies: Ref | None = None  # the table of copies.parquet
