"""The `evaluate` step: compute the metrics, the shift controls and the verdict."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from noiseprobe.attacks.registry import ATTACK_CLASSES
from noiseprobe.config.spec import AuditSpec
from noiseprobe.measurements.outputs import MeasurementRecord
from noiseprobe.references.replicas import draw_folds
from noiseprobe.schemas.result import Control, Notice
from noiseprobe.stats.assess import AttackScores, Extraction, build_result, count_images
from noiseprobe.stats.candidates import run_candidate_tests, summarize_candidate_tests
from noiseprobe.stats.copies import count_copies
from noiseprobe.stats.copies_table import build_copies_table, select_membership_rows
from noiseprobe.stats.privacy import INVALID_CLAIM_MESSAGE, parse_privacy_claim, plan_privacy_test
from noiseprobe.stats.sample import Labels
from noiseprobe.stats.scores_table import build_scores_table, center_replica_scores, expand_for_replicas, get_labels
from noiseprobe.stats.shift import MODEL_FREE_CONTROL, SetName, check_distribution_shift, run_model_free_classifier
from noiseprobe.steps.escalate import find_reason_to_stop
from noiseprobe.steps.records import EvaluationRecord, Plan, ScoreRecord
from noiseprobe.store import Ref, Store
from noiseprobe.store.codecs import pack_table, unpack_arrays, unpack_table
from noiseprobe.utils.hashing import hash_bytes
from noiseprobe.versions import get_library_versions


def evaluate(spec: AuditSpec, store: Store, plan_ref: Ref, score_ref: Ref) -> Ref:
    """Evaluate the output of `score`, and return the reference of the `EvaluationRecord`."""
    plan, score_record = store.get_record(plan_ref, Plan), store.get_record(score_ref, ScoreRecord)
    manifest = images = unpack_table(store.get(plan.manifest))
    arrays = unpack_arrays(store.get(score_record.arrays))
    features = unpack_arrays(store.get(plan.features))["features"]
    if replica_count := plan.replica_count:
        images = expand_for_replicas(manifest, *draw_folds(manifest, replica_count, spec.seed))
        arrays = {name: center_replica_scores(scores, replica_count) for name, scores in arrays.items()}
    labels = get_labels(images)
    attacks = {
        name: AttackScores(
            attack.exposure,
            arrays[name],
            attack.get_limitation(plan.attack_conditions),
            score_record.positive_controls.get(name),
            attack.is_prompt_only,
        )
        for name, attack in plan.create_attacks(spec).items()
    }

    def get_shift_controls(compared_labels: Labels, set_name: SetName) -> list[Control]:
        """Cached, because importing scikit-learn takes longer than the rest of a repeated evaluation."""

        def compute_controls() -> list[Control]:
            base_scores = {f"shift-{name}": compared_labels.split_scores(arrays[f"{name} control"]) for name in attacks}
            model_free_scores = run_model_free_classifier(features, compared_labels, spec.seed)
            return check_distribution_shift(
                {**base_scores, MODEL_FREE_CONTROL: model_free_scores}, spec.policy, set_name
            )

        cache_inputs = (
            [plan_ref, score_record.arrays, hash_bytes(compared_labels.member.tobytes())],
            [spec.seed, spec.policy.model_dump(), get_library_versions("numpy", "scipy", "scikit-learn")],
        )
        return store.get_or_compute(cache_inputs, list[Control], compute_controls)

    matches = score_record.matches
    controls = [
        *score_record.controls,
        *(matches.controls if matches else []),
        *plan.controls,
        # Replicas need none: each image is in both sets.
        *(get_shift_controls(labels, "members") if plan.has_holdout and labels.member.any() else []),
    ]
    scores_by_attack = {name: attack.scores for name, attack in attacks.items()}
    tests = run_candidate_tests(list(scores_by_attack.values()), labels, grouped=bool(spec.group_by))
    candidate_labels = Labels(labels.candidate, labels.holdout, labels.units)
    candidates = (
        summarize_candidate_tests(tests, labels, get_shift_controls(candidate_labels, "candidates")) if tests else None
    )
    extraction = copies = None
    if matches:
        copies = build_copies_table(
            manifest, images if replica_count else None, unpack_arrays(store.get(matches.arrays))
        )
        extraction = Extraction(
            count_copies(copies, matches.sample_counts), np.asarray(select_membership_rows(copies)["score"])
        )
    provenance = plan.provenance | _describe_execution(score_record.measurement_records)
    pending_attacks = {name: ATTACK_CLASSES[name].exposure for name in plan.second_stage_names if name not in attacks}
    training_record, notices = plan.models["target"].training_record, plan.notices
    claim = parse_privacy_claim(training_record)
    if not claim and training_record.get("privacy") is not None:
        notices = [*notices, Notice(text=INVALID_CLAIM_MESSAGE)]
    result = build_result(
        attacks,
        labels,
        controls,
        spec.policy,
        spec.exposure,
        provenance,
        notices,
        candidates,
        pending_attacks=pending_attacks,
        extraction=extraction,
        counts=count_images(get_labels(manifest)),
        utility=score_record.utility,
        privacy_test=plan_privacy_test(claim, manifest) if claim else None,
    )
    subject = matches.subject if matches else None
    if subject and extraction and extraction.findings.extracted:
        subject = subject.model_copy(update={"is_revealed": True})
    result = result.model_copy(update={"replicas": score_record.replicas, "subject": subject})
    if pending_attacks and (reason := find_reason_to_stop(spec, result)):
        notice = f"The second stage ({', '.join(pending_attacks)}) did not run, because {reason}."
        result = result.model_copy(update={"notices": [*result.notices, notice]})
    record = EvaluationRecord(
        result=store.put_record(result),
        scores=store.put(pack_table(build_scores_table(images, scores_by_attack, tests))),
        copies=store.put(pack_table(copies)) if copies else None,
    )
    return store.put_record(record)


def _describe_execution(records: Sequence[MeasurementRecord]) -> dict[str, Any]:
    """Return the provenance entries for the devices, the cache hits of each step and the library versions."""
    output_counts: dict[str, Counter[str]] = {}
    for record in records:
        output_counts.setdefault(record.step, Counter()).update(computed=record.computed, reused=record.reused)
    return {
        "device": ", ".join(sorted({record.device for record in records})),
        "precision": ", ".join(sorted({record.precision for record in records})),
        "work": output_counts,
        "versions": get_library_versions("noiseprobe", "torch", "diffusers", "transformers", "pillow"),
    }
