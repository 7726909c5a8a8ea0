"""The `escalate` step: decide from the first stage's result whether the second stage runs, and plan its models."""

import pyarrow as pa

from noiseprobe.attacks.registry import ATTACK_CLASSES, create_attacks, is_second_stage_requested
from noiseprobe.config.spec import AuditSpec
from noiseprobe.config.types import ROLES
from noiseprobe.controls.extraction import DETECTION_CONTROL, SAMPLES_CONTROL
from noiseprobe.references.planning import add_positive_control, draw_sample_shard, plan_references
from noiseprobe.references.recipe import select_recipe, select_replica_recipe
from noiseprobe.references.replicas import ReplicaPlan, compute_replica_keys, draw_folds, list_training_sets
from noiseprobe.schemas.result import Result
from noiseprobe.stats.rates import get_min_holdout_size
from noiseprobe.steps.inputs.costs import estimate_second_stage
from noiseprobe.steps.records import EvaluationRecord, Plan
from noiseprobe.store import Ref, Store
from noiseprobe.store.codecs import unpack_table
from noiseprobe.utils.progress import log_message

FIT_IMAGE_COUNT = 32


def escalate(spec: AuditSpec, store: Store, plan_ref: Ref, evaluation_ref: Ref) -> Ref | None:
    """Return the reference of the second stage's plan, or None if the evaluation at `evaluation_ref` is final."""
    plan = store.get_record(plan_ref, Plan)
    result = store.get_record(store.get_record(evaluation_ref, EvaluationRecord).result, Result)
    if not plan.second_stage_names or find_reason_to_stop(spec, result):
        return None
    manifest, base_digest = unpack_table(store.get(plan.manifest)), plan.models["base"].digest
    recipe, source = select_recipe(spec, plan.models["target"])
    references = plan_references(manifest, base_digest, recipe, spec.reference_models, spec.seed)
    if not plan.has_holdout:
        references = references.model_copy(update={"replicas": _plan_replicas(spec, store, plan, manifest)})
    if _is_api_pass_possible(plan, result):
        references = add_positive_control(references, store, manifest, plan.shards, base_digest, spec.seed)
    cost = estimate_second_stage(
        spec,
        plan.models,
        plan.target_lora,
        create_attacks(plan.attack_names, spec, plan.steering),
        create_attacks(plan.second_stage_names, spec, plan.steering),
        sum(plan.shard_sizes[shard] for shard in plan.shards),
        has_positive_control=bool(references.control_key),
    )
    log_message(f"second stage: up to {cost.describe()}")
    summary = {"count": spec.reference_models, "recipe": recipe.describe(), "recipe_from": source}
    provenance = plan.provenance | ({"references": summary} if spec.reference_models else {})
    return store.put_record(plan.model_copy(update={"references": references, "provenance": provenance}))


def find_reason_to_stop(spec: AuditSpec, result: Result) -> str | None:
    """Return why the second stage does not follow a first stage with `result`, as a clause, or None if it does."""
    failed_controls = {control.name for control in result.controls if control.held is False}
    failed_controls -= {SAMPLES_CONTROL, DETECTION_CONTROL}  # the attacks can still fail the model
    if not spec.holdout:  # Copies do not end the audit, because only the replicas give each image's exposure.
        return "a control failed" if failed_controls else None
    if is_second_stage_requested(spec):
        # With constant scores, there may not be two distinct images to divide.
        return "a control failed" if failed_controls & {"outputs-finite", "complete", "scores-vary"} else None
    if result.verdict == "fail":
        is_api_open = result.verdicts["api"] == "inconclusive"
        return "the first stage fails the model" + (
            ". For the api verdict, audit with --exposure api" if is_api_open else ""
        )
    if failed_controls:
        return "a control failed"
    return None if result.counts.members else "there are no members; --attack selects it"


def _plan_replicas(spec: AuditSpec, store: Store, plan: Plan, manifest: pa.Table) -> ReplicaPlan:
    recipe, source, has_epochs = select_replica_recipe(spec, plan.models["target"], plan.target_lora, len(manifest))
    training_sets = list_training_sets(manifest, draw_folds(manifest, spec.replicas, spec.seed))
    model_digests = [plan.models[role].digest for role in ROLES]
    return ReplicaPlan(
        recipe=recipe,
        recipe_from=source,
        has_epochs=has_epochs,
        keys=compute_replica_keys(model_digests, recipe, has_epochs, training_sets, spec.seed),
        fit_shard=store.put(
            draw_sample_shard(store, manifest, plan.shards, FIT_IMAGE_COUNT, spec.seed, "digest").pack()
        ),
    )


def _is_api_pass_possible(plan: Plan, result: Result) -> bool:
    if plan.has_holdout:
        standings = {attack.standing for attack in result.attacks.values() if attack.exposure == "api"}
        is_within_limits = standings == {"inside"}
    else:  # No attack has run yet, but too few members rule out a pass.
        tests_api = any(ATTACK_CLASSES[name].exposure == "api" for name in plan.second_stage_names)
        has_enough_members = result.counts.members >= get_min_holdout_size(result.policy.fpr)
        is_within_limits = tests_api and has_enough_members and result.verdicts["api"] != "fail"
    return is_within_limits and all(control.held for control in result.controls)
