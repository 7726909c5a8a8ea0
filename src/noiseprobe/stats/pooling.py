"""The combination of several models' audits into one result on their training recipe."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noiseprobe.config.settings import Policy
from noiseprobe.config.types import EXPOSURES, Exposure, Sampler
from noiseprobe.errors import InputError
from noiseprobe.schemas.result import Control, CopyCount, Counts, ExtractionFindings, Notice, PoolFindings, Result
from noiseprobe.stats.assess import AttackScores, Extraction, build_result
from noiseprobe.stats.copies import assess_copies, compute_copy_interval
from noiseprobe.stats.copies_table import select_membership_rows
from noiseprobe.stats.sample import Floats
from noiseprobe.stats.scores_table import IMAGE_COLUMNS, build_scores_table, get_labels, select_attack_rows
from noiseprobe.stats.shift import pool_shift_controls
from noiseprobe.stats.utility import pool_utility
from noiseprobe.versions import get_library_versions

RECIPE_FIELDS = ("learning_rate", "lora_rank", "defense", "resolution")  # of a training record


@dataclass(frozen=True)
class PooledAudit:
    """The outputs of one audit that has the extraction test."""

    location: str
    result: Result
    scores: pa.Table
    copies: pa.Table

    @property
    def extraction(self) -> ExtractionFindings:
        assert self.result.extraction
        return self.result.extraction

    def list_copying_samplers(self, exposure: Exposure = "weights") -> list[Sampler]:
        """Return the samplers whose matches fail the model. A doubtful one has a failed control instead."""
        counts = self.result.counts
        return [
            copies.sampler for copies in assess_copies(self.extraction, exposure, counts.members, counts.holdout)[0]
        ]


def pool_audits(
    audits: Sequence[PooledAudit], policy: Policy, exposure: Exposure, notices: Sequence[Notice] = ()
) -> tuple[Result, pa.Table]:
    """Return the pooled result and its table of scores.

    Raises:
        InputError: If the audits have different bases, or one is listed twice.
    """
    _validate_audits(audits)
    measured = [audit for audit in audits if audit.extraction.nearest_sample] or audits
    # An attack that some audit lacks is not pooled, and prevents a pass.
    attack_results = {name: attack for audit in audits for name, attack in audit.result.attacks.items()}
    shared_names = [name for name in attack_results if all(name in audit.result.attacks for audit in measured)]
    rows = [_drop_candidates(select_membership_rows(audit.copies)) for audit in measured]
    images = _concatenate_images(measured, rows)
    attacks = {
        name: AttackScores(
            attack_results[name].exposure,
            _standardize_scores([_drop_candidates(select_attack_rows(audit.scores, name)) for audit in measured]),
            positive_control=_select_positive_control(measured, name),
        )
        for name in shared_names
    }
    counts = Counts(
        **{name: sum(getattr(audit.result.counts, name) for audit in audits) for name in Counts.model_fields}
        | {"candidates": 0}
    )
    result = build_result(
        attacks,
        replace(get_labels(images), models=np.asarray(images["audit"])),
        _pool_controls(audits, policy),
        policy,
        exposure,
        _describe_recipe(audits),
        [*notices, *_list_notices(audits)],
        pending_attacks={name: attack.exposure for name, attack in attack_results.items() if name not in attacks},
        extraction=Extraction(_pool_extraction(audits), _standardize_scores(rows)),
        counts=counts,
        utility=pool_utility([audit.result.utility for audit in audits]),
    )
    subjects = [audit.result.subject for audit in audits if audit.result.subject]
    findings = PoolFindings(
        audits=len(audits),
        on_replicas=sum(bool(audit.result.replicas) for audit in audits),
        with_copies=sum(bool(audit.list_copying_samplers(exposure)) for audit in audits),
        revealing_subject=sum(subject.is_revealed for subject in subjects),
        subject_tested=len(subjects),
    )
    scores = build_scores_table(images, {name: attack.scores for name, attack in attacks.items()}, None)
    return result.model_copy(update={"pool": findings}), scores


def _validate_audits(audits: Sequence[PooledAudit]) -> None:
    first_audit, locations = audits[0], dict[tuple[str, str], str]()
    for audit in audits:
        provenance = audit.result.provenance
        if provenance["base"]["digest"] != first_audit.result.provenance["base"]["digest"]:
            raise InputError(
                f"{audit.location}: its base differs from that of {first_audit.location}, so they have no common recipe"
            )
        identity = provenance["target"].get("digest") or provenance["target"]["name"], provenance["data_fingerprint"]
        if identity in locations:
            raise InputError(
                f"{audit.location}: audits the same model and images as {locations[identity]}; list each once"
            )
        locations[identity] = audit.location


def _drop_candidates(rows: pa.Table) -> pa.Table:
    return rows.filter(pc.field("group") != "candidate")


def _concatenate_images(audits: Sequence[PooledAudit], tables: Sequence[pa.Table]) -> pa.Table:
    """Number the units over all audits. Audits of the same images share theirs, so those images count once."""
    units: dict[tuple[str, int], int] = {}
    parts = []
    for index, (audit, table) in enumerate(zip(audits, tables, strict=True)):
        fingerprint = audit.result.provenance["data_fingerprint"]
        unit_indices = [units.setdefault((fingerprint, unit), len(units)) for unit in table["joined_unit"].to_pylist()]
        columns = {name: table[name] for name in (*IMAGE_COLUMNS, "replica")}
        columns |= {"unit": [f"unit {unit}" for unit in unit_indices], "joined_unit": unit_indices}
        parts.append(pa.table(columns | {"audit": pa.repeat(index, len(table))}))
    return pa.concat_tables(parts)


def _standardize_scores(tables: Sequence[pa.Table]) -> Floats:
    """Give each model's scores a mean of 0 and a variance of 1, as an attacker could without any label."""
    columns = [np.asarray(table["score"], dtype=np.float64) for table in tables]
    return np.concatenate([(scores - scores.mean()) / (scores.std() or 1) for scores in columns])


