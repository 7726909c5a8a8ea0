"""The AUC on replicas against the AUC with a real holdout, from light to heavy training.

Each subject has several targets, with disjoint holdouts of three photos in ten. The real AUC is their mean. The
replicas are those of the first target: once with its recipe stated, and once with nothing but its file.
"""

from collections import defaultdict

import numpy as np

from benchmarks.small_sets.targets import train_loras

STEP_COUNTS = (6, 24, 96)
RECIPE = {"lora_rank": 8, "learning_rate": 5e-4, "batch_size": 4}
SPLIT_COUNT, HOLDOUT_FRACTION = 3, 0.3
ATTACKS, VARIANTS = ("loss-ratio", "probe-plus"), ("stated", "unknown")


def measure_replicas(workspace):
    rows = defaultdict(list)
    for subject in workspace.list_subjects():
        for steps in STEP_COUNTS:
            real_results, replica_results = audit_subject(workspace, subject, steps)
            for variant, result in zip(VARIANTS, replica_results, strict=True):
                is_valid = all(
                    control.held for control in result.controls if control.name in ("replicas-fit", "members-trained")
                )
                for attack in ATTACKS:
                    real_auc = np.mean([real_result.attacks[attack].auc for real_result in real_results])
                    rows[attack, variant, steps].append((real_auc, result.attacks[attack].auc, is_valid))
                print(subject.name, steps, variant, np.round(rows[ATTACKS[0], variant, steps][-1], 2), flush=True)
    for (attack, variant, steps), values in sorted(rows.items()):
        real_aucs, replica_aucs, is_valid = np.transpose(values)
        differences = replica_aucs - real_aucs
        print(
            f"{attack}, {variant}, {steps} steps: real {real_aucs.mean():.3f}, replicas {replica_aucs.mean():.3f}, "
            f"difference {differences.mean():+.3f} (SE {differences.std(ddof=1) / len(values) ** 0.5:.3f}); "
            f"the controls on the replicas passed for {is_valid.sum():.0f} of {len(values)}"
        )


def audit_subject(workspace, subject, steps):
    """Return the result of each split with its holdout, and the result on replicas for each of VARIANTS."""
    paths = [subject.paths[index] for index in np.random.default_rng(0).permutation(len(subject.paths))]
    holdout_size, real_results = max(1, int(HOLDOUT_FRACTION * len(paths))), []
    for split in reversed(range(SPLIT_COUNT)):
        holdout_paths = paths[split * holdout_size : (split + 1) * holdout_size]
        member_paths, names = [path for path in paths if path not in holdout_paths], (subject.name, f"split-{split}")
        members, holdout = (
            workspace.copy_photos(member_paths, *names, "members"),
            workspace.copy_photos(holdout_paths, *names, "holdout"),
        )
        targets = {count: members.with_name(f"{count}.safetensors") for count in STEP_COUNTS}
        train_loras(workspace.base, member_paths, subject.prompt, targets, recipe=RECIPE)
        settings = {"members": members, "extraction_samples": 1, "reference_models": 0, "resolution": 32}
        real_results.append(workspace.run_audit(subject, targets[steps], "holdout", holdout=holdout, **settings))
    references = RECIPE | {"epochs": steps * RECIPE["batch_size"] / len(member_paths)}, None
    return real_results, [
        workspace.run_audit(subject, targets[steps], f"{variant}-replicas", reference=reference, **settings)
        for variant, reference in zip(VARIANTS, references, strict=True)
    ]
