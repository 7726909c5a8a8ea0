"""A dry run of an audit: validate its inputs and estimate its cost, without loading a model."""

from typing import Any, Literal

import numpy as np
import pyarrow as pa
from PIL import Image

from noiseprobe.attacks.registry import (
    create_attacks,
    is_second_stage_requested,
    list_attack_measurements,
)
from noiseprobe.calibration.budget import estimate_calibration_calls
from noiseprobe.config.spec import InspectionSpec
from noiseprobe.config.types import ROLES, Group
from noiseprobe.controls.blank_inputs import check_blank_inputs
from noiseprobe.controls.datasets import check_resolution, check_set_overlap
from noiseprobe.controls.records import RecordCheck, check_split_records, check_training_record
from noiseprobe.controls.sanity import get_sanity_measurements
from noiseprobe.data.duplicates.signatures import Signature, compute_signature
from noiseprobe.data.entries import Dataset, ImageEntry
from noiseprobe.data.manifest import build_manifest
from noiseprobe.data.pixels import hash_image, read_images
from noiseprobe.errors import ErrorCollector
from noiseprobe.extraction.sampling import get_sample_budget, get_sample_measurements
from noiseprobe.extraction.utility import get_loss_measurements
from noiseprobe.measurements.holdout import MAX_UTILITY_IMAGES
from noiseprobe.models.resolver import ModelResolver
from noiseprobe.schemas.record import Record
from noiseprobe.stats.rates import get_min_holdout_size
from noiseprobe.stats.sample import GroupScores
from noiseprobe.stats.sample_size import estimate_pass_size, get_sample_size_warning
from noiseprobe.stats.scores_table import get_labels
from noiseprobe.steps.inputs.costs import SecondStageCost, count_denoiser_calls, estimate_second_stage
from noiseprobe.steps.inputs.descriptions import describe_preprocessor
from noiseprobe.steps.inputs.notices import list_model_notices
from noiseprobe.steps.inputs.validation import ValidatedInputs, validate_inputs
from noiseprobe.steps.prepare import is_calibration_needed, select_stages
from noiseprobe.store import open_store
from noiseprobe.store.downloads import DownloadCache


class SkippedFile(Record):
    file: str
    reason: str


class DatasetSummary(Record):
    layout: str | None = None
    count: int = 0
    captioned: int = 0
    caption_source: str | None = None
    independent: float | None = None  # the effective sample size, given groups and near-duplicates
    skipped: list[SkippedFile] = []


class Inspection(Record):
    """The output of `inspect --json`. Its field names are released."""

    format_version: Literal[1] = 1
    members: DatasetSummary | None
    holdout: DatasetSummary | None
    candidates: DatasetSummary | None
    base: dict[str, Any] | None
    target: dict[str, Any] | None
    pixels: dict[str, Any] | None
    attacks: list[str]
    denoiser_calls: dict[str, int] | None  # by role; for an endpoint, the number of requests
    extraction_samples: int = 0  # at least, for each sampler
    extraction_calls: dict[str, int] | None = None  # like `denoiser_calls`, and in addition to them
    utility_calls: dict[str, int] | None = None  # for the loss gain; KID needs none
    calibration_calls: int = 0  # approximate, on both models together, in addition to `denoiser_calls`
    second_stage: SecondStageCost | None = None  # at most, and only if the first stage does not fail the model
    large_enough_to_pass: bool | None
    needed_to_pass: int | None
    notices: list[str]
    problems: list[str]


