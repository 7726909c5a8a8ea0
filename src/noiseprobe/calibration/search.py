"""Search for the view in which the target was trained: its LoRA scale, resolution, orientation, filter and crop."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from noiseprobe.calibration.budget import FINALIST_COUNT, SCREENING_FRACTION, STEP_IMAGE_COUNT
from noiseprobe.calibration.optimal_step import BOTH_BANDS, HIGHEST_TIMESTEP, LOWEST_TIMESTEP
from noiseprobe.calibration.sample import CalibrationSample
from noiseprobe.calibration.views import View, list_preprocessing_variants, list_resolutions
from noiseprobe.data.preprocessing import ImagePreprocessor
from noiseprobe.stats.auc import compute_auc_influence, estimate_auc
from noiseprobe.stats.sample import Floats, Ints, Labels

NONMEMBER_LOW_NOISE_STEP = 0.9  # of a memorizing model at its true scale, on non-members
MIN_SCALE_STEP = 0.7  # A lower step means that the scale is too large.
MIN_RAISED_SCALE_STEP = 0.9  # stricter, because a light fine-tune has a step over 1 at its true scale
MAX_SCALE_FACTOR = 8  # per iteration, because the model is only locally linear in the scale
MAX_SCALE_ITERATIONS = 5
MIN_FITTED_STEP, MAX_FITTED_STEP = 0.95, 2
MAX_MISFIT_STEP = 0.65  # A noisy fine-tune stays above it at its training resolution.

SELECTION_ALPHA = 0.01  # the probability that any view separates the sets by chance
MIN_AUC_IMPROVEMENT = 0.02
MIN_IMPROVEMENT_Z = 1.96


class ViewSelection(NamedTuple):
    """The result of a view search."""

    view: View
    compared_count: int  # the number of views that were screened, including the initial view


def estimate_lora_scale(sample: CalibrationSample, view: View) -> View:
    """Return `view` with its LoRA scale times the largest power of two at which the target does not overshoot.

    The scale is unchanged if no factor gives a step near 1, as for a LoRA that does not fit the images at all.
    """
    best_view = view
    # The exponent `lower_bound` is known to be small enough, and `upper_bound` too large.
    exponent, lower_bound, upper_bound = 0, -math.inf, math.inf
    for _ in range(MAX_SCALE_ITERATIONS):
        scale = (view.lora_scale or 1) * 2.0**exponent if exponent else view.lora_scale
        scaled_view = View(preprocessor=view.preprocessor, lora_scale=scale)
        member_terms, holdout_terms = sample.measure_set_steps(scaled_view, STEP_IMAGE_COUNT, STEP_IMAGE_COUNT)
        low_noise_step = member_terms.select_timesteps(LOWEST_TIMESTEP).step
        high_noise_step = member_terms.select_timesteps(HIGHEST_TIMESTEP).step
        member_terms = member_terms.select_timesteps(BOTH_BANDS)
        holdout_terms = holdout_terms.select_timesteps(BOTH_BANDS)
        step = member_terms.step
        difference_error = math.hypot(member_terms.standard_error, holdout_terms.standard_error)
        if not step - holdout_terms.step > MIN_IMPROVEMENT_Z * difference_error:
            # The members may be wrong. An excessive scale lowers s at every timestep, whereas wrong members do not.
            step = max(step, low_noise_step / NONMEMBER_LOW_NOISE_STEP, min(high_noise_step, 1))
        step = np.nan_to_num(step)
        exponent_change = round(math.log2(np.clip(step, 1 / MAX_SCALE_FACTOR, MAX_SCALE_FACTOR)))
        if step < (MIN_RAISED_SCALE_STEP if math.isfinite(lower_bound) else MIN_SCALE_STEP):
            upper_bound, exponent_change = exponent, min(exponent_change, -1)
        else:
            lower_bound, exponent_change = exponent, max(exponent_change, 0)
            if step < MAX_FITTED_STEP and member_terms.step > 3 * member_terms.standard_error:
                best_view = scaled_view
        if not exponent_change or upper_bound - lower_bound == 1:
            break
        exponent = int(min(max(exponent + exponent_change, lower_bound + 1), upper_bound - 1))
    return best_view


def select_leaking_view(
    sample: CalibrationSample, view: View, set_size: int, *, search_resolution: bool
) -> ViewSelection:
    """Return the view that separates members from the holdout clearly better than `view`, or else `view`.

    Each candidate differs from `view` in one setting. If one is better, the remaining settings (the resolution, or
    the other preprocessing) are searched again from it.
    """
    rows = _select_screening_rows(sample, set_size)
    source_sizes = sample.list_source_sizes(view, rows)

    def list_other_resolutions(preprocessor: ImagePreprocessor) -> list[ImagePreprocessor]:
        return list_resolutions(preprocessor, sample.target, source_sizes) if search_resolution else []

    def list_variants(preprocessor: ImagePreprocessor) -> list[ImagePreprocessor]:
        return list_preprocessing_variants(
            preprocessor, sample.target, source_sizes, has_16_bit_images=sample.has_16_bit_images
        )

    preprocessors = [*list_other_resolutions(view.preprocessor), *list_variants(view.preprocessor)]
    best_view = compare_views(sample, view, preprocessors, set_size, FINALIST_COUNT)
    if best_view == view:
        return ViewSelection(view, len(preprocessors) + 1)
    is_resized = best_view.preprocessor.sizes != view.preprocessor.sizes
    remaining_preprocessors = (list_variants if is_resized else list_other_resolutions)(best_view.preprocessor)
    best_view = compare_views(sample, best_view, remaining_preprocessors, set_size, finalist_count=1)
    return ViewSelection(best_view, len(preprocessors) + len(remaining_preprocessors) + 1)


def select_fitting_resolution(sample: CalibrationSample, view: View) -> View:
    """Return the nearest resolution at which the target fits the members, if it clearly does not in `view`.

    This works without leakage. The search requires a low step at every timestep, so wrong members rarely trigger it.
    """
    rows = sample.select_rows(STEP_IMAGE_COUNT, 0)
    (terms,) = sample.measure_steps([view], rows)
    if not all(
        terms.select_timesteps(indices).step < MAX_MISFIT_STEP
        for indices in (LOWEST_TIMESTEP, BOTH_BANDS, HIGHEST_TIMESTEP)
    ):
        return view
    preprocessors = list_resolutions(view.preprocessor, sample.target, sample.list_source_sizes(view, rows))
    views = [View(preprocessor=preprocessor, lora_scale=view.lora_scale) for preprocessor in preprocessors]
    steps = [terms.select_timesteps(BOTH_BANDS).step for terms in sample.measure_steps(views, rows)] if views else []
    fitting_views = [
        candidate for candidate, step in zip(views, steps, strict=True) if MIN_FITTED_STEP <= step < MAX_FITTED_STEP
    ]
    area = math.prod(view.preprocessor.sizes[0])
    return min(
        fitting_views,
        key=lambda candidate: abs(math.log(math.prod(candidate.preprocessor.sizes[0]) / area)),
        default=view,
    )


def compare_views(
    sample: CalibrationSample,
    view: View,
    preprocessors: Sequence[ImagePreprocessor],
    set_size: int,
    finalist_count: int,
) -> View:
    """Screen `preprocessors` on part of the sample, then test the finalists against `view` on the whole sample."""
    if not preprocessors:
        return view
    candidates = [View(preprocessor=preprocessor, lora_scale=view.lora_scale) for preprocessor in preprocessors]
    rows = _select_screening_rows(sample, set_size)
    reference_gains, *candidate_gains = sample.measure_gains(
        [(candidate, None) for candidate in (view, *candidates)], rows
    )
    distinct_gains = {reference_gains.tobytes(): (view, reference_gains)}  # equal views would fill the finalists
    for candidate, gains in zip(candidates, candidate_gains, strict=True):
        distinct_gains.setdefault(gains.tobytes(), (candidate, gains))
    aucs = {
        candidate: estimate_auc(*sample.select_labels(rows).split_scores(gains)).value
        for candidate, gains in distinct_gains.values()
        if candidate != view and np.isfinite(gains).all()
    }
    finalists = sorted(aucs, key=aucs.__getitem__, reverse=True)[:finalist_count]

    rows = sample.select_rows(set_size, set_size)
    labels = sample.select_labels(rows)
    reference_gains, *candidate_gains = sample.measure_gains(
        [(candidate, None) for candidate in (view, *finalists)], rows
    )
    improvements = {
        candidate: _measure_improvement(gains, reference_gains, labels, SELECTION_ALPHA / len(preprocessors))
        for candidate, gains in zip(finalists, candidate_gains, strict=True)
    }
    best_view = max(improvements, key=improvements.__getitem__, default=view)
    return best_view if improvements.get(best_view, 0) > MIN_AUC_IMPROVEMENT else view


def _select_screening_rows(sample: CalibrationSample, set_size: int) -> Ints:
    image_count = math.ceil(set_size * SCREENING_FRACTION)
    return sample.select_rows(image_count, image_count)


def _measure_improvement(gains: Floats, reference_gains: Floats, labels: Labels, alpha: float) -> float:
    """Return the AUC of `gains` minus that of `reference_gains`, or 0 unless it and the AUC are significant."""
    if (
        not np.isfinite([gains, reference_gains]).all()
        or estimate_auc(*labels.split_scores(gains)).compute_bounds(alpha)[0] <= 0.5
    ):
        return 0
    (auc, *influence), (reference_auc, *reference_influence) = (
        compute_auc_influence(*labels.split_scores(scores)) for scores in (gains, reference_gains)
    )
    standard_error = np.linalg.norm(np.sum(influence, axis=0) - np.sum(reference_influence, axis=0))
    return auc - reference_auc if auc - reference_auc > MIN_IMPROVEMENT_Z * standard_error else 0
