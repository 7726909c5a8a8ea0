"""The `defenses` study: each defense's effect on the attacks' metrics and on the model's utility."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from noiseprobe.config.defenses import COMPARED_DEFENSES
from noiseprobe.config.spec import PREPROCESSING_SETTINGS, FinetuneSpec, RunIdentity
from noiseprobe.errors import InputError
from noiseprobe.schemas.file_names import SCORES_FILE
from noiseprobe.schemas.result import Estimate, Result
from noiseprobe.schemas.study_result import Cell, Metric, Panel, Row, Study
from noiseprobe.stats.comparisons import estimate_auc_difference
from noiseprobe.stats.scores_table import get_labels, select_attack_rows
from noiseprobe.steps.utility import read_jackknife
from noiseprobe.store import Store, open_store
from noiseprobe.store.codecs import unpack_table
from noiseprobe.studies.cells import build_audit_cells, build_audit_panels
from noiseprobe.studies.context import StudyContext
from noiseprobe.studies.model_selection import parse_model_arguments
from noiseprobe.training.defenses.registry import requires_captions
from noiseprobe.training.finetune import finetune

LOSS_COLUMN, KID_COLUMN = "holdout loss", "KID"
FIELDS_BY_COLUMN = {LOSS_COLUMN: "loss", KID_COLUMN: "kid"}  # of `UtilityFindings`


class Baseline(NamedTuple):
    """The first model's results, with which every other model's are paired."""

    scores: pa.Table
    utility: dict[str, Estimate | None]
    data_fingerprint: str


def compare_defenses(context: StudyContext) -> Study:
    """Audit each `--model`, or one new fine-tune for each defense, and report paired differences from the first."""
    models = parse_model_arguments(context) or _train_models(context)
    if len(models) < 2:
        raise InputError("--model: pass at least two, with the undefended model first, or none to train them")
    specs = {name: context.build_audit_spec(target=location) for name, location in models.items()}
    if endpoint_names := [name for name, spec in specs.items() if spec.is_remote]:
        raise InputError(f"{endpoint_names[0]}: the holdout loss requires weights, but an endpoint returns only images")
    if any(not spec.members for spec in specs.values()):
        raise InputError("--members is required")
    baseline: Baseline | None = None
    results = []
    for name, spec in specs.items():
        result = context.run_audit(name, spec)
        utility = _get_utility_estimates(result)
        results.append(result)
        scores = unpack_table((context.row_directory / SCORES_FILE).read_bytes())
        cells = build_audit_cells(result) | _build_utility_cells(utility)
        if baseline is None:
            baseline = Baseline(scores, utility, result.provenance["data_fingerprint"])
        elif baseline.data_fingerprint != result.provenance["data_fingerprint"]:
            raise InputError(
                f"{spec.target}: cannot be paired with the first model, because their preprocessed images differ"
            )
        else:
            for attack in (attack for attack in result.attacks if attack in results[0].attacks):
                cells[f"{attack} AUC change"] = _estimate_auc_change(scores, baseline.scores, attack)
            for column, estimate in utility.items():
                cells[f"{column} change"] = _estimate_change(open_store(spec.store), estimate, baseline.utility[column])
        context.add_row(name, cells)
    context.add_row("the base", _build_utility_cells(_get_utility_estimates(result, "base_")))

    baseline_row, *defended_rows, _ = context.rows
    return Study(
        kind="defenses",
        title="Comparison of defenses",
        findings=[
            *(_describe_row(row, baseline_row.name) for row in defended_rows),
            "Lower is better in every column. "
            "A model whose holdout loss and KID equal the base's has learned nothing from the images.",
        ],
        rows=context.rows,
        panels=[
            build_audit_panels(results)[0],
            Panel(title="Change in AUC", columns=[f"{attack} AUC change" for attack in results[0].attacks], line=0),
            *(Panel(title=column, columns=[column]) for column in (LOSS_COLUMN, KID_COLUMN)),
        ],
    )


def _train_models(context: StudyContext) -> dict[str, str]:
    """Fine-tune the base model with each defense that it supports, and return the directories by defense."""
    spec = context.build_audit_spec(target="untrained")
    if not spec.base or not spec.members:
        raise InputError("--base and --members are required to train the models; otherwise pass each as a --model")
    shared_names = {*PREPROCESSING_SETTINGS, "base", "base_config", "seed", "device", "precision", "store"}
    settings = spec.model_dump(include=shared_names)
    settings |= context.spec.training.model_dump(exclude_defaults=True)
    base = context.model_cache.resolver.resolve_model(spec.base, base_config=spec.base_config)
    models: dict[str, str] = {}
    for defense in COMPARED_DEFENSES:
        if requires_captions(defense) and not base.is_conditional:
            continue
        overrides = {"defense": defense, "data": spec.members, "out": context.spec.out / "models" / defense}
        run_identity = RunIdentity(title=f"finetune {defense}", parent=context.run.id)
        models[defense] = str(finetune(FinetuneSpec.build(**settings | overrides, run=run_identity)).directory)
    return models


def _get_utility_estimates(result: Result, field_prefix: str = "") -> dict[str, Estimate | None]:
    return {column: getattr(result.utility, field_prefix + name) for column, name in FIELDS_BY_COLUMN.items()}


def _build_utility_cells(estimates: dict[str, Estimate | None]) -> dict[str, Cell]:
    return {
        column: Metric(value=estimate.value, interval=estimate.interval) if estimate else None
        for column, estimate in estimates.items()
    }


def _estimate_change(store: Store, estimate: Estimate | None, baseline_estimate: Estimate | None) -> Cell:
    """Return the difference between two audits of the same images, paired by unit."""
    jackknife, baseline = (read_jackknife(store, item) if item else None for item in (estimate, baseline_estimate))
    if not jackknife or not baseline:
        return None
    change = (jackknife - baseline).build_estimate()
    return Metric(value=change.value, interval=change.interval)


def _estimate_auc_change(scores: pa.Table, baseline_scores: pa.Table, attack: str) -> Cell:
    rows, baseline_rows = (select_attack_rows(table, attack) for table in (scores, baseline_scores))
    return estimate_auc_difference(np.asarray(rows["score"]), np.asarray(baseline_rows["score"]), get_labels(rows))


def _describe_row(row: Row, baseline_name: str) -> str:
    changes = ", ".join(_iter_significant_changes(row)) or "no significant change"
    return f"{row.name}: {row.cells['verdict']}. Compared with {baseline_name}: {changes}."


def _iter_significant_changes(row: Row) -> Iterator[str]:
    """Yield each change whose interval excludes zero, as text."""
    for column, cell in row.cells.items():
        if column.endswith(" change") and isinstance(cell, Metric) and cell.interval and np.prod(cell.interval) > 0:
            yield f"{column.removesuffix(' change')} {cell.value:+.3g}"
