"""The schema of `result.json`, which contains only aggregates and nothing about any single image."""

from typing import Any, Literal

from pydantic import Field

from noiseprobe.config.settings import Policy
from noiseprobe.config.types import Exposure, Sampler, Verdict
from noiseprobe.schemas.record import Record

INTERVAL_ALPHA = 0.025  # the level of each bound of a reported two-sided 95% interval
NEAREST_SAMPLE = "nearest-sample"

Interval = tuple[float, float]
Standing = Literal["inside", "outside", "undecided"]  # an attack's position relative to the policy's limits


class PaperThreshold(Record):
    """The paper's decision rule. It flags 15% of non-members by construction, so the policy does not limit it."""

    threshold: float
    nominal_fpr: float
    fpr: float
    tpr: float
    accuracy: float


class Control(Record):
    """A check that the audit is valid.

    `held` is True if it passed, False if it failed, and None if it could not run or lacks statistical power. Both False
    and None prevent a pass.
    """

    name: str
    kind: Literal["shift", "sanity"]
    held: bool | None
    detail: str
    auc: float | None = None
    auc_interval: Interval | None = None
    # The AUC, from 0.5 to 1, of the largest shift that a shift control does not rule out.
    max_shift_auc: float | None = Field(default=None, exclude_if=lambda value: value is None)


class AttackResult(Record):
    """One attack's metrics, with two-sided 95% intervals. `unsupported` has the reason for each metric that is None."""

    exposure: Exposure
    standing: Standing
    auc: float | None
    auc_interval: Interval | None
    tpr_at_fpr: dict[str, float | None]
    tpr_interval: dict[str, Interval | None]
    paper_threshold: PaperThreshold | None
    candidates_flagged: int | None
    unsupported: dict[str, str]
    # For an api attack: whether it detects a model that is known to leak. It runs only if an api pass depends on it.
    positive_control: Control | None = Field(default=None, exclude_if=lambda value: value is None)


class Notice(Record):
    """A caveat on the result, and the exposures for which it prevents a pass."""

    text: str
    blocked_exposures: tuple[Exposure, ...] = ()


class CandidateFindings(Record):
    """The candidate tests over all attacks.

    Images and groups are flagged at a false discovery rate of 5%, and the set at p <= 0.05.
    """

    images_flagged: int
    groups: int | None  # None without --group-by
    groups_flagged: int | None
    set_p_value: float
    set_flagged: bool
    controls: list[Control]  # the shift controls between the candidates and the holdout


class CopyCount(Record):
    """The members of which a sample is a copy. `interval` bounds their fraction, two-sided at 95%."""

    extracted: int
    interval: Interval
    holdout_matches: int | None  # holdout images that a sample matches as closely; None without a holdout
    near_copies: int = 0  # further members to which a sample is too close to rule out a copy
    holdout_near_copies: int | None = None
    samples: int


class ExtractionFindings(CopyCount):
    """The extraction test. The inherited fields count all samplers together."""

    samplers: dict[Sampler, CopyCount]
    nearest_sample: AttackResult | None = None  # membership inference from the samples of the sampler `prompt`


class ReplicaFindings(Record):
    """The replicas on which the attacks were measured. A gain is how much better than the base a model fits."""

    count: int
    recipe: str
    recipe_from: str
    recipe_epochs: float | None  # the target's, if they are known
    epochs: float  # as trained, which is adjusted until the gains agree
    target_gain: float | None
    replica_gain: float | None


class SubjectFindings(Record):
    """How often a sample of the target resembles the members more than a sample of the base does."""

    auc: float
    auc_interval: Interval
    is_revealed: bool


class Estimate(Record):
    """A value with its two-sided 95% interval."""

    value: float
    interval: Interval
    one_sided_bounds: Interval | None = None  # each at 95%

    @property
    def decision_bounds(self) -> Interval:
        """The bounds that are compared with a minimum of the policy."""
        return self.one_sided_bounds or self.interval


class UtilityFindings(Record):
    """The target's gains over its base on the holdout. `unsupported` has the reason for each metric that is None."""

    loss_gain: Estimate | None  # the fraction by which the target's denoising loss is below the base's
    kid: Estimate | None  # between the target's samples and the holdout
    base_kid: Estimate | None
    kid_gain: Estimate | None  # base_kid - kid, paired
    has_learned: bool | None  # whether either gain is significantly above zero
    loss: Estimate | None = None  # the target's mean denoising loss
    base_loss: Estimate | None = None
    extractor_digest: str | None = None  # KIDs are comparable only in the features of the same extractor
    standing: Standing | None = None  # relative to the policy's minimums; None if it has none
    unsupported: dict[str, str] = {}


class PrivacyFindings(Record):
    """The differential privacy that the target's training record claims, and the audit's test of that claim."""

    epsilon: float
    delta: float
    unit: Literal["image", "group"]
    epsilon_lower_bound: float | None  # at 95% confidence over all attacks; None if no attack has scores on the target
    attack: str | None  # the attack that gave the bound
    is_refuted: bool  # the bound is above `epsilon`, and no shift explains it
    unsupported: dict[str, str] = {}  # the reason that `epsilon_lower_bound` is None


class PoolFindings(Record):
    """The audits that a verdict on a recipe combines."""

    audits: int
    on_replicas: int
    with_copies: int  # under the gated exposure
    revealing_subject: int
    subject_tested: int


class Counts(Record):
    """The number of images in each set, and of the independent units (groups or near-duplicates) that they form."""

    members: int
    holdout: int
    candidates: int
    member_units: int
    holdout_units: int


class Result(Record):
    """The outcome of an audit. `verdict` and `reasons` are for `exposure`; `verdicts` has None if untested."""

    format_version: Literal[1] = 1
    verdict: Verdict
    exposure: Exposure
    verdicts: dict[Exposure, Verdict | None]
    # Set if a minimum of utility is not met: the verdict for `exposure` on the tests of leakage alone.
    leakage_verdict: Verdict | None = Field(default=None, exclude_if=lambda value: value is None)
    reasons: list[str]
    counts: Counts
    policy: Policy
    attacks: dict[str, AttackResult]
    controls: list[Control]
    candidates: CandidateFindings | None = None
    extraction: ExtractionFindings | None = None
    replicas: ReplicaFindings | None = None
    subject: SubjectFindings | None = None
    pool: PoolFindings | None = None
    utility: UtilityFindings | None = None
    privacy: PrivacyFindings | None = None
    notices: list[str] = []
    blocked_exposures: list[Exposure] = []  # those that this audit could not pass with any number of images
    provenance: dict[str, Any]

    @property
    def all_attacks(self) -> dict[str, AttackResult]:
        """`attacks`, and the extraction test's membership attack."""
        nearest_sample = self.extraction.nearest_sample if self.extraction else None
        return self.attacks | ({NEAREST_SAMPLE: nearest_sample} if nearest_sample else {})
