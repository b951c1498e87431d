"""Numbers as people and spreadsheets write them."""

import math
import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from poseface.data.importers.manifest.sheet import Sheet

UNKNOWN = {"", "-", "--", "–", "—", "?", "#n/a", "n/a", "na", "nan", "none", "null", "\\n"}  # noqa: RUF001
_SIGNS = str.maketrans({"−": "-", "–": "-", ",": ".", "°": None, " ": None, "\xa0": None})  # noqa: RUF001
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,2})?")
_PERHAPS_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]?[.,][0-9]{3}")


def read_numbers(sheet: Sheet, column: str) -> NDArray[np.float64]:
    """NaN where a cell is empty, or says that the value is unknown."""
    cells = sheet.columns.get(column, [""] * len(sheet.numbers))
    values = {}
    for cell in dict.fromkeys(cells):
        if cell.lower() in UNKNOWN:
            values[cell] = math.nan
        elif _NUMBER.fullmatch(plain := cell.translate(_SIGNS)) and not re.search(r"\d \d", cell):
            values[cell] = float(plain)
        else:
            raise sheet.error(cells.index(cell), f"{column} must be a number, not {cell!r}")
    return np.array([values[cell] for cell in cells])


def refuse_doubtful_thousands(sheet: Sheet, columns: Iterable[str]) -> None:
    """In pixels, 1,234 may be over a thousand. It is not if the file marks its decimals so."""
    cells = {cell for column in columns for cell in sheet.columns[column]}
    doubtful = set(filter(_PERHAPS_THOUSANDS.fullmatch, cells))
    marks = {mark for mark in ".," if any(mark in cell for cell in cells - doubtful)}
    for column in columns:
        for row, cell in enumerate(sheet.columns[column] if doubtful and sheet.separator else ()):
            if cell in doubtful and {cell[-4]} != marks:
                raise sheet.error(
                    row,
                    f"is {column} {cell} over a thousand? Write it without a separator, or with "
                    "another number of decimals",
                )
