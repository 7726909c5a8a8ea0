"""The `calibrate` step: estimate from the target how it was trained, where no training record confirms that."""

from dataclasses import replace

import numpy as np

from noiseprobe.calibration.budget import compute_set_size
from noiseprobe.calibration.sample import CalibrationSample
from noiseprobe.calibration.search import (
    ViewSelection,
    estimate_lora_scale,
    select_fitting_resolution,
    select_leaking_view,
)
from noiseprobe.calibration.views import View
from noiseprobe.config.spec import AuditSpec
from noiseprobe.controls.membership import check_holdout_unseen, check_members_trained
from noiseprobe.data.readers.datasets import read_dataset
from noiseprobe.errors import ErrorCollector, NoiseprobeError
from noiseprobe.models.runtime.model_cache import ModelCache
from noiseprobe.schemas.record import Record
from noiseprobe.schemas.result import Control
from noiseprobe.stats.sample import Labels
from noiseprobe.stats.scores_table import get_labels
from noiseprobe.steps.prepare import VIEW_CONTROL, revise_plan
from noiseprobe.steps.records import Plan
from noiseprobe.store import Ref, Store
from noiseprobe.store.codecs import unpack_table
from noiseprobe.utils.hashing import hash_values
from noiseprobe.utils.progress import log_message
from noiseprobe.versions import get_library_versions

KEYED_SETTINGS = {"resolution", "trainer", "policy", "seed", "device", "precision"}


class CalibrationRecord(Record):
    view: View  # the view that the audit uses
    controls: list[Control]
    optimal_steps: dict[str, float]
    denoiser_calls: int


def calibrate(spec: AuditSpec, store: Store, model_cache: ModelCache, plan_ref: Ref) -> Ref:
    """Return the reference of the plan for the later steps, which is `plan_ref` if that needs no calibration."""
    plan = store.get_record(plan_ref, Plan)
    if not plan.needs_calibration:
        return plan_ref
    set_size = compute_set_size(spec.policy)
    sample = _draw_sample(spec, store, model_cache, plan, set_size)
    initial_view = View(preprocessor=plan.preprocessor, lora_scale=spec.lora_scale)
    cache_inputs = (
        "calibration",
        [model.digest for model in plan.models.values()],
        [plan.manifest, sample.file_digests, initial_view.model_dump(mode="json")],
        spec.model_dump(mode="json", include=KEYED_SETTINGS),
        [plan.models["target"].metadata.model_dump(), plan.is_training_verified],
        get_library_versions("torch", "diffusers", "transformers", "pillow"),
    )
    calibration = store.get_or_compute(
        cache_inputs, CalibrationRecord, lambda: _run_calibration(spec, plan, sample, initial_view, set_size)
    )
    for control in calibration.controls:
        if control.name == VIEW_CONTROL or not control.held:
            log_message(control.detail if control.held else f"This audit cannot pass. {control.detail}")

    if calibration.view != initial_view:
        plan = revise_plan(spec, store, model_cache.resolver, plan, calibration.view)
    summary = calibration.model_dump(exclude={"view", "controls"}) | {"view": calibration.view.describe()}
    updates = {
        "controls": [*(control for control in plan.controls if control.name != VIEW_CONTROL), *calibration.controls],
        "provenance": plan.provenance | {"calibration": summary},
        "needs_calibration": False,
    }
    return store.put_record(plan.model_copy(update=updates))


def _draw_sample(
    spec: AuditSpec, store: Store, model_cache: ModelCache, plan: Plan, set_size: int
) -> CalibrationSample:
    """Draw up to `set_size` images of each set, in an order that depends only on their content and the seed."""
    manifest = unpack_table(store.get(plan.manifest))
    labels, digests, names = get_labels(manifest), manifest["digest"].to_pylist(), manifest["file"].to_pylist()
    rows, entries = [], []
    for location, is_in_set in ((spec.members, labels.member), (spec.holdout, labels.holdout)):
        if not location:
            continue
        path = model_cache.resolver.downloads.fetch_dataset(location)
        dataset = read_dataset(path, ErrorCollector(), plain_folders=spec.plain_folders)
        entries_by_name = {entry.name: entry for entry in dataset.entries}
        set_rows = sorted(np.flatnonzero(is_in_set), key=lambda row: hash_values(spec.seed, digests[row]))[:set_size]
        if any(names[row] not in entries_by_name for row in set_rows):
            raise NoiseprobeError(f"{location}: its files changed after the audit was prepared; run the audit again")
        rows += set_rows
        entries += [entries_by_name[names[row]] for row in set_rows]
    captions = manifest["caption"].take(rows).to_pylist()
    entries = [replace(entry, caption=caption) for entry, caption in zip(entries, captions, strict=True)]
    sample_labels = Labels(labels.member[rows], labels.holdout[rows], labels.units[rows])
    return CalibrationSample(spec, store, model_cache, plan.models, entries, sample_labels)


