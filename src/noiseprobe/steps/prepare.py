"""The `prepare` step: resolve the models, shard the images, and run every control that needs no GPU."""

from dataclasses import replace
from typing import Any

import pyarrow.compute as pc

from noiseprobe.attacks.base import AttackConditions
from noiseprobe.attacks.registry import select_second_stage
from noiseprobe.calibration.views import View
from noiseprobe.config.spec import DATASET_SETTINGS, MODEL_SETTINGS, AuditSpec, InspectionSpec
from noiseprobe.controls.assumptions import list_assumptions
from noiseprobe.controls.blank_inputs import check_blank_inputs
from noiseprobe.controls.datasets import check_resolution, check_set_overlap
from noiseprobe.controls.records import SPLIT_CONTROL, RecordCheck, check_split_records, check_training_record
from noiseprobe.controls.replicas import check_fold_count
from noiseprobe.controls.sanity import SANITY_IMAGE_COUNT
from noiseprobe.data.manifest import ShardedDatasets, shard_datasets
from noiseprobe.errors import ErrorCollector, InputError
from noiseprobe.extraction.sampling import store_prompt_shards
from noiseprobe.extraction.utility import find_reason_against_utility, get_loss_measurements
from noiseprobe.measurements.holdout import store_holdout_shards
from noiseprobe.models.preprocessing import select_preprocessor
from noiseprobe.models.resolver import ModelResolver
from noiseprobe.schemas.result import Control
from noiseprobe.stats.sample_size import get_sample_size_warning
from noiseprobe.stats.scores_table import get_labels
from noiseprobe.steps.inputs.audit_scope import build_audit_scope
from noiseprobe.steps.inputs.auxiliary import shard_auxiliary_dataset
from noiseprobe.steps.inputs.captioning import CachedCaptioner
from noiseprobe.steps.inputs.descriptions import ModelDescriptions, describe_models, describe_preprocessor
from noiseprobe.steps.inputs.extractor import get_extractor_location, resolve_optional_extractor
from noiseprobe.steps.inputs.fingerprints import get_fingerprint_settings
from noiseprobe.steps.inputs.notices import find_reason_against_replicas, list_model_notices
from noiseprobe.steps.inputs.registered import find_recordable_audit_key
from noiseprobe.steps.inputs.resolution import ResolvedModels, resolve_models
from noiseprobe.steps.inputs.validation import ValidatedInputs, validate_inputs
from noiseprobe.steps.records import Plan
from noiseprobe.store import Ref, Store
from noiseprobe.store.codecs import pack_arrays, pack_table, unpack_table
from noiseprobe.store.locations import normalize_location
from noiseprobe.utils.hashing import hash_values
from noiseprobe.utils.progress import log_message

# The provenance goes to MLflow and into the report, so it omits dataset locations and the prompt, which are private.
# The other settings here are recorded elsewhere in the result.
UNRECORDED_SETTINGS = {
    "base",
    "target",
    *DATASET_SETTINGS,
    "out",
    "store",
    "prompt",
    "policy",
    "preset",
    "conditioning",
}
VIEW_CONTROL = "view"


def prepare(spec: AuditSpec, store: Store, resolver: ModelResolver, *, with_target: bool = True) -> Ref:
    """Validate the inputs, store their shards, and return the reference of the `Plan`.

    With `with_target=False`, the plan suffices for inversion while the target is still being trained, and
    `add_target` completes it.

    Raises:
        InputError: With every problem that was found in the settings, models and datasets.
    """
    errors = ErrorCollector()
    inputs = validate_inputs(spec, spec.target if with_target else None, resolver, errors, store)
    errors.raise_if_any()
    plan = _build_plan(spec, store, resolver, inputs)
    if with_target:
        plan = _attach_target(spec, store, plan, inputs.resolved_models, inputs.model_descriptions)
    return store.put_record(plan)


def add_target(spec: AuditSpec, store: Store, resolver: ModelResolver, plan_ref: Ref) -> Ref:
    """Complete a plan that was prepared without its target. The base must still have the weights that were inverted."""
    plan, errors = store.get_record(plan_ref, Plan), ErrorCollector()
    inversion_model = plan.models["base"]
    pinned_spec = spec.model_copy(
        update={"inversion_model" if spec.inversion_model else "base": inversion_model.source}
    )
    resolved_models = resolve_models(pinned_spec, spec.target, resolver, errors)
    errors.raise_if_any()
    target, true_base = resolved_models.models["target"], resolved_models.true_base
    has_other_base = true_base is not None and target.metadata.base_digest not in (None, true_base.digest)
    if has_other_base or resolved_models.models["base"].digest != inversion_model.digest:
        raise InputError(f"{target.name}: its base weights differ from those of {spec.base} that the inversion used")
    resolved_models.models["base"] = inversion_model
    select_preprocessor(spec, target, target.metadata)  # raises if the target cannot run at its resolution
    descriptions = describe_models(spec, resolved_models, plan.preprocessor, store)
    return store.put_record(_attach_target(spec, store, plan, resolved_models, descriptions))


