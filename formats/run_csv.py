"""Runs as a table for spreadsheets, in which no one's text can become a formula."""

import csv
import re
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

from ..model.run import Run
from ..model.usage import Usage

_FIELDS = (
    *("id", "started_at", "agent", "service", "version", "model", "experiment", "case_id", "trial", "turn"),
    *("conversation_id", "user_id", "status", "error", "input", "output", "duration_ms"),
)
_FORMULA = re.compile(r"[\t\r\n]|[\s\ufeff\u200b]*[-=+@＝＋－＠]")
# A terminal would obey these.
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
# Excel breaks the rows of a file that has a longer cell.
_LONGEST_CELL = 32_767


def write_csv(runs: Iterable[Run], score_names: Sequence[str], out: TextIO) -> int:
    """Returns the number of runs. `out` must not translate line ends."""
    # With all text in quotes, a spreadsheet that splits at `;` cannot start a cell inside it.
    table = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
    scored = [f"scores.{name}.{part}" for name in score_names for part in ("status", "value")]
    table.writerow(
        [*_FIELDS, *Usage.model_fields, "tool_call_count", "failed_tool_count", "tools", "gaps", *scored]
    )
    written = 0
    for run in runs:
        table.writerow([_cell(value) for value in _row(run, score_names)])
        written += 1
    return written


def _row(run: Run, score_names: Sequence[str]) -> list[Any]:
    calls = run.tool_calls
    known = bool(calls) or run.gap("tool_calls") is None
    row = [getattr(run, name) for name in _FIELDS]
    row[_FIELDS.index("started_at")] = run.started_at and run.started_at.isoformat()
    row += [getattr(run.usage, name) for name in Usage.model_fields]
    row += [len(calls), sum(bool(call.failed) for call in calls)] if known else [None, None]
    row += [" ".join(call.name or "?" for call in calls), "\n".join(run.gaps)]
    for name in score_names:
        score = run.scores.get(name)
        row += [score.status, score.value] if score else [None, None]
    return row


def _cell(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = _CONTROL.sub("\ufffd", value)
    if _FORMULA.match(text):
        text = "'" + text
    units = text.encode("utf-16-le")  # Excel counts these.
    if len(units) <= 2 * _LONGEST_CELL:
        return text
    return units[: 2 * (_LONGEST_CELL - 1)].decode("utf-16-le", "ignore") + "…"
