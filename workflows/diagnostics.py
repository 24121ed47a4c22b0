"""What the compiler has to say about a file."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ..model.errors import BadInput
from ..model.validation import choices
from .limits import MAX_DIAGNOSTICS

_MAX_ADVISED = 20

Severity = Literal["error", "warning"]


class Position(NamedTuple):
    """From 1. Line 0 is no position, as for the parts of an IR."""

    line: int = 0
    column: int = 0


@dataclass(frozen=True)
class Diagnostic:
    severity: Severity
    file: str
    line: int | None
    column: int | None
    message: str

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}:{self.column}" if self.line else self.file
        return f"[{self.severity.upper()}] {place} — {self.message}"


class WorkflowError(BadInput):
    """A workflow or its input cannot be used. `problems` has every cause."""

    def __init__(self, problems: Iterable[object]) -> None:
        self.problems = [str(problem) for problem in problems]
        super().__init__("; ".join(self.problems))


class Unreadable(Exception):
    """A fault that reading cannot get past."""

    def __init__(self, at: Position, message: str) -> None:
        self.at, self.message = at, message


class Diagnostics:
    """Collects errors and warnings, so that all of a file's faults are reported together."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._found: list[Diagnostic] = []
        self._counts: Counter[Severity] = Counter()

    def error(self, at: Position, message: str) -> None:
        self._add("error", at, message)

    def warn(self, at: Position, message: str) -> None:
        self._add("warning", at, message)

    def _add(self, severity: Severity, at: Position, message: str) -> None:
        self._counts[severity] += 1
        if self._counts[severity] <= MAX_DIAGNOSTICS:
            self._found.append(Diagnostic(severity, self._file, at.line or None, at.column or None, message))

    def advice(self, word: str, known: Iterable[str]) -> str:
        """A suggestion to end a message with. Each compares all names, so only the first faults get one."""
        if len(self._found) >= _MAX_ADVISED or len(word) > 100 or not (names := list(known)):
            return ""
        advice = choices(word, names).replace(
            "use one of", "there is only" if len(names) == 1 else "use one of"
        )
        return f"; {advice}" if len(advice) < 120 else ""

    def in_order(self) -> list[Diagnostic]:
        return sorted(self._found, key=lambda found: (found.line or 0, found.column or 0)) + [
            Diagnostic(severity, self._file, None, None, f"{count - MAX_DIAGNOSTICS} more are not listed")
            for severity, count in self._counts.items()
            if count > MAX_DIAGNOSTICS
        ]

    def errors(self) -> list[Diagnostic]:
        return [found for found in self.in_order() if found.severity == "error"]
