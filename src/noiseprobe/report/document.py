"""The content model of a report, which `markdown.py` and the template `document.html` render.

All text is plain and is escaped by the renderer. In paragraphs and lists, a pair of backticks marks a command.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar


@dataclass(frozen=True)
class Paragraph:
    text: str
    is_note: bool = False  # whether it only explains the preceding block
    kind: ClassVar[str] = "paragraph"


@dataclass(frozen=True)
class ItemList:
    items: Sequence[str]
    is_ordered: bool = False
    kind: ClassVar[str] = "list"


@dataclass(frozen=True)
class Badge:
    """A table cell that shows a state. `status` is a CSS class, and the default has no color."""

    text: str
    status: str = "neutral"

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Table:
    """A table whose first column names the rows. Without a `header`, it is a list of names and values."""

    header: Sequence[str]
    rows: Sequence[Sequence[str | Badge]]
    is_numeric: bool = False  # whether the cells must not wrap
    kind: ClassVar[str] = "table"


Block = Paragraph | ItemList | Table


@dataclass(frozen=True)
class Section:
    """A titled part of a document. One without blocks is not rendered."""

    title: str
    blocks: Sequence[Block]


def split_code_spans(text: str) -> list[tuple[str, bool]]:
    """Return the parts of `text`, each with whether it was enclosed in backticks."""
    return [(part, bool(index % 2)) for index, part in enumerate(re.split(r"`([^`]+)`", text))]