def revise_plan(spec: AuditSpec, store: Store, resolver: ModelResolver, plan: Plan, view: View) -> Plan:
    """Prepare the same audit in another `view`, without logging the warnings of `plan` again."""
    errors = ErrorCollector()
    inputs = validate_inputs(spec, spec.target, resolver, errors, store, view)
    errors.raise_if_any()
    revised_plan = _build_plan(spec, store, resolver, inputs)
    revised_plan = _check_target(spec, store, revised_plan, inputs.resolved_models, inputs.model_descriptions)
    # This control compares the flags with the target's metadata, so only the initial view can fail it.
    resolution_control = check_resolution(plan.models["target"], plan.preprocessor)
    controls = [*revised_plan.controls, *([] if resolution_control.held else [resolution_control])]
    return revised_plan.model_copy(
        update={"controls": controls, "audit_key": plan.audit_key, "audit_scope": plan.audit_scope}
    )


def is_calibration_needed(spec: InspectionSpec, resolved_models: ResolvedModels, record_check: RecordCheck) -> bool:
    """Return whether the target can be calibrated, and its training record leaves anything unconfirmed."""
    base, target = resolved_models.models["base"], resolved_models.models["target"]
    if not spec.members or target.is_remote or spec.inversion_model or (base.digest and base.digest == target.digest):
        return False
    if record_check.is_verified:
        is_other_base = bool(base.digest) and base.digest != target.metadata.base_digest
        return is_other_base or any(getattr(spec, name) for name in MODEL_SETTINGS)
    return not (target.training_record and record_check.controls)  # calibration cannot overrule a contradicted record


def select_stages(spec: InspectionSpec, inputs: ValidatedInputs) -> tuple[list[str], list[str]]:
    """Return the attack names of both stages. Without a holdout, all attacks need the replicas of the second."""
    second_stage = select_second_stage(spec, inputs.resolved_models.models["base"], inputs.attacks.values())
    if spec.holdout:
        return list(inputs.attacks), second_stage
    return [], [] if find_reason_against_replicas(spec, inputs.resolved_models) else [*inputs.attacks, *second_stage]


def _build_plan(spec: AuditSpec, store: Store, resolver: ModelResolver, inputs: ValidatedInputs) -> Plan:
    """Shard the datasets, and return the part of the plan that does not depend on the target."""
    if not (preprocessor := inputs.preprocessor):
        raise InputError("--base is required")
    captioner = CachedCaptioner(spec, spec.captioner, store, resolver) if spec.captioner else None
    entries = {group: dataset.entries for group, dataset in inputs.datasets.items()}
    sharded = shard_datasets(entries, preprocessor, spec.shard_images, SANITY_IMAGE_COUNT, store, captioner)
    manifest = sharded.manifest
    if spec.members and (warning := get_sample_size_warning(get_labels(manifest), spec.policy)):
        log_message(warning)

    provenance: dict[str, Any] = {"preprocessing": preprocessor.trainer}
    auxiliary = extractor = None
    if captioner:
        provenance["captioner"] = {"name": spec.captioner, "digest": captioner.digest}
    if inputs.auxiliary:
        auxiliary = shard_auxiliary_dataset(spec, inputs.auxiliary, sharded.signatures, preprocessor, store, captioner)
        image_count = sum(auxiliary.shard_sizes.values())
        provenance["aux"] = {"images": image_count, "fingerprint": hash_values(auxiliary.shards)}
    if inputs.uses_extractor:
        extractor = resolver.resolve_extractor(get_extractor_location(spec), spec.extractor_size)
        provenance["extractor"] = {"name": spec.extractor, "digest": extractor.digest}
    prompt_shard_sizes = _store_prompts(spec, store, sharded) if spec.members else {}
    holdout_shard_sizes = (
        {} if find_reason_against_utility(spec) else store_holdout_shards(store, manifest, sharded.shards)
    )
    optional_extractor = None
    if prompt_shard_sizes and (holdout_shard_sizes or not spec.holdout):
        optional_extractor = extractor or resolve_optional_extractor(spec, resolver)
    first_stage, second_stage = select_stages(spec, inputs)
    replica_controls = [] if spec.holdout or not second_stage else check_fold_count(manifest)
    resolved_settings, steering = describe_preprocessor(preprocessor), inputs.model_descriptions.steering
    resolved_settings |= {"attacks": list(inputs.attacks), "plus_steps": inputs.model_descriptions.plus_steps}
    provenance |= {
        "settings": spec.model_dump(mode="json", exclude=UNRECORDED_SETTINGS) | resolved_settings,
        "steering": {"steps": steering.steps, "scheduler": steering.scheduler},
        "settings_fingerprint": hash_values(
            get_fingerprint_settings(spec, exclude={*UNRECORDED_SETTINGS, "exposure"}) | resolved_settings
        ),
        "data_fingerprint": hash_values(manifest.select(["digest", "group", "joined_unit"]).to_pydict()),
    }
    has_distinct_captions = len(manifest["caption"].unique()) > len(manifest) / 2
    return Plan(
        models=inputs.resolved_models.models,
        preprocessor=preprocessor,
        attack_names=first_stage,
        second_stage_names=second_stage,
        steering=steering,
        attack_conditions=AttackConditions(zero_terminal_snr=False, has_distinct_captions=has_distinct_captions),
        sources=[normalize_location(location) for name in DATASET_SETTINGS if (location := getattr(spec, name))],
        member_count=len(entries.get("member", ())),
        manifest=store.put(pack_table(manifest)),
        features=store.put(pack_arrays({"features": sharded.features})),
        shards=sharded.shards,
        sanity_shard=sharded.sanity_shard,
        shard_sizes=sharded.shard_sizes
        | prompt_shard_sizes
        | holdout_shard_sizes
        | (auxiliary.shard_sizes if auxiliary else {}),
        prompt_shards=list(prompt_shard_sizes),
        has_holdout=bool(spec.holdout),
        holdout_shards=list(holdout_shard_sizes),
        optional_extractor=optional_extractor,
        auxiliary=auxiliary,
        extractor=extractor,
        controls=[
            *check_set_overlap(manifest, grouped=bool(spec.group_by)),
            check_blank_inputs(manifest),
            *replica_controls,
            *check_split_records(inputs.datasets, manifest, sharded.signatures),
        ],
        provenance=provenance,
    )


