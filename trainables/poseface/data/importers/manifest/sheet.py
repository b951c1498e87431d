"""Reads a manifest's file into named columns of cells."""

import csv
import io
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from poseface.data.importers.files import read_text
from poseface.data.importers.manifest.headings import find_columns, is_header
from poseface.errors import InputError
from poseface.location import Location

_SEPARATORS = ",;\t|"
_MOST_ROWS_ABOVE_THE_HEADER = 50


@dataclass(frozen=True)
class Sheet:
    file: Location
    columns: dict[str, Sequence[Any]]
    """Stripped text. In Parquet, `landmarks` may hold arrays."""
    numbers: Sequence[int]
    """Of each row's line, or of its row in Parquet."""
    separator: str | None = None

    def error(self, row: int, problem: str) -> InputError:
        unit = "line" if self.separator else "row"
        return InputError(f"{self.file}, {unit} {self.numbers[row]}: {problem}.")

    def texts(self, column: str) -> list[str | None]:
        return [cell or None for cell in self.columns.get(column, [""] * len(self.numbers))]

    def required(self, column: str) -> list[str]:
        if "" in (cells := list(self.columns[column])):
            raise self.error(cells.index(""), f"the {column} is empty")
        return cells


def read_sheet(file: Location) -> Sheet:
    start = file.open().read(4)
    if start == b"PK\x03\x04":
        raise InputError(f"{file} is a workbook or an archive. Save the sheet as CSV UTF-8.")
    sheet = _read_parquet(file) if start == b"PAR1" else _read_delimited(file)
    if not sheet.numbers:
        raise InputError(f"{file} lists no photos.")
    # macOS and Windows spell an accented name differently.
    names = [unicodedata.normalize("NFC", name) for name in sheet.columns["identity"]]
    sheet.columns["identity"] = names
    return sheet


def _read_parquet(file: Location) -> Sheet:
    try:
        table = pq.ParquetFile(file.open()).read()
        if not is_header(table.column_names):
            raise _headless(file, ", ".join(table.column_names))
        places = find_columns(table.column_names, str(file))
        columns = {name: _cells(table.column(place), name) for name, place in places.items()}
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file} cannot be read as a manifest: {error}") from None
    return Sheet(file, columns, range(1, len(table) + 1))


def _cells(column: pa.ChunkedArray, name: str) -> Sequence[Any]:
    if name == "landmarks" and pa.types.is_nested(column.type):
        return ["" if cell is None else cell for cell in column.to_numpy()]
    return [(cell or "").strip() for cell in column.cast(pa.large_string()).to_numpy()]


def _read_delimited(file: Location) -> Sheet:
    text = read_text(file)
    separator, rows, headings = _after_header(text, file)
    places = find_columns(headings, str(file))
    columns: dict[str, list[str]] = {name: [] for name in places}
    numbers, width = [], max(place for place, heading in enumerate(headings) if heading) + 1
    for number, cells in rows:
        if not any(cells) or cells == headings:
            continue
        if len(cells) < width or any(cells[width:]):
            hint = " Put quotes around a value with a comma." if separator == "," else ""
            raise InputError(
                f"{file}, line {number} has {len(cells)} cells, and the header {width}."
                + hint * (len(cells) > width)
            )
        numbers.append(number)
        for name, place in places.items():
            columns[name].append(cells[place])
    return Sheet(file, dict(columns), numbers, separator)


def _after_header(
    text: str, file: Location
) -> tuple[str, Iterator[tuple[int, list[str]]], list[str]]:
    """The separator is the one under which some early row names the path and the identity."""
    for separator in _SEPARATORS:
        rows = _rows(text, separator, file)
        with suppress(InputError):
            for _, cells in islice(rows, _MOST_ROWS_ABOVE_THE_HEADER):
                if is_header(cells):
                    return separator, rows, cells
    raise _headless(file, text.lstrip()[:100].partition("\n")[0].strip() or "nothing")


def _rows(text: str, separator: str, file: Location) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise InputError(f"{file}, line {reader.line_num}: {error}. Is a quote open?") from None


def _headless(file: Location, found: str) -> InputError:
    return InputError(f"{file} needs a header with the columns path and identity. It has: {found}")