@np.errstate(all="ignore")  # the controls report outputs that are not finite
def _run_calibration(
    spec: AuditSpec, plan: Plan, sample: CalibrationSample, initial_view: View, set_size: int
) -> CalibrationRecord:
    metadata, lora = plan.models["target"].metadata, plan.target_lora
    search_scale = bool(lora and (spec.lora_scale or not lora.recorded_scales))
    search_resolution = metadata.get_confirmed("resolution") is None

    view = estimate_lora_scale(sample, initial_view) if search_scale else initial_view
    if plan.is_training_verified or not plan.has_holdout:  # a search needs two sets, and an unconfirmed view
        selection = ViewSelection(view, 1)
    else:
        selection = select_leaking_view(sample, view, set_size, search_resolution=search_resolution)
    if selection.view != view:
        view = selection.view
    elif search_resolution:
        view = select_fitting_resolution(sample, view)
    if search_scale and view.preprocessor != initial_view.preprocessor:  # a wrong view biases the estimate
        view = estimate_lora_scale(sample, View(preprocessor=view.preprocessor, lora_scale=initial_view.lora_scale))

    audited_view, contradicted_flags = _apply_flags(spec, view, initial_view)
    if contradicted_flags:
        detail = (
            f"The target contradicts {' and '.join(contradicted_flags)}: it behaves as if trained at "
            f"{view.describe()}. Remove that option."
        )
    elif view != initial_view:
        detail = f"The target behaves as if trained at {view.describe()}, so the audit used that view."
    elif plan.is_training_verified:
        detail = f"Audited at {View(preprocessor=view.preprocessor).describe()}, as the target's record confirms."
    elif not plan.has_holdout:
        detail = f"Audited at {view.describe()}. Without a holdout, only the LoRA scale and the resolution are checked."
    else:
        detail = (
            f"Audited at {view.describe()}. None of {selection.compared_count - 1} other views separates the sets "
            "significantly better."
        )
    controls = [Control(name=VIEW_CONTROL, kind="sanity", held=not contradicted_flags, detail=detail)]
    optimal_steps: dict[str, float] = {}
    if plan.has_holdout:  # otherwise the members are checked against the replicas
        members_control, optimal_steps = check_members_trained(sample, view, set_size, spec.policy)
        controls.append(members_control)
        if not plan.is_training_verified:
            controls.append(check_holdout_unseen(sample, view, set_size, spec.policy))
    return CalibrationRecord(
        view=audited_view, controls=controls, optimal_steps=optimal_steps, denoiser_calls=sample.denoiser_calls
    )


def _apply_flags(spec: AuditSpec, view: View, initial_view: View) -> tuple[View, list[str]]:
    """Return `view` with the values that flags set restored from `initial_view`, and the contradicted flags."""
    preprocessor, initial, flags = view.preprocessor, initial_view.preprocessor, []
    if spec.resolution and preprocessor.sizes != initial.sizes:
        preprocessor = replace(preprocessor, sizes=initial.sizes)
        flags.append(f"--resolution {spec.resolution}")
    if spec.trainer and (
        preprocessor.trainer != initial.trainer or preprocessor.applies_exif_rotation != initial.applies_exif_rotation
    ):
        preprocessor = replace(
            preprocessor, trainer=initial.trainer, bucket_step=initial.bucket_step, exif_rotation=None
        )
        flags.append(f"--trainer {spec.trainer}")
    if spec.lora_scale and view.lora_scale != spec.lora_scale:
        flags.append(f"--lora-scale {spec.lora_scale:g}")
    return View(preprocessor=preprocessor, lora_scale=spec.lora_scale or view.lora_scale), flags
