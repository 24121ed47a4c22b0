"""The answer is the expected one."""

import os

from ..model.run import Run
from ..model.score import Score
from ..model.values import parse_json
from .base import Evaluator, Turns
from .contains import comparable
from .context import Context
from .evidence import answer, answer_name, answer_step, expectation
from .json_values import difference
from .verdicts import failed, passed, quoted

_LEAD_IN = 30


class Equals(Evaluator):
    """The answer is the case's `expected_output`, but for space around it. JSON is compared as data."""

    type = "equals"

    turns: Turns = "final"
    value: str | None = None
    """The answer to expect, in place of the case's."""
    ignore_case: bool = False

    def _expectation(self) -> str | None:
        return "expected_output" if self.value is None else None

    def evaluate(self, run: Run, context: Context) -> Score:
        expected = expectation(run, "expected_output") if self.value is None else self.value
        wanted, given = (
            comparable(text.replace("\r\n", "\n").strip(), ignore_case=self.ignore_case)
            for text in (expected, answer(run))
        )
        if problem := _difference(wanted, given):
            return failed(f"{answer_name(run)} differs{problem}", answer_step(run))
        return passed(f"the answer is {quoted(expected)}")


def _difference(wanted: str, given: str) -> str | None:
    if wanted == given:
        return None
    data = parse_json(wanted), parse_json(given)
    if all(isinstance(side, dict | list) for side in data):
        return (found := difference(*data)) and f": {found}"
    at = len(os.path.commonprefix([wanted, given]))  # noqa: RUF071
    start = max(0, at - _LEAD_IN)
    ours, theirs = (quoted("…" * bool(start) + text[start:]) for text in (given, wanted))
    return f" at character {at + 1}: it is {ours}, not {theirs}"
