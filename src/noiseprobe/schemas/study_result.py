"""The schema of `study.json`, which contains only aggregates."""

from typing import Any, Literal

from noiseprobe.config.types import StudyKind
from noiseprobe.schemas.record import Record
from noiseprobe.schemas.result import Interval


class Metric(Record):
    value: float
    interval: Interval | None = None  # two-sided, at 95%


Cell = Metric | str | None  # None if the sample does not support the metric


class Row(Record):
    name: str
    cells: dict[str, Cell]  # by column title
    run_id: str  # the row's MLflow run


class Panel(Record):
    """A subplot, whose `columns` share one axis."""

    title: str
    columns: list[str]
    log: bool = False  # whether the axis is logarithmic
    line: float | None = None  # the position of a reference line


class Study(Record):
    format_version: Literal[1] = 1
    kind: StudyKind
    title: str
    findings: list[str]
    rows: list[Row]
    panels: list[Panel]
    last_passing: str | None = None  # in a `checkpoints` study, the last model that passes before any fails
    recommendation: str | None = None  # in a study that compares models, which one to use
    provenance: dict[str, Any] = {}

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.rows for column in row.cells))