def _select_positive_control(audits: Sequence[PooledAudit], attack_name: str) -> Control | None:
    """The models share their base, so the control of any one applies. A failure takes precedence."""
    controls = filter(None, (audit.result.attacks[attack_name].positive_control for audit in audits))
    return min(controls, key=lambda control: bool(control.held), default=None)


def _pool_extraction(audits: Sequence[PooledAudit]) -> ExtractionFindings:
    """Add up the copies that each audit confirmed, so that one audit's holdout cannot excuse another's copies."""

    def add_counts(sampler: Sampler | None) -> CopyCount:
        """Add up the counts of `sampler`, or the totals."""
        extracted = sample_count = member_count = unit_count = 0
        for audit in audits:
            if count := audit.extraction.samplers.get(sampler) if sampler else audit.extraction:
                is_confirmed = any(sampler in (None, name) for name in audit.list_copying_samplers())
                extracted += count.extracted * is_confirmed
                sample_count += count.samples
                member_count += audit.result.counts.members
                unit_count += audit.result.counts.member_units
        interval = compute_copy_interval(extracted / member_count, unit_count)
        return CopyCount(extracted=extracted, interval=interval, holdout_matches=None, samples=sample_count)

    samplers = dict.fromkeys(sampler for audit in audits for sampler in audit.extraction.samplers)
    return ExtractionFindings(**dict(add_counts(None)), samplers={sampler: add_counts(sampler) for sampler in samplers})


def _pool_controls(audits: Sequence[PooledAudit], policy: Policy) -> list[Control]:
    """Return each control's worst outcome. Shift controls that are only too small on their own are averaged."""
    controls_by_name = defaultdict(list)
    for control in (control for audit in audits for control in audit.result.controls):
        controls_by_name[control.name].append(control)
    if all(control.held for control in controls_by_name["scores-vary"]):
        del controls_by_name["scores-vary"]  # `build_result` adds it
    pooled_controls = []
    for controls in controls_by_name.values():
        worst = max(
            controls, key=lambda control: (control.held is False, control.held is None, control.kind == "shift")
        )
        if worst.held is None and worst.kind == "shift" and (pooled := pool_shift_controls(controls, policy)):
            pooled_controls.append(pooled)
            continue
        count = sum(control.held is worst.held for control in controls)
        detail = f"In {count:,} of {len(controls):,} audits. For example: {worst.detail}"
        pooled_controls.append(worst.model_copy(update={"detail": detail}))
    return pooled_controls


def _list_notices(audits: Sequence[PooledAudit]) -> list[Notice]:
    """Return what prevents a pass of the recipe, other than its pooled metrics and controls."""
    notices = []
    for exposure in EXPOSURES:
        for count, problem in (
            (sum(audit.result.verdicts.get(exposure) == "fail" for audit in audits), "fail on their own"),
            (
                sum(exposure in audit.result.blocked_exposures for audit in audits),
                "could not pass with any number of images",
            ),
        ):
            if count:
                text = f"For the {exposure} exposure, {count:,} of the {len(audits):,} audits {problem}."
                notices.append(Notice(text=text, blocked_exposures=(exposure,)))
    records = [audit.result.provenance.get("training") or {} for audit in audits]
    if names := [name for name in RECIPE_FIELDS if len({record.get(name) for record in records if record}) > 1]:
        text = f"The models' training records differ in {', '.join(names)}, so they do not show one recipe."
        notices.append(Notice(text=text, blocked_exposures=EXPOSURES))
    return notices


def _describe_recipe(audits: Sequence[PooledAudit]) -> dict[str, Any]:
    verdicts = {
        exposure: Counter(audit.result.verdicts.get(exposure) or "untested" for audit in audits)
        for exposure in EXPOSURES
    }
    return {
        "base": audits[0].result.provenance["base"],
        "audit_verdicts": {exposure: dict(counts) for exposure, counts in verdicts.items()},
        "versions": get_library_versions("noiseprobe"),
    }
