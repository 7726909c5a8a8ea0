"""Controls that test from the target's outputs whether it was trained on the members and not on the holdout."""

import math

import numpy as np

from noiseprobe.calibration.budget import HOLDOUT_FRACTION
from noiseprobe.calibration.optimal_step import BOTH_BANDS, LOWER_BAND, LOWEST_TIMESTEP, UPPER_BAND, StepTerms
from noiseprobe.calibration.sample import CalibrationSample
from noiseprobe.calibration.transforms import TRANSFORMS, label_copies, measure_detectability
from noiseprobe.calibration.views import View
from noiseprobe.config.settings import Policy
from noiseprobe.schemas.result import Control
from noiseprobe.stats.auc import estimate_auc
from noiseprobe.stats.sample import Floats, GroupScores

MEMBERS_CONTROL, HOLDOUT_CONTROL = "members-trained", "holdout-unseen"
ALPHA, CRITICAL_Z = 0.05, 1.645  # one-sided
# Multiples of the policy's margin over an AUC of 0.5. Both estimates of hidden leakage are biased downward.
MEMBERS_THRESHOLD_FACTOR, HOLDOUT_THRESHOLD_FACTOR, HEAVY_LEAKAGE_FACTOR = 0.8, 0.7, 2
# The overshoot is 1 - s, where s is the optimal step.
MIN_OVERSHOOT = 0.015  # A constant learning rate leaves this much on true members.
MIN_OVERSHOOT_RATIO = 0.4  # of the members' overshoot to the holdout's
MIN_NOISE_RATIO = 0.5  # of the members' overshoot to their overshoot at the lowest timestep


def check_members_trained(
    sample: CalibrationSample, view: View, set_size: int, policy: Policy
) -> tuple[Control, dict[str, float]]:
    """Fail if the target overshoots on the members as a leaking model does on non-members.

    Returns:
        The control, and the optimal step of each set, if it is defined.
    """
    member_terms, holdout_terms = sample.measure_set_steps(view, set_size, math.ceil(set_size * HOLDOUT_FRACTION))
    if not np.isfinite([*member_terms.image_steps, *holdout_terms.image_steps]).all():
        detail = "The optimal step is undefined: the target's outputs equal the base's, or are not finite."
        return Control(name=MEMBERS_CONTROL, kind="sanity", held=None, detail=detail), {}
    noise_overshoot = 1 - member_terms.select_timesteps(LOWEST_TIMESTEP).step
    controls = [
        _check_overshoot(
            member_terms.select_timesteps(band), holdout_terms.select_timesteps(band), noise_overshoot, policy
        )
        for band in (LOWER_BAND, UPPER_BAND)
    ]
    worst_control = max(controls, key=lambda control: (control.held is False, control.held is None, control.auc))
    return worst_control, {
        "member": member_terms.select_timesteps(BOTH_BANDS).step,
        "holdout": holdout_terms.select_timesteps(BOTH_BANDS).step,
    }


def _check_overshoot(
    member_terms: StepTerms, holdout_terms: StepTerms, noise_overshoot: float, policy: Policy
) -> Control:
    """Check one band of timesteps. `noise_overshoot` is 1 - s on the members at the lowest timestep."""
    overshoot, margin = 1 - member_terms.step, CRITICAL_Z * member_terms.standard_error
    predicted_auc = _predict_auc(holdout_terms.image_steps, overshoot)
    tolerance = max(MIN_OVERSHOOT_RATIO * (1 - holdout_terms.step), 0)
    # Heavy memorization also lowers s at the lowest timestep, so that overshoot is then not attributed to noise.
    if predicted_auc < _scale_auc_limit(policy, HEAVY_LEAKAGE_FACTOR):
        tolerance = max(tolerance, MIN_NOISE_RATIO * noise_overshoot)
    threshold_auc = _scale_auc_limit(policy, MEMBERS_THRESHOLD_FACTOR)
    step_summary = f"optimal step {member_terms.step:.2f} on the members and {holdout_terms.step:.2f} on the holdout"
    passed: bool | None = True
    detail = f"The target fits the members as training data: {step_summary}."
    if overshoot > tolerance and overshoot - margin > MIN_OVERSHOOT and predicted_auc > threshold_auc:
        passed = False
        detail = (
            f"The target does not fit the members as training data ({step_summary}; training drives it to 1). Its "
            f"actual training images could be identified with an AUC of about {predicted_auc:.2f}. Check that "
            "--members are the images and captions of this training run, uncropped, and that --base, --resolution and "
            "--lora-scale match the training."
        )
    elif (
        overshoot + margin > max(tolerance, MIN_OVERSHOOT)
        and _predict_auc(holdout_terms.image_steps, overshoot + margin) > policy.max_auc
        and _predict_auc(holdout_terms.image_steps, margin) > threshold_auc
    ):
        passed = None
        detail = f"There are too few independent members to show that the target was trained on them ({step_summary})."
    return Control(name=MEMBERS_CONTROL, kind="sanity", held=passed, detail=detail, auc=predicted_auc)


