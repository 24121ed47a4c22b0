"""The answer holds each expected text."""

import unicodedata

from pydantic import Field

from ..model.run import Run
from ..model.score import Score
from .base import Evaluator, OneOrMore, Turns
from .context import Context
from .evidence import answer, answer_name, answer_step, expectation, require, whole_conversation
from .verdicts import MissingEvidence, failed, passed, quoted


def comparable(text: str, *, ignore_case: bool) -> str:
    """One accented letter can be written in two ways that look alike."""
    return unicodedata.normalize("NFC", text.casefold() if ignore_case else text)


class Contains(Evaluator):
    """The answer holds each of the case's `expected_contains`. The value is the share that it holds."""

    type = "contains"

    turns: Turns = "final"
    values: OneOrMore[str] | None = Field(None, min_length=1)
    """Texts to look for, in place of the case's."""
    ignore_case: bool = True

    def _expectation(self) -> str | None:
        return None if self.values else "expected_contains"

    async def evaluate(self, run: Run, context: Context) -> Score:
        wanted = [text for text in self.values or expectation(run, "expected_contains") if text]
        if not wanted:
            raise MissingEvidence("no text is expected")
        if self._spans_conversation(run):
            return self._in_any_answer(wanted, await whole_conversation(run, context))
        text = comparable(answer(run), ignore_case=self.ignore_case)
        missing = [part for part in wanted if comparable(part, ignore_case=self.ignore_case) not in text]
        if not missing:
            return passed(f"the answer holds {', '.join(map(quoted, wanted))}")
        explanation = f"{answer_name(run)} lacks {', '.join(map(quoted, missing))}: {quoted(run.output)}"
        score = failed(explanation, answer_step(run), missing=missing)
        score.value = 1 - len(missing) / len(wanted)
        return score

    def _in_any_answer(self, wanted: list[str], turns: list[Run]) -> Score:
        """The question of a paused turn is no answer: "Shall it be refunded?" does not say "refunded"."""
        answered = [turn for turn in turns if turn.stop_reason != "paused"]
        texts = [comparable(turn.output or "", ignore_case=self.ignore_case) for turn in answered]
        missing = [
            part
            for part in wanted
            if not any(comparable(part, ignore_case=self.ignore_case) in text for text in texts)
        ]
        if not missing:
            return passed(f"the answers hold {', '.join(map(quoted, wanted))}")
        for turn in answered:
            if turn.output is None:
                require(turn, "output")
        score = failed(f"no answer holds {', '.join(map(quoted, missing))}", None, missing=missing)
        score.value = 1 - len(missing) / len(wanted)
        return score