def _store_prompts(spec: AuditSpec, store: Store, sharded: ShardedDatasets) -> dict[Ref, int]:
    """Store the prompts of the extraction test. The holdout's are sampled too, so that both sets are treated alike."""
    images = sharded.manifest.filter(pc.field("group") != "candidate")
    sizes = [sharded.image_sizes[index] for index in images["shard"].to_pylist()]
    return store_prompt_shards(spec, store, images["caption"].to_pylist(), sizes)


def _attach_target(
    spec: AuditSpec, store: Store, plan: Plan, resolved_models: ResolvedModels, descriptions: ModelDescriptions
) -> Plan:
    """Complete `plan` in its initial view, and log everything that already prevents a pass."""
    models = resolved_models.models
    plan = plan.model_copy(update={"controls": [*plan.controls, check_resolution(models["target"], plan.preprocessor)]})
    plan = _check_target(spec, store, plan, resolved_models, descriptions)
    failures = [control.detail for control in plan.controls if not control.held and control.name != VIEW_CONTROL]
    if models["base"].digest == models["target"].digest:
        failures.append("The target is the base.")
    if spec.policy.min_loss_gain is not None and not get_loss_measurements(spec):
        failures.append("The policy has a min_loss_gain, but the loss gain cannot be measured.")
    if spec.policy.min_kid_gain is not None and not (plan.holdout_shards and plan.optional_extractor):
        failures.append("The policy has a min_kid_gain, but KID cannot be measured.")
    for failure in failures:
        log_message(f"This audit cannot pass. {failure}")
    for notice in list_model_notices(spec, resolved_models):
        log_message(notice.text)
    audit_key = find_recordable_audit_key(spec, models)
    audit_scope = build_audit_scope(spec, models, plan.attack_names or plan.second_stage_names) if audit_key else None
    return plan.model_copy(update={"audit_key": audit_key, "audit_scope": audit_scope})


def _check_target(
    spec: AuditSpec, store: Store, plan: Plan, resolved_models: ResolvedModels, descriptions: ModelDescriptions
) -> Plan:
    """Return `plan` with the target, the controls on its training record, and its notices."""
    target = resolved_models.models["target"]
    record_check = RecordCheck([])
    if not spec.captioner:  # generated captions cannot match the recorded ones
        record_check = check_training_record(target, unpack_table(store.get(plan.manifest)), store)
    # A verified training record takes precedence over the assignment of `split`.
    controls = [
        control for control in plan.controls if not (record_check.is_verified and control.name == SPLIT_CONTROL)
    ]
    controls += record_check.controls
    if needs_calibration := is_calibration_needed(spec, resolved_models, record_check):
        controls.append(Control(name=VIEW_CONTROL, kind="sanity", held=None, detail="The calibrate step has not run."))
    notices = list_model_notices(spec, resolved_models)
    if plan.member_count and all(control.held for control in record_check.controls):
        notices += list_assumptions(target, is_verified=record_check.is_verified, has_holdout=plan.has_holdout)
    return plan.model_copy(
        update={
            "models": resolved_models.models,
            "target_lora": resolved_models.loras.get("target"),
            "controls": controls,
            "notices": notices,
            "is_training_verified": record_check.is_verified,
            "needs_calibration": needs_calibration,
            "attack_conditions": replace(plan.attack_conditions, zero_terminal_snr=descriptions.has_zero_terminal_snr),
            "provenance": {**descriptions.provenance, "training": target.training_record, **plan.provenance},
        }
    )