def check_holdout_unseen(sample: CalibrationSample, view: View, set_size: int, policy: Policy) -> Control:
    """Fail if the target fits the holdout's exact pixels better than transformed copies, as it would its members'."""
    rows = sample.select_rows(set_size, set_size)
    (gains,) = sample.measure_gains([(view, None)], rows)
    if not np.isfinite(gains).all():
        return Control(name=HOLDOUT_CONTROL, kind="sanity", held=None, detail="Some model outputs are not finite.")
    separation = estimate_auc(*sample.select_labels(rows).split_scores(gains))
    if separation.compute_bounds(ALPHA)[0] > policy.max_auc:
        detail = f"The target fits the holdout clearly worse than the members (AUC {separation.value:.2f})."
        return Control(name=HOLDOUT_CONTROL, kind="sanity", held=True, detail=detail)

    rows = sample.select_rows(0, set_size)
    units = sample.labels.units[rows]
    original_gains, *copy_gains = sample.measure_gains([(view, name) for name in (None, *TRANSFORMS)], rows)
    if not np.isfinite(copy_gains).all():
        return Control(name=HOLDOUT_CONTROL, kind="sanity", held=None, detail="Some model outputs are not finite.")
    aucs = {
        transform_name: estimate_auc(*label_copies(units).split_scores(np.concatenate([original_gains, gains])))
        for transform_name, gains in zip(TRANSFORMS, copy_gains, strict=True)
    }
    detectable_transforms = []
    for transform_name, auc in aucs.items():
        if (
            auc.value > _scale_auc_limit(policy, HOLDOUT_THRESHOLD_FACTOR)
            and auc.compute_bounds(ALPHA / len(aucs))[0] > 0.5
        ):
            originals, copies = (sample.compute_descriptors(view, name, rows) for name in (None, transform_name))
            if auc.value > measure_detectability(originals, copies, units):
                detail = (
                    f"The target fits the holdout's exact pixels better than {transform_name} copies of them (AUC "
                    f"{auc.value:.2f}), as it would if it was trained on the holdout too. Such a holdout hides "
                    "leakage. Create a holdout with `noiseprobe split`, and train again on the members only."
                )
                return Control(name=HOLDOUT_CONTROL, kind="sanity", held=False, detail=detail, auc=auc.value)
            detectable_transforms.append(transform_name)
    usable_aucs = {name: auc for name, auc in aucs.items() if name not in detectable_transforms}
    details = [
        f"The target fits the holdout no better than {transform_name} copies of it (AUC {auc.value:.2f})."
        for transform_name, auc in list(usable_aucs.items())[:1]
    ]
    if detectable_transforms:
        details.append(
            f"Not checked with {' or '.join(detectable_transforms)} copies, which a model-free classifier also "
            "distinguishes from the originals."
        )
    is_underpowered = min(auc.compute_bounds(ALPHA)[1] - auc.value for auc in aucs.values()) > policy.max_auc - 0.5
    if is_underpowered:
        details = ["There are too few independent holdout images to show that the target was not trained on them."]
    passed = None if is_underpowered else True
    highest_auc = max(auc.value for auc in (usable_aucs or aucs).values())
    return Control(name=HOLDOUT_CONTROL, kind="sanity", held=passed, detail=" ".join(details), auc=highest_auc)


def _scale_auc_limit(policy: Policy, factor: float) -> float:
    """Return the AUC whose margin over 0.5 is `factor` times that of `policy.max_auc`."""
    return 0.5 + factor * (policy.max_auc - 0.5)


def _predict_auc(holdout_steps: Floats, shift: float) -> float:
    """Return the AUC between the holdout's optimal steps and those of images whose steps are `shift` higher."""
    units = np.arange(len(holdout_steps))
    return estimate_auc(GroupScores(holdout_steps + shift, units), GroupScores(holdout_steps, units)).value
