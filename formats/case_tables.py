"""A spreadsheet's rows as cases."""

import csv
import difflib
import io
import json
import logging
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from ..model.case import Case
from ..model.errors import BadInput
from ..model.values import plain_json

_log = logging.getLogger("spanjudge.cases")

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 20
_LONGEST_CELL = 2**31 - 1

# By a header's letters and digits.
_NOTES = ("user", "system", "origin")  # In a spreadsheet these head people's own notes, so they are ignored.
_COLUMNS = {name.replace("_", ""): name for name in Case.model_fields if name not in _NOTES} | {
    "simulateduser": "user",
    "caseid": "id",
    "tags": "labels",
    "label": "labels",
    "category": "category",
    "difficulty": "difficulty",
    "expectedoutcome": "expected_outcomes",
    "expecteddocument": "expected_documents",
    "expectedtool": "expected_tools",
}
# These stand in where the table lacks the column's own name.
_SYNONYMS = {
    "name": "id",
    **dict.fromkeys(("prompt", "initialprompt", "question", "query"), "input"),
    **dict.fromkeys(("expected", "answer", "expectedanswer"), "expected_output"),
}
# Between the items of a cell that is not JSON. Sentences may hold commas, and names may not.
_SEPARATORS = {
    **dict.fromkeys(("turns", "expected_outcomes", "expected_contains"), r"[\n|]"),
    **dict.fromkeys(("labels", "expected_tools", "expected_documents"), r"[\n|,;]"),
    **dict.fromkeys(("pass_through", "direct_tools"), r"[\n|,;]"),
}
_SINGLE = ("workspace", "user")
_JSON_ONLY = ("history", "tools", "recorded_tools")


def table_rows(path: Path, text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each row's first line, and its case as plain data. An empty cell states nothing."""
    csv.field_size_limit(_LONGEST_CELL)
    if not text.strip():
        return
    delimiter, header_line, header = _header(path, text)
    columns = _columns(path, header_line, header)
    body = io.StringIO(text)
    reader = csv.reader(
        islice(body, header_line - 1, None), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    line = header_line
    try:
        for cells in reader:
            # A table copied from a chat or a page may end in its code fence.
            if "".join(cells).strip() not in ("", "```") and _letters(cells) != _letters(header):
                yield line, _entry(columns, cells, delimiter)
            line = header_line + reader.line_num
    except csv.Error as error:
        problem = "a quote is never closed" if "end of data" in str(error) else "text follows a closing quote"
        raise BadInput(f'{path}:{line}: {problem}; inside quotes, write a quote as ""') from None
    except ValueError as error:
        raise BadInput(f"{path}:{line}: {error}") from None


def _letters(header: list[str]) -> list[str]:
    return [re.sub(r"[\W_]", "", cell).lower() for cell in header]


def _header(path: Path, text: str) -> tuple[str, int, list[str]]:
    """The delimiter, line and cells of the first row that names the input. A title may come before it."""
    for line, row in enumerate(islice(io.StringIO(text), _HEADER_WITHIN), 1):
        splits = {
            delimiter: next(csv.reader([row], delimiter=delimiter, skipinitialspace=True), [])
            for delimiter in _DELIMITERS
        }
        for delimiter, cells in sorted(splits.items(), key=lambda split: -len(split[1])):
            if any((_COLUMNS | _SYNONYMS).get(word) in ("input", "turns") for word in _letters(cells)):
                # A single column has no delimiter, so its commas are text.
                return delimiter if len(cells) > 1 else "\x1f", line, cells
    raise BadInput(f"{path}:1: no header row with an `input` column in the first {_HEADER_WITHIN} lines")


def _columns(path: Path, line: int, header: list[str]) -> list[str | None]:
    words = _letters(header)
    columns = [_COLUMNS.get(word) for word in words]
    unused = []
    for place, (word, cell) in enumerate(zip(words, header, strict=True)):
        if word in _SYNONYMS and _SYNONYMS[word] not in columns:
            columns[place] = _SYNONYMS[word]
        elif columns[place] and columns[place] in columns[:place]:
            raise BadInput(f"{path}:{line}: the column {columns[place]!r} appears twice")
        elif word and not columns[place]:
            close = difflib.get_close_matches(word, _COLUMNS, n=1, cutoff=0.85)
            if close and _COLUMNS[close[0]] not in columns:
                raise BadInput(
                    f"{path}:{line}: unknown column {cell!r}; did you mean {_COLUMNS[close[0]]!r}?"
                )
            unused.append(repr(cell.strip()))
    if unused:
        _log.warning("%s:%d: columns that are not used: %s", path, line, ", ".join(unused))
    return columns


def _entry(columns: list[str | None], cells: list[str], delimiter: str) -> dict[str, Any]:
    if any(cell.strip() for cell in cells[len(columns) :]):
        raise ValueError(
            f"the row has {len(cells)} cells and the header {len(columns)}; "
            f"put quotes around text that holds {delimiter!r}"
        )
    filled = {column: cell.strip() for column, cell in zip(columns, cells, strict=False) if column}
    entry = {column: _value(column, cell) for column, cell in filled.items() if cell}
    if more := [f"{key}:{entry.pop(key)}" for key in ("category", "difficulty") if key in entry]:
        entry["labels"] = [*entry.get("labels", []), *more]
    return entry


def _value(column: str, cell: str) -> Any:
    if column in ("id", "input", "expected_output", "category", "difficulty"):
        return cell
    must_be_json = column in _JSON_ONLY or (
        column in ("expected_tools", "expected_documents") and cell.startswith(("[", "{"))
    )
    if must_be_json or cell.startswith("[") or (column in _SINGLE and cell.startswith("{")):
        try:
            data = plain_json(json.loads(cell))
        except (ValueError, RecursionError) as error:
            if must_be_json or cell.startswith(('["', "['", "[{", "[“")):
                raise ValueError(f"{column}: not valid JSON: {getattr(error, 'msg', 'too deep')}") from None
        else:
            return [data] if isinstance(data, dict) and column not in _SINGLE else data
    if column == "context":
        return [{"description": "context", "value": cell}]
    if column in _SEPARATORS:
        return [item.strip() for item in re.split(_SEPARATORS[column], cell) if item.strip()]
    return cell
