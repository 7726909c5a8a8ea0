"""The schema of `harden.json`, which contains only aggregates."""

from typing import Any, Literal

from noiseprobe.config.settings import Policy
from noiseprobe.config.types import Exposure, Verdict
from noiseprobe.schemas.record import Record
from noiseprobe.schemas.result import Estimate


class AuditSummary(Record):
    """One audit of a candidate. `auc` is that of `attack`, which has the highest AUC under the gated exposure."""

    verdict: Verdict
    reasons: list[str]
    is_blocked: bool  # whether it found something that more images would not resolve, such as a near copy
    attack: str | None
    auc: Estimate | None
    loss_gain: Estimate | None
    kid_gain: Estimate | None
    has_learned: bool
    run_id: str


class Candidate(Record):
    """One fine-tune of the search.

    Attributes:
        name: Also the name of its directory and of its MLflow run.
        settings: The settings of `finetune` that distinguish it from the other candidates.
        best_step: The step at which its validation loss was lowest, if it used early stopping.
        search: Its audit on the search split, or None if its training diverged.
        final: Its audit on the final split, if it had one.
    """

    name: str
    settings: dict[str, Any]
    best_step: int | None = None
    search: AuditSummary | None = None
    final: AuditSummary | None = None


class SplitCounts(Record):
    """The number of images in each set. Every candidate is trained on both sets of members."""

    search_members: int
    search_holdout: int
    final_members: int
    final_holdout: int


class Hardening(Record):
    """The outcome of `harden`.

    Attributes:
        verdict: `pass` if a model is returned. Otherwise that of the last audit of `closest`.
        selected: The name of the candidate that is returned.
        closest: Without one, the candidate that came closest to a pass.
        model: The directory of the returned model.
        version_uri: Its registered version, with `register_as`.
    """

    format_version: Literal[1] = 1
    verdict: Verdict
    exposure: Exposure
    policy: Policy
    counts: SplitCounts
    candidates: list[Candidate]  # the first one is undefended
    selected: str | None
    closest: str | None
    model: str | None = None
    version_uri: str | None = None
    provenance: dict[str, Any] = {}

    @property
    def outcome(self) -> Candidate | None:
        """The candidate that `verdict` describes."""
        return next((item for item in self.candidates if item.name in (self.selected, self.closest)), None)
