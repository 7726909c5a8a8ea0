"""How many members each sampler extracts, from light to heavy training."""

from collections import Counter, defaultdict

from benchmarks.small_sets.targets import train_loras

STEP_COUNTS = (20, 70, 120, 300)
SAMPLE_COUNT = 64


def measure_extraction(workspace):
    totals = defaultdict(Counter)
    for subject in workspace.list_subjects():
        members = workspace.copy_photos(subject.paths, subject.name, "all", "members")
        targets = {steps: members.with_name(f"{steps}.safetensors") for steps in STEP_COUNTS}
        train_loras(workspace.base, subject.paths, subject.prompt, targets)
        for steps, target in targets.items():
            result = workspace.run_audit(
                subject, target, "copies", members=members, replicas=0, extraction_samples=SAMPLE_COUNT
            )
            counts = {name: count.extracted for name, count in result.extraction.samplers.items()}
            counts |= {"members": len(subject.paths), "models": 1, "failed": int(result.verdict == "fail")}
            counts |= {
                f"{name} or near": count.extracted + count.near_copies
                for name, count in result.extraction.samplers.items()
            }
            counts["subject revealed"] = int(result.subject.is_revealed)
            print(f"{subject.name}, {steps} steps: {counts}", flush=True)
            totals[subject.kind, steps].update(counts)
    for (kind, steps), counts in totals.items():
        print(f"{kind}, {steps} steps: {dict(counts)}")
