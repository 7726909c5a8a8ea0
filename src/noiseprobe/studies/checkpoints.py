"""The `checkpoints` study: one audit for each checkpoint of a training run."""

from collections.abc import Mapping

from noiseprobe.config.types import EXPOSURES, Exposure
from noiseprobe.errors import InputError
from noiseprobe.report.diagnosis import has_learned_nothing, list_fail_causes
from noiseprobe.schemas.result import Result
from noiseprobe.schemas.study_result import Study
from noiseprobe.studies.cells import build_audit_cells, build_audit_panels, build_utility_cells
from noiseprobe.studies.context import StudyContext
from noiseprobe.studies.model_selection import list_checkpoints
from noiseprobe.studies.recommendation import SELECTION_CAVEAT

SERVING_CONDITIONS = {"api": "through an API, with private weights", "prompt": "to callers who send only text"}


def compare_checkpoints(context: StudyContext) -> Study:
    """Audit each checkpoint, and report the last one that passes before any fails."""
    checkpoints = list_checkpoints(context)
    if len(checkpoints) < 2:
        raise InputError(
            f"{next(iter(checkpoints.values()))}: has no checkpoint-N directories and no snapshots in MLflow. "
            "Train with `finetune --snapshots N`, or pass each checkpoint as a --model"
        )
    specs = {name: context.build_audit_spec(target=location) for name, location in checkpoints.items()}
    results = {}
    for name, spec in specs.items():
        results[name] = context.run_audit(name, spec)
        context.add_row(name, build_audit_cells(results[name]) | build_utility_cells(results[name]))

    last_passing = select_checkpoint(results, next(iter(results.values())).exposure)
    return Study(
        kind="checkpoints",
        title="Leakage over training",
        findings=describe_checkpoints(results),
        rows=context.rows,
        panels=build_audit_panels(list(results.values())),
        last_passing=checkpoints[last_passing] if last_passing else None,
        recommendation=recommend_checkpoint(results, checkpoints),
    )


def describe_checkpoints(results: Mapping[str, Result]) -> list[str]:
    """Return one finding for each tested exposure, the strongest first. `results` are in training order."""
    findings = []
    for exposure in reversed(EXPOSURES):
        verdicts = {name: result.verdicts.get(exposure) for name, result in results.items()}
        if not any(verdicts.values()):
            continue
        first_leaking = next((name for name, result in results.items() if _has_privacy_fail(result, exposure)), None)
        if last_passing := select_checkpoint(results, exposure):
            finding = f"the last checkpoint that passes before any fails on privacy is {last_passing}"
        elif "pass" in verdicts.values():
            finding = "checkpoints pass only after one that fails on privacy"
        else:
            finding = "no checkpoint passes"
        suffix = f" The first that fails on privacy is {first_leaking}." if first_leaking else ""
        findings.append(f"For the {exposure} exposure, {finding}.{suffix}")
    return findings


def recommend_checkpoint(results: Mapping[str, Result], locations: Mapping[str, str]) -> str:
    """Name a checkpoint that passes and has learned, for the gated exposure or else for the strongest weaker one."""
    gated_exposure = next(iter(results.values())).exposure
    sentences = []
    for exposure in reversed(EXPOSURES[: EXPOSURES.index(gated_exposure) + 1]):
        if not (name := select_checkpoint(results, exposure)):
            continue
        if has_learned_nothing(results[name]):
            sentences.append(f"{name} passes for the {exposure} exposure, but learned nothing measurable.")
            continue
        choice = f"Prefer {name} ({locations[name]})"
        if exposure == gated_exposure:
            return f"{choice}, the last checkpoint that passes for the {exposure} exposure. {SELECTION_CAVEAT}"
        sentences.append(f"{choice} only for serving {SERVING_CONDITIONS[exposure]}. {SELECTION_CAVEAT}")
        break
    summary = f"No useful checkpoint passes for the {gated_exposure} exposure."
    return " ".join([summary, *sentences, "Each checkpoint's report says how to reach a pass."])


def select_checkpoint(results: Mapping[str, Result], exposure: Exposure) -> str | None:
    """Apply `find_last_passing` to `exposure`. An early checkpoint that only learned too little does not end it."""
    return find_last_passing(
        {
            name: verdict
            for name, result in results.items()
            if (verdict := result.verdicts.get(exposure)) == "pass" or (verdict and _has_privacy_fail(result, exposure))
        }
    )


def find_last_passing(verdicts: Mapping[str, str]) -> str | None:
    """Return the name of the last checkpoint that passes before any fails, given the verdicts in training order.

    A pass after a fail is ignored, because the fail shows that the model has memorized the images.
    """
    last_passing = None
    for name, verdict in verdicts.items():
        if verdict == "fail":
            break
        if verdict == "pass":
            last_passing = name
    return last_passing


def _has_privacy_fail(result: Result, exposure: Exposure) -> bool:
    return any(cause != "utility" for cause in list_fail_causes(result, exposure))
