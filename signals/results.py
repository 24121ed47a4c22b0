"""The numbers in tools' results, as they belong together."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..model.step import Step
from ..model.values import parse_json
from .numbers import quantities

_LARGEST, _MOST_RECORDS = 1e30, 500
_SHORTEST_NAME, _LONGEST_NAME = 3, 60


class Record(NamedTuple):
    """One object or text. A sentence that has one of its `names` is about it."""

    numbers: list[float]
    names: list[str]


class Results:
    """Of the latest results first."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self.records: list[Record] = []
        self.breakdowns: list[list[float]] = []  # The objects that hold only numbers.
        self.lengths: set[int] = set()  # Of lists.
        self.keys: set[str] = set()
        # Like values, by the list or the result that has them, and their path.
        self.columns: defaultdict[tuple[int, str], list[float]] = defaultdict(list)
        for step in reversed(steps):
            if step.type in ("tool_result", "retrieval") and len(self.records) < _MOST_RECORDS:
                found = [one.content for one in step.documents] if step.documents else parse_json(step.result)
                self._read(found, "", (len(self.records) + 1, 0), self._new_record())
        self.numbers = list(dict.fromkeys(number for record in self.records for number in record.numbers))

    def _new_record(self) -> Record:
        self.records.append(record := Record([], []))
        return record

    def _read(self, value: Any, path: str, within: tuple[int, ...], record: Record) -> None:
        if isinstance(value, dict):
            own = self._new_record()
            self.keys.update(value)
            for name, item in value.items():  # A key with digits is an id, and its objects are alike.
                self._read(item, f"{path}.{name if name.replace('_', '').isalpha() else ''}", within, own)
            if len(own.numbers) == len(value) > 1:
                self.breakdowns.append(own.numbers)
        elif isinstance(value, list):
            self.lengths.add(len(value))
            self._new_record()  # Its place tells this list from every other.
            inner = (*within[:2], len(self.records))
            for item in value:
                self._read(item, path, inner, record)
        elif isinstance(value, str):
            self.lengths.add(value.count("\n") + 1)
            if _SHORTEST_NAME <= len(value) <= _LONGEST_NAME:
                record.names.append(value)
            if not value.replace(" ", "").isalpha():
                self._add(quantities(value), path, within, record)
        elif value is not None and not isinstance(value, bool) and abs(value) < _LARGEST:
            self._add([float(value)], path, within, record)

    def _add(self, numbers: list[float], path: str, within: tuple[int, ...], record: Record) -> None:
        record.numbers.extend(map(abs, numbers))
        for place in within if numbers else ():
            self.columns[place, path] += numbers
