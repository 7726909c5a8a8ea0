"""Reader for tables of precomputed membership scores."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from noiseprobe.config.types import Group
from noiseprobe.data.readers.tables import Table, format_cell, read_table
from noiseprobe.errors import ErrorCollector, InputError

GROUPS_BY_LABEL: dict[str, Group] = {
    **dict.fromkeys(["1", "1.0", "1.00", "1,0", "true", "t", "yes", "y", "member"], "member"),
    **dict.fromkeys(
        ["0", "0.0", "0.00", "0,0", "false", "f", "no", "n", "holdout", "non-member", "nonmember"], "holdout"
    ),
    "candidate": "candidate",
}
DECIMAL_COMMA_PATTERN = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
THOUSANDS_COMMA_PATTERN = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class ScoreRows:
    files: list[str]
    groups: list[Group]
    units: list[str | None]
    scores: list[float]


def read_scores(path: Path, attacks: tuple[str, ...], group_by: str | None) -> ScoreRows:
    """Read a table with the columns `score` and `member`, or the `scores.parquet` of an audit.

    Args:
        path: A CSV, JSON Lines or Parquet file.
        attacks: The attack whose rows are read. It may be empty if the table has at most one attack.
        group_by: The column with each row's unit. None selects `joined_unit` or `unit`, if present.

    Raises:
        InputError: If a label, score or unit is invalid, or a required group has no rows.
    """
    table = read_table(path, "score")
    rows = _select_attack_rows(table, attacks)
    label_column = (
        "group" if {"group", "attack"} <= table.columns.keys() and "member" not in table.columns else "member"
    )
    labels = table.get_column(label_column)
    files = table.columns.get("file", table.line_numbers)

    errors = ErrorCollector()
    groups = [GROUPS_BY_LABEL.get(format_cell(labels[row]).casefold()) for row in rows]
    errors += [
        f"{table.format_location(row)}: {label_column} is {format_cell(labels[row])!r}; "
        "use 1 or 0, true or false, yes or no"
        for row, group in zip(rows, groups, strict=True)
        if group is None
    ]
    scores = _parse_scores(table, rows, errors)
    units = _parse_units(table, rows, group_by, errors)
    errors.raise_if_any()
    for required_group in ("holdout",) if "candidate" in groups else ("member", "holdout"):
        if required_group not in groups:
            raise InputError(
                f"{path}: no {required_group} rows; the statistics need both members (1) and holdout images (0)"
            )
    return ScoreRows([format_cell(files[row]) for row in rows], [group for group in groups if group], units, scores)


def _select_attack_rows(table: Table, attacks: tuple[str, ...]) -> list[int]:
    names = [format_cell(cell) for cell in table.get_column("attack")] if attacks or "attack" in table.columns else []
    table_attacks = sorted(set(names))
    if not attacks and len(table_attacks) < 2:
        return list(range(len(table)))
    if len(attacks) != 1 or attacks[0] not in table_attacks:
        raise InputError(
            f"{table.path}: contains the scores of {', '.join(table_attacks[:20])}; choose one with --attack"
        )
    return [row for row, name in enumerate(names) if name == attacks[0]]


def _parse_scores(table: Table, rows: list[int], errors: ErrorCollector) -> list[float]:
    column = table.get_column("score")
    texts = [format_cell(column[row]).replace("−", "-") for row in rows]
    comma_indices = [index for index, text in enumerate(texts) if "," in text and DECIMAL_COMMA_PATTERN.fullmatch(text)]
    if comma_indices:
        first_index = comma_indices[0]
        if any("." in text for text in texts) or all(
            THOUSANDS_COMMA_PATTERN.fullmatch(texts[index]) for index in comma_indices
        ):
            raise InputError(
                f"{table.format_location(rows[first_index])}: the comma in {texts[first_index]!r} could mark decimals "
                "or thousands; write the scores with a decimal point and no thousands separator"
            )
        texts = [text.replace(",", ".") for text in texts]
    scores = [_parse_float(text) for text in texts]
    errors += [
        f"{table.format_location(row)}: the score {format_cell(column[row])!r} is missing, NaN or not a finite number"
        for row, score in zip(rows, scores, strict=True)
        if not math.isfinite(score)
    ]
    return scores


def _parse_float(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _parse_units(table: Table, rows: list[int], group_by: str | None, errors: ErrorCollector) -> list[str | None]:
    column = group_by or table.find_column(["joined_unit", "unit"])
    cells = table.get_column(column) if column else [None] * len(table)
    units = [format_cell(cells[row]) or None for row in rows]
    if group_by:
        errors += [
            f"{table.format_location(row)}: no '{group_by}'" for row, unit in zip(rows, units, strict=True) if not unit
        ]
    return units
