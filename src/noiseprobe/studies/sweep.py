"""The `sweep` study: one audit for each combination of the `--vary` values."""

import math
from itertools import product
from typing import Any

from noiseprobe.errors import InputError
from noiseprobe.schemas.study_result import Study
from noiseprobe.studies.cells import build_audit_cells, build_audit_panels
from noiseprobe.studies.context import StudyContext

SWEEPABLE_SETTINGS = (
    *("inversion_steps", "inversion_guidance", "sampling_steps", "guidance", "scheduler", "distance"),
    "plus_steps",
    *("inversion_model", "captioner", "caption_column", "prompt", "aux", "extractor", "seed"),
)
PRIVATE_SETTINGS = ("prompt", "aux")
UNSET_VALUE = "none"
MAX_COMBINATIONS = 100


def sweep_settings(context: StudyContext) -> Study:
    """Validate every combination of the `--vary` values, then audit each one."""
    grid = context.spec.vary
    unsupported_names = [name for name in grid if name not in SWEEPABLE_SETTINGS]
    if unsupported_names or not grid:
        cause = f"--vary {unsupported_names[0]}: cannot be varied" if unsupported_names else "--vary is required"
        raise InputError(f"{cause}; use NAME=VALUE,VALUE, where NAME is one of {', '.join(SWEEPABLE_SETTINGS)}")
    if (combination_count := math.prod(map(len, grid.values()))) > MAX_COMBINATIONS:
        raise InputError(f"--vary: gives {combination_count:,} combinations, but the maximum is {MAX_COMBINATIONS}")
    audits = []
    for combination in product(*map(enumerate, grid.values())):
        params, overrides = {}, {}
        for name, (index, value) in zip(grid, combination, strict=True):
            params[name] = _format_value(name, index, value)
            overrides[name] = None if value == UNSET_VALUE else value
        audits.append((params, context.build_audit_spec(**overrides)))
    results = []
    for params, spec in audits:
        row_name = ", ".join(f"{name} {value}" for name, value in params.items())
        results.append(context.run_audit(row_name, spec))
        context.add_row(row_name, build_audit_cells(results[-1]), params)
    return Study(
        kind="sweep",
        title=f"Sweep over {' and '.join(grid)}",
        findings=["The best row is selected on these images, so its metrics slightly overestimate those on others."],
        rows=context.rows,
        panels=build_audit_panels(results),
    )


def _format_value(name: str, index: int, value: Any) -> str:
    """Return `value` as text for the row name and MLflow. A private value is replaced with its position in the list."""
    if value in (None, UNSET_VALUE):
        return UNSET_VALUE
    return f"no. {index + 1}" if name in PRIVATE_SETTINGS else str(value)