def inspect(spec: InspectionSpec) -> Inspection:
    """Describe the inputs of `spec`. Input errors and failed controls are returned in `problems`, not raised."""
    errors = ErrorCollector()
    with DownloadCache() as downloads:
        inputs = validate_inputs(spec, spec.target, ModelResolver(downloads, fetch_weights=False), errors)
        manifest, signatures = _decode_images(inputs, errors)
        split_controls = []
        with errors.collect_errors():
            split_controls = check_split_records(inputs.datasets, manifest, signatures) if manifest else []
    resolved_models = inputs.resolved_models
    has_all_sets = (
        manifest is not None and {"member", "holdout" if spec.holdout else "member"} <= inputs.datasets.keys()
    )
    controls = check_set_overlap(manifest, grouped=bool(spec.group_by)) if has_all_sets else []
    controls += [check_blank_inputs(manifest)] if manifest else []
    record_check = RecordCheck([])
    if inputs.preprocessor and (target := resolved_models.models.get("target")):
        controls.append(check_resolution(target, inputs.preprocessor))
        if has_all_sets and not spec.captioner:  # generated captions are not known yet
            with errors.collect_errors():
                store = open_store(spec.store) if target.training_record else None
                record_check = check_training_record(target, manifest, store)
    controls += [*record_check.controls, *([] if record_check.is_verified else split_controls)]
    errors += [control.detail for control in controls if not control.held]

    size_warning, calibration_calls = None, 0
    if has_all_sets:
        labels = get_labels(manifest)
        size_warning = get_sample_size_warning(labels, spec.policy)
        if resolved_models.models.keys() >= set(ROLES) and is_calibration_needed(spec, resolved_models, record_check):
            member_count, holdout_count = int(labels.member.sum()), int(labels.holdout.sum())
            calibration_calls = estimate_calibration_calls(member_count, holdout_count, spec.policy)
    summaries = {
        group: _summarize_dataset(spec, dataset, manifest, group) for group, dataset in inputs.datasets.items()
    }
    notices = [notice.text for notice in list_model_notices(spec, resolved_models)]
    sample_count = _count_samples(spec, inputs)
    return Inspection(
        members=summaries.get("member", DatasetSummary()) if spec.members else None,
        holdout=summaries.get("holdout", DatasetSummary()) if spec.holdout else None,
        candidates=summaries.get("candidate", DatasetSummary()) if spec.candidates else None,
        base=inputs.model_descriptions.provenance.get("base"),
        target=inputs.model_descriptions.provenance.get("target"),
        pixels=describe_preprocessor(inputs.preprocessor) if inputs.preprocessor else None,
        attacks=list(inputs.attacks),
        denoiser_calls=_count_denoiser_calls(spec, inputs),
        extraction_samples=sample_count,
        extraction_calls=_count_extraction_calls(spec, inputs, sample_count),
        utility_calls=_count_utility_calls(spec, inputs),
        calibration_calls=calibration_calls,
        second_stage=_estimate_second_stage(spec, inputs),
        large_enough_to_pass=size_warning is None if has_all_sets else None,
        needed_to_pass=estimate_pass_size(spec.policy),
        notices=[size_warning, *notices] if size_warning else notices,
        problems=[downloads.restore_locations(error) for error in dict.fromkeys(errors)],
    )


def _decode_images(inputs: ValidatedInputs, errors: ErrorCollector) -> tuple[pa.Table | None, list[Signature]]:
    """Decode every image, since only that detects corruption. Return the manifest and signatures of the valid ones."""
    groups = {id(entry): group for group, dataset in inputs.datasets.items() for entry in dataset.entries}
    entries = [entry for dataset in inputs.datasets.values() for entry in dataset.entries]
    preprocessor, target = inputs.preprocessor, inputs.resolved_models.models.get("target")
    has_record = bool(target and target.training_record)

    def summarize_image(entry: ImageEntry, image: Image.Image) -> tuple[ImageEntry, Signature, str]:
        digest = ""
        # With a bucket step, preprocessing raises if the image is smaller than every bucket.
        if preprocessor and (has_record or preprocessor.bucket_step):
            digest = hash_image(preprocessor(image), entry.caption)
        return entry, compute_signature(image, preprocessor), digest

    decoded = []
    with errors.collect_errors():
        # `read_images` raises after its last item, and the items before that must be kept.
        for item in read_images(
            entries, summarize_image, apply_exif_rotation=not preprocessor or preprocessor.applies_exif_rotation
        ):
            decoded.append(item)
    if not decoded:
        return None, []
    valid_entries, signatures, digests = zip(*decoded, strict=True)
    manifest = build_manifest(valid_entries, [groups[id(entry)] for entry in valid_entries], signatures)
    return manifest.append_column("digest", pa.array(digests)), list(signatures)


