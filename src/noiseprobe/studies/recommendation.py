"""The recommendation of a `defenses` study, computed from its rows."""

from collections.abc import Sequence

from noiseprobe.report.advice import HARDEN_COMMAND
from noiseprobe.schemas.study_result import Metric, Row
from noiseprobe.studies.cells import LEARNED_COLUMN, PASSED_EXPOSURE_COLUMN, VERDICT_COLUMN

UTILITY_COLUMNS = ("holdout loss", "KID")  # lower is better, and the first ranks the rows
SELECTION_CAVEAT = "It was selected from several on these images, so audit it on new images if it is near a limit."


def recommend_defense(rows: Sequence[Row]) -> str:
    """Name the most useful model that passes, or else one that passes for a weaker exposure.

    The row without a verdict is the base. A model that is no better than the base is never recommended.
    """
    base_row = next((row for row in rows if VERDICT_COLUMN not in row.cells), None)
    model_rows = [row for row in rows if VERDICT_COLUMN in row.cells]
    useful_rows = sorted((row for row in model_rows if _has_learned(row, base_row)), key=_get_sort_key)
    if best_row := next((row for row in useful_rows if row.cells[VERDICT_COLUMN] == "pass"), None):
        return (
            f"Prefer {best_row.name}: it has the lowest holdout loss of the useful models that pass. {SELECTION_CAVEAT}"
        )
    if names := [row.name for row in model_rows if row.cells[VERDICT_COLUMN] == "pass"]:
        sentences = [f"No useful model passes: {', '.join(names)} passed, but learned nothing measurable."]
    else:
        sentences = ["No model passes for the selected exposure."]
    for exposure in ("weights", "api", "prompt"):
        if row := next((row for row in useful_rows if row.cells.get(PASSED_EXPOSURE_COLUMN) == exposure), None):
            sentences.append(f"{row.name} is the most useful model that passes for the {exposure} exposure.")
            break
    sentences.append(
        f"With enough images for a pass, {HARDEN_COMMAND} searches stronger defenses. Each row's report has the advice "
        "for its sample size."
    )
    return " ".join(sentences)


def _has_learned(row: Row, base_row: Row | None) -> bool:
    """Use the audit's paired test if it ran, and otherwise compare the estimates with the base's."""
    if LEARNED_COLUMN in row.cells:
        return row.cells[LEARNED_COLUMN] == "yes"
    return base_row is not None and any(
        value < base_value < float("inf")
        for value, base_value in zip(_get_sort_key(row), _get_sort_key(base_row), strict=True)
    )


def _get_sort_key(row: Row) -> list[float]:
    cells = map(row.cells.get, UTILITY_COLUMNS)
    return [cell.value if isinstance(cell, Metric) else float("inf") for cell in cells]
