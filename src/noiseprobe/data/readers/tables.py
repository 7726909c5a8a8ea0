"""Reader for tables: CSV with any common separator, JSON Lines and Parquet."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from noiseprobe.errors import InputError

MAX_TABLE_BYTES = 1_000_000_000
SEPARATORS = ",;\t|"
HEADER_SEARCH_ROWS = 20
BATCH_ROWS = 256


@dataclass(frozen=True)
class Table:
    path: Path
    columns: dict[str, list[Any]]  # by normalized column name
    titles: dict[str, str]  # each column's name as written in the file, by normalized name
    line_numbers: Sequence[int]  # of each row; row numbers for Parquet

    def __len__(self) -> int:
        return len(self.line_numbers)

    def get_column(self, name: str) -> list[Any]:
        if normalize_column_name(name) not in self.columns:
            raise InputError(f"{self.path}: no column '{name}'; it has {', '.join(self.titles.values())}")
        return self.columns[normalize_column_name(name)]

    def find_column(self, names: Iterable[str]) -> str | None:
        """Return the first of the normalized `names` that is a column."""
        return next((name for name in names if name in self.columns), None)

    def format_location(self, row: int) -> str:
        """Return the path and line number of `row`, as the prefix of an error message."""
        return f"{self.path}, {'row' if self.path.suffix.lower() == '.parquet' else 'line'} {self.line_numbers[row]}"


def normalize_column_name(name: str) -> str:
    return "_".join(name.casefold().replace("-", " ").split())


def format_cell(cell: Any) -> str:
    return "" if cell is None else str(cell).strip()


def read_table(path: Path, key_column: str) -> Table:
    """Read a CSV, JSON Lines or Parquet file.

    Args:
        path: The file. Any suffix other than `.jsonl` and `.parquet` selects CSV.
        key_column: A required column, whose name identifies the header line and the separator of a CSV file.

    Raises:
        InputError: If the file is unreadable, malformed, too large or empty, or lacks `key_column`.
    """
    with _guard_read(path):
        if path.suffix.lower() == ".parquet":
            table = _read_parquet(path)
        else:
            text = read_text(path)
            table = _parse_jsonl(path, text) if path.suffix.lower() == ".jsonl" else _parse_csv(path, text, key_column)
    if not len(table):
        raise InputError(f"{path}: the table has no rows")
    table.get_column(key_column)
    return table


def read_text(path: Path) -> str:
    with _guard_read(path):
        return path.read_text(encoding="utf-8-sig")


@contextmanager
def _guard_read(path: Path) -> Iterator[None]:
    """Check the size of `path`, and convert read errors to `InputError`."""
    try:
        _check_size(path, path.stat().st_size)
        yield
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text (at byte {error.start}); save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}") from None
    except (pa.ArrowException, csv.Error) as error:
        raise InputError(f"{path}: cannot be read: {error}") from None


def _check_size(path: Path, byte_count: int) -> None:
    if byte_count > MAX_TABLE_BYTES:
        raise InputError(f"{path}: a table must be at most {MAX_TABLE_BYTES:,} bytes after decompression")


def _build_table(
    path: Path, titles: Sequence[str], cells: Iterable[Iterable[Any]], line_numbers: Sequence[int]
) -> Table:
    """Build a table from `cells` in column-major order. Columns without a title are dropped."""
    columns: dict[str, list[Any]] = {}
    for title, column in zip(titles, cells, strict=True):
        if normalize_column_name(title) in columns:
            raise InputError(f"{path}: two columns are named '{title.strip()}'")
        if title.strip():
            columns[normalize_column_name(title)] = list(column)
    titles_by_key = {normalize_column_name(title): title.strip() for title in titles if title.strip()}
    return Table(path, columns, titles_by_key, line_numbers)


def _read_parquet(path: Path) -> Table:
    with pq.ParquetFile(path) as file:
        groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
        value_count = sum(group.column(index).num_values for group in groups for index in range(group.num_columns))
        _check_size(path, max(8 * value_count, sum(group.total_byte_size for group in groups)))
        batches, decoded_bytes = [], 0  # the size in the file's metadata counts a repeated value only once
        for batch in file.iter_batches(BATCH_ROWS, use_threads=False):
            batches.append(batch)
            decoded_bytes += batch.nbytes
            _check_size(path, decoded_bytes)
        arrow_table = pa.Table.from_batches(batches, file.schema_arrow)
    cells = [column.to_pylist() for column in arrow_table.columns]
    return _build_table(path, arrow_table.column_names, cells, range(1, len(arrow_table) + 1))


def _parse_jsonl(path: Path, text: str) -> Table:
    records: dict[int, dict[str, Any]] = {}
    titles: dict[str, str] = {}
    for line_number, line in enumerate(text.split("\n"), start=1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}, line {line_number}: not valid JSON: {getattr(error, 'msg', error)}") from None
        if not isinstance(record, dict):
            raise InputError(f"{path}, line {line_number}: expected one JSON object on each line")
        records[line_number] = {normalize_column_name(name): value for name, value in record.items()}
        titles |= {normalize_column_name(name): name for name in record}
    cells = ([record.get(key) for record in records.values()] for key in titles)
    return _build_table(path, list(titles.values()), cells, list(records))


def _parse_csv(path: Path, text: str, key_column: str) -> Table:
    header_line_number, separator, header = _find_header(path, text, key_column)
    key_index = [normalize_column_name(title) for title in header].index(key_column)
    line_numbers, rows = [], []
    for line_number, row in _iter_csv_rows(path, text, separator):
        if line_number <= header_line_number:
            continue
        if any(cell.strip() for cell in row[len(header) :]):
            raise InputError(
                f"{path}, line {line_number}: more cells than the header has; quote cells that contain {separator!r}"
            )
        row += [""] * (len(header) - len(row))
        if row[key_index].strip() != header[key_index].strip():  # concatenated files repeat the header
            line_numbers.append(line_number)
            rows.append(row)
    return _build_table(path, header, ([row[index] for row in rows] for index in range(len(header))), line_numbers)


def _find_header(path: Path, text: str, key_column: str) -> tuple[int, str, list[str]]:
    """Return the number, separator and cells of the first line with `key_column`, split into the most cells."""
    for line_number, line in enumerate(islice(io.StringIO(text), HEADER_SEARCH_ROWS), start=1):
        rows: dict[str, list[str]]
        rows = {separator: next(_create_csv_reader([line], separator), []) for separator in SEPARATORS}
        if separators := [
            separator for separator, row in rows.items() if key_column in map(normalize_column_name, row)
        ]:
            best_separator = max(separators, key=lambda separator: len(rows[separator]))
            return line_number, best_separator, rows[best_separator]
    raise InputError(f"{path}: no header with a '{key_column}' column in the first {HEADER_SEARCH_ROWS} lines")


def _create_csv_reader(lines: Iterable[str], separator: str, *, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _iter_csv_rows(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the cells of each non-blank row."""
    # Without `strict`, an unclosed quote would silently merge all later rows into one cell.
    reader = _create_csv_reader(io.StringIO(text), separator, strict=True)
    try:
        for row in reader:
            if "".join(row).strip():
                yield reader.line_num, row
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: broken quoting or an oversized cell: {error}") from None