def _summarize_dataset(
    spec: InspectionSpec, dataset: Dataset, manifest: pa.Table | None, group: Group
) -> DatasetSummary:
    units = (
        np.asarray(manifest["joined_unit"])[np.asarray(manifest["group"]) == group]
        if manifest
        else np.empty(0, np.int64)
    )
    return DatasetSummary(
        layout=dataset.layout,
        count=len(dataset.entries),
        captioned=sum(bool(entry.caption) for entry in dataset.entries),
        caption_source=f"--captioner {spec.captioner}" if spec.captioner else dataset.caption_source,
        independent=round(GroupScores(np.zeros(len(units)), units).effective_size, 1) if len(units) else None,
        skipped=[SkippedFile(file=file, reason=reason) for file, reason in dataset.skipped],
    )


def _count_denoiser_calls(spec: InspectionSpec, inputs: ValidatedInputs) -> dict[str, int] | None:
    """Return the first stage's calls of each role."""
    models = inputs.resolved_models.models
    if "base" not in models or not inputs.attacks:
        return None
    image_counts = {"audit": _count_images(inputs), "aux": len(inputs.auxiliary.entries) if inputs.auxiliary else 0}
    attacks = inputs.attacks if spec.holdout else {}
    measurements = (*list_attack_measurements(attacks.values()), *get_sanity_measurements(spec, attacks).values())
    return dict(sorted(count_denoiser_calls(measurements, models, image_counts).items()))


def _count_samples(spec: InspectionSpec, inputs: ValidatedInputs) -> int:
    entries = [entry for group, dataset in inputs.datasets.items() if group != "candidate" for entry in dataset.entries]
    caption_count = len({entry.caption for entry in entries})
    return (
        max(get_sample_budget(spec, len(entries)), caption_count)
        if spec.members and spec.extraction_samples != 0
        else 0
    )


def _count_extraction_calls(spec: InspectionSpec, inputs: ValidatedInputs, sample_count: int) -> dict[str, int] | None:
    models = inputs.resolved_models.models
    if "base" not in models or not sample_count:
        return None
    measurements = get_sample_measurements(spec).values()
    return dict(count_denoiser_calls(measurements, models, {"audit": sample_count}))


def _count_utility_calls(spec: InspectionSpec, inputs: ValidatedInputs) -> dict[str, int] | None:
    models, measurements = inputs.resolved_models.models, get_loss_measurements(spec).values()
    if "base" not in models or "holdout" not in inputs.datasets or not measurements:
        return None
    image_count = min(len(inputs.datasets["holdout"].entries), MAX_UTILITY_IMAGES)
    return dict(count_denoiser_calls(measurements, models, {"audit": image_count}))


def _estimate_second_stage(spec: InspectionSpec, inputs: ValidatedInputs) -> SecondStageCost | None:
    """Return the most that the second stage can cost, or None if it cannot run."""
    models = inputs.resolved_models.models
    first_stage, names = select_stages(spec, inputs) if "base" in models else ([], [])
    if not names or not (spec.members or is_second_stage_requested(spec)):
        return None
    attacks = create_attacks(names, spec, inputs.model_descriptions.steering)
    tests_api = bool(spec.members) and any(attack.exposure == "api" for attack in attacks.values())
    image_count = _count_images(inputs)
    return estimate_second_stage(
        spec,
        models,
        inputs.resolved_models.loras.get("target"),
        {name: inputs.attacks[name] for name in first_stage},
        attacks,
        image_count,
        has_positive_control=tests_api and (bool(spec.holdout) or image_count >= get_min_holdout_size(spec.policy.fpr)),
    )


def _count_images(inputs: ValidatedInputs) -> int:
    return sum(len(dataset.entries) for dataset in inputs.datasets.values())
