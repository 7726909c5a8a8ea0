"""The findings on utility, and their comparison with the policy's minimums."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from noiseprobe.config.settings import Policy
from noiseprobe.schemas.result import INTERVAL_ALPHA, Estimate, Interval, Standing, UtilityFindings
from noiseprobe.stats.jackknife import jackknife_mean
from noiseprobe.stats.limits import ALPHA

Gain = Literal["loss_gain", "kid_gain"]

LOSS_FIELDS = ("loss", "base_loss", "loss_gain")
KID_FIELDS = ("kid", "base_kid", "kid_gain")
GAIN_FIELDS: tuple[Gain, ...] = ("loss_gain", "kid_gain")


@dataclass(frozen=True)
class UnmetMinimum:
    """A gain whose one-sided lower bound does not reach `minimum`. `evidence` is its estimate, or why it has none."""

    gain: Gain
    minimum: float
    evidence: Estimate | str

    @property
    def is_violated(self) -> bool:
        return isinstance(self.evidence, Estimate) and self.evidence.decision_bounds[1] < self.minimum


def build_utility_findings(estimates: Mapping[str, Estimate | str], extractor: str | None = None) -> UtilityFindings:
    """`estimates` has each of LOSS_FIELDS and KID_FIELDS, or the reason that it is not measured."""
    measured = {name: estimate for name, estimate in estimates.items() if isinstance(estimate, Estimate)}
    unsupported = {name: reason for name, reason in estimates.items() if isinstance(reason, str)}
    # Each bound is at 2.5%, so the two tests together have a level of 5%.
    are_positive = [measured[name].interval[0] > 0 for name in GAIN_FIELDS if name in measured]
    if not are_positive:
        unsupported["has_learned"] = "Neither gain was measured."
    return UtilityFindings.model_validate(
        {name: measured.get(name) for name in (*LOSS_FIELDS, *KID_FIELDS)}
        | {
            "has_learned": any(are_positive) if are_positive else None,
            "extractor_digest": extractor if "kid" in measured else None,
            "unsupported": unsupported,
        }
    )


def build_unmeasured_utility(reason: str) -> UtilityFindings:
    return build_utility_findings(dict.fromkeys((*LOSS_FIELDS, *KID_FIELDS), reason))


def find_unmet_minimums(utility: UtilityFindings | None, policy: Policy) -> list[UnmetMinimum]:
    unmet_minimums = []
    for gain, minimum in zip(GAIN_FIELDS, (policy.min_loss_gain, policy.min_kid_gain), strict=True):
        estimate: Estimate | None = getattr(utility, gain, None)
        if minimum is not None and (estimate is None or estimate.decision_bounds[0] < minimum):
            reason = (utility.unsupported if utility else {}).get(gain, "The result has no findings on utility.")
            unmet_minimums.append(UnmetMinimum(gain, minimum, estimate or reason))
    return unmet_minimums


def get_utility_standing(utility: UtilityFindings, policy: Policy) -> Standing | None:
    """Return the gains' position relative to the minimums of `policy`, or None if it has none."""
    if policy == policy.drop_minimums():
        return None
    unmet_minimums = find_unmet_minimums(utility, policy)
    if any(minimum.is_violated for minimum in unmet_minimums):
        return "outside"
    return "undecided" if unmet_minimums else "inside"


def pool_utility(findings: Sequence[UtilityFindings | None]) -> UtilityFindings:
    """Return each metric's mean over two or more audits. It is unsupported unless all of them measured it alike."""
    extractors = {utility.extractor_digest if utility else None for utility in findings}
    estimates: dict[str, Estimate | str] = {}
    for name in (*LOSS_FIELDS, *KID_FIELDS):
        measured = [estimate for utility in findings if (estimate := getattr(utility, name, None))]
        if missing_count := len(findings) - len(measured):
            estimates[name] = f"{missing_count:,} of the {len(findings):,} audits did not measure it."
        elif name in KID_FIELDS and len(extractors) > 1:
            estimates[name] = "The audits differ in --extractor, so their KIDs are not comparable."
        else:
            estimates[name] = _average_estimates(measured)
    return build_utility_findings(estimates, next(iter(extractors)))


def _average_estimates(estimates: Sequence[Estimate]) -> Estimate:
    """Use the wider of two intervals: from the variance between the models, and the mean of the audits' own.

    The latter is valid under any dependence between the audits, which may share their holdout.
    """
    mean = jackknife_mean(np.array([estimate.value for estimate in estimates]), np.arange(len(estimates)))

    def widen_bounds(intervals: Sequence[Interval], alpha: float) -> Interval:
        bounds = [*np.mean(intervals, axis=0), *mean.compute_bounds(alpha)]
        return float(min(bounds)), float(max(bounds))

    return Estimate(
        value=mean.value,
        interval=widen_bounds([estimate.interval for estimate in estimates], INTERVAL_ALPHA),
        one_sided_bounds=widen_bounds([estimate.decision_bounds for estimate in estimates], ALPHA),
    )
