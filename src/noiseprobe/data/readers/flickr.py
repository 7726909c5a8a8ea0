"""Reader for Flickr caption lists: `a.jpg#0<TAB>text`, `a.jpg| 0| text` or `a.jpg,text`, with an optional header.

Each line is parsed separately, because the captions contain unescaped separators and quotes.
"""

import csv
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from noiseprobe.data.entries import IMAGE_SUFFIXES
from noiseprobe.data.readers.listings import ListingRow
from noiseprobe.data.readers.tables import HEADER_SEARCH_ROWS, SEPARATORS, normalize_column_name, read_text
from noiseprobe.errors import ErrorCollector, InputError

FLICKR_SUFFIXES = (".txt", ".csv", ".tsv", ".token")
NAME_COLUMNS = ("image", "image_name", "file_name", "filename", "file")
TEXT_COLUMNS = ("text", "caption", "prompt", "comment")
INDEX_COLUMNS = ("comment_number", "caption_number")
SNIFF_CHARACTERS = 20_000
# The original Flickr8k list contains a name that ends in .jpg.1.
NAME_REGEX = rf"(?P<name>[^{SEPARATORS}]+?(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))})(?:\.\d)?)(?:#(?P<index>\d+))?"
DATA_LINE_PATTERN = re.compile(
    rf'{NAME_REGEX}"? *(?P<separator>[{SEPARATORS}]) *(?P<index_cell>\d+ *(?P=separator))? *\S', re.I
)
NAME_CELL_PATTERN = re.compile(r"(?P<name>.+?\.\w+)(?:#(?P<index>\d+))?")


@dataclass(frozen=True)
class Dialect:
    """The format of one caption list."""

    first_data_line: int  # zero-based
    separator: str
    titles: list[str]

    def find_column(self, names: tuple[str, ...]) -> str | None:
        """Return the title of the first of `names` that is a column."""
        return next((title for name in names for title in self.titles if normalize_column_name(title) == name), None)


def is_flickr_listing(path: Path) -> bool:
    """Detect a caption list from its first lines."""
    if path.suffix.lower() not in FLICKR_SUFFIXES:
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return _detect_dialect(file.read(SNIFF_CHARACTERS).split("\n")) is not None


def read_flickr(path: Path) -> list[ListingRow]:
    """Return one row for each image, with the list of its captions in the order of their indices."""
    lines = read_text(path).split("\n")
    dialect = _detect_dialect([line[:SNIFF_CHARACTERS] for line in lines[:HEADER_SEARCH_ROWS]])
    if not dialect:
        raise InputError(f"{path}: expected an image name and a caption on each line")
    name_column, text_column = str(dialect.find_column(NAME_COLUMNS)), str(dialect.find_column(TEXT_COLUMNS))
    errors = ErrorCollector()
    rows_by_name: dict[str, list[tuple[int, int, dict[str, str]]]] = {}
    for line_number, line in enumerate(lines[dialect.first_data_line :], start=dialect.first_data_line + 1):
        if not line.strip(f' "{SEPARATORS}') or _split_cells(line, dialect.separator) == dialect.titles:
            continue
        row = _parse_row(line, dialect, text_column)
        if not row or not (match := NAME_CELL_PATTERN.fullmatch(row.pop(name_column))):
            errors.append(
                f"{path}, line {line_number}: expected {dialect.separator.join(dialect.titles)!r} on one line"
            )
            continue
        index_cell = match["index"] or row.pop(str(dialect.find_column(INDEX_COLUMNS)), "0")
        # One line of Flickr30k lacks the separator between its index and its caption.
        index, _, remainder = index_cell.partition(" ")
        row[text_column] = row[text_column] or remainder.strip()
        rows_by_name.setdefault(match["name"], []).append((int(index) if index.isdecimal() else 0, line_number, row))
    errors.raise_if_any()
    title = "text" if normalize_column_name(text_column) == "comment" else text_column
    listing = []
    for name, rows in rows_by_name.items():
        rows.sort()
        _, line_number, first_row = rows[0]
        captions = [row.pop(text_column) for *_, row in rows]
        listing.append(ListingRow(name, f"{path}, line {line_number}", first_row | {title: captions}))
    return listing


def _detect_dialect(lines: list[str]) -> Dialect | None:
    for index, line in enumerate(islice(lines, HEADER_SEARCH_ROWS)):
        for separator in SEPARATORS:
            dialect = Dialect(index + 1, separator, _split_cells(line, separator) or [])
            if dialect.find_column(NAME_COLUMNS) and dialect.find_column(TEXT_COLUMNS):
                return dialect
        if match := DATA_LINE_PATTERN.match(line):
            if index and match["separator"] in lines[index - 1] and not match["index"]:
                return None  # the previous line is a header without a caption column
            has_index_column = match["index_cell"] and not match["index"]
            titles = ["image", "caption_number", "text"] if has_index_column else ["image", "text"]
            return Dialect(index, match["separator"], titles)
    return None


def _split_cells(line: str, separator: str) -> list[str] | None:
    """Return the cells of `line` without trailing empty ones, or None if its quoting is not valid CSV."""
    try:
        cells = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True, strict=True), [])
    except csv.Error:
        return None
    while cells and not cells[-1].strip():
        cells.pop()
    return [cell.strip() for cell in cells]


def _parse_row(line: str, dialect: Dialect, text_column: str) -> dict[str, str] | None:
    """Return the cells of `line` by title, or None. A caption in the last column may contain the separator."""
    cells, titles = _split_cells(line, dialect.separator), dialect.titles
    if cells is None or len(cells) > len(titles):
        if titles[-1] != text_column or (dialect.separator == "\t" and cells):  # captions contain no tabs
            return None
        cells = [cell.strip() for cell in line.split(dialect.separator, len(titles) - 1)]
    return dict(zip(titles, cells + [""] * (len(titles) - len(cells)), strict=True))
