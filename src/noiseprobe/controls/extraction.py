"""Controls that the extraction test could have found a copy."""

from collections.abc import Mapping

import numpy as np

from noiseprobe.controls.outputs import ENDPOINT_ADVICE, LOCAL_MODEL_ADVICE, MAX_BLANK_FRACTION, find_blank_images
from noiseprobe.data.features import compute_pixel_features
from noiseprobe.data.preprocessing import Pixels
from noiseprobe.schemas.result import Control
from noiseprobe.stats.auc import estimate_auc
from noiseprobe.stats.limits import ALPHA
from noiseprobe.stats.sample import Labels
from noiseprobe.stats.shift import run_model_free_classifier
from noiseprobe.store.codecs import Array

SAMPLES_CONTROL, DETECTION_CONTROL = "samples-usable", "copies-detectable"
MIN_DISTINCT_FRACTION = 0.5
MIN_DETECTED_FRACTION = 0.5  # of the planted copies
MAX_COMPARED_SAMPLES = 1024


def check_samples(samples_by_sampler: Mapping[str, Pixels], expected_count: int, *, is_remote: bool) -> Control:
    """Fail if samples are missing or blank, or an endpoint repeats them. A non-finite sample is stored as black."""
    failures = []
    for sampler, samples in samples_by_sampler.items():
        if len(samples) < expected_count:
            failures.append(
                f"The sampler '{sampler}' has {len(samples):,} of {expected_count:,} samples. Run the extract step."
            )
        elif (blank_count := find_blank_images(samples).sum()) > MAX_BLANK_FRACTION * len(samples):
            failures.append(
                f"{blank_count:,} of {len(samples):,} samples of the sampler '{sampler}' are blank or not finite. "
                + (ENDPOINT_ADVICE if is_remote and sampler == "prompt" else LOCAL_MODEL_ADVICE)
            )
        elif is_remote and len({sample.tobytes() for sample in samples}) < MIN_DISTINCT_FRACTION * len(samples):
            failures.append(
                "The endpoint repeats its images. It must draw new noise for each request, or use its seed."
            )
    detail = failures[0] if failures else f"Each sampler has its {expected_count:,} samples for the extraction test."
    return Control(name=SAMPLES_CONTROL, kind="sanity", held=not failures, detail=detail)


def check_planted_copies(is_detected: Array) -> Control:
    """Fail unless the search finds most of the altered copies of members that were planted among the samples."""
    passed = bool(is_detected.mean() >= MIN_DETECTED_FRACTION)
    detail = (
        f"The search finds {is_detected.sum()} of {len(is_detected)} planted copies of members (re-encoded, mirrored, "
        "cropped or recolored)."
        + ("" if passed else " The members are too plain or too alike to tell a copy from a new picture.")
    )
    return Control(name=DETECTION_CONTROL, kind="sanity", held=passed, detail=detail)


def check_samples_differ(target_samples: Pixels, base_samples: Pixels, seed: int) -> Control:
    """Check an endpoint that takes no noise, whose images cannot be compared with the base's in pairs."""
    samples = np.concatenate([target_samples[:MAX_COMPARED_SAMPLES], base_samples[:MAX_COMPARED_SAMPLES]])
    rows = np.arange(len(samples))
    labels = Labels(rows < len(rows) // 2, rows >= len(rows) // 2, rows)
    scores = run_model_free_classifier(np.stack([compute_pixel_features(sample) for sample in samples]), labels, seed)
    passed = not isinstance(scores, str) and estimate_auc(*scores).compute_bounds(ALPHA)[0] > 0.5
    detail = (
        "The endpoint's images differ from the base's."
        if passed
        else "The endpoint's images cannot be distinguished from the base's. Check that it has loaded the fine-tuned "
        "model, or raise --extraction-samples."
    )
    return Control(name="target-differs", kind="sanity", held=passed, detail=detail)
