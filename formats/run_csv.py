"""Runs as a table for spreadsheets, in which no one's text can become a formula."""

import csv
import re
from collections.abc import Iterable
from typing import Any, TextIO

from ..model.run import Run
from .run_tables import Kind, Table

_FORMULA = re.compile(r"[\t\r\n]|[\s\ufeff\u200b]*[-=+@＝＋－＠]")
# A terminal would obey these.
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
# Excel breaks the rows of a file that has a longer cell.
_LONGEST_CELL = 32_767


def write_csv(table: Table, runs: Iterable[Run], out: TextIO) -> int:
    """Returns the number of rows. `out` must not translate line ends."""
    # With all text in quotes, a spreadsheet that splits at `;` cannot start a cell inside it.
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_inert, table.columns))
    written = 0
    for row in table.rows(runs):
        writer.writerow(map(_cell, table.columns.values(), row))
        written += 1
    return written


def _cell(kind: Kind, value: Any) -> Any:
    if value is None or kind in ("integer", "real", "boolean"):
        return value
    if kind == "time":
        return value.isoformat()
    return _inert(value if kind == "text" else (" " if kind == "words" else "\n").join(value))


def _inert(value: str) -> str:
    text = _CONTROL.sub("\ufffd", value)
    if _FORMULA.match(text):
        text = "'" + text
    units = text.encode("utf-16-le")  # Excel counts these.
    if len(units) <= 2 * _LONGEST_CELL:
        return text
    return units[: 2 * (_LONGEST_CELL - 1)].decode("utf-16-le", "ignore") + "…"
