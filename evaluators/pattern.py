"""The answer matches a regular expression."""

import regex
from pydantic import Field, field_validator

from ..model.errors import BadInput
from ..model.redaction.placeholders import hides_credential
from ..model.run import Run
from ..model.score import Score
from .base import Evaluator
from .context import Context
from .evidence import answer, answer_name, answer_step
from .verdicts import MissingEvidence, citing, failed, passed, quoted

# Some patterns take years on some texts. The standard library's search cannot be stopped.
_SEARCH_SECONDS = 2
# What stands for a key that the agent inherited. Markdown's emphasis and rules look alike.
_MASKED = regex.compile(r"(?<![\w*.!?]|\n\n)\*\*\*(?![\w*])")


class Regex(Evaluator):
    """The pattern is found somewhere in the answer."""

    type = "regex"

    pattern: str = Field(min_length=1)
    ignore_case: bool = False
    absent: bool = False
    """Pass only if it is not found."""

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        try:
            regex.compile(pattern)
        except (regex.error, RecursionError, OverflowError) as error:
            raise ValueError(f"not a valid regular expression: {error}") from None
        return pattern

    def evaluate(self, run: Run, context: Context) -> Score:
        flags = regex.IGNORECASE if self.ignore_case else 0
        try:
            found = regex.search(self.pattern, answer(run), flags, timeout=_SEARCH_SECONDS)
        except TimeoutError:
            raise BadInput(f"the search took more than {_SEARCH_SECONDS} s; simplify the pattern") from None
        if found:
            explanation = f"{answer_name(run)} matches /{self.pattern}/ with {quoted(found[0])}"
        else:
            if hides_credential(text := answer(run)) or (self.absent and _MASKED.search(text)):
                raise MissingEvidence("a credential in the answer was redacted, and might have matched")
            explanation = f"{answer_name(run)} does not match /{self.pattern}/: {quoted(run.output)}"
        if bool(found) == self.absent:
            return failed(explanation, answer_step(run))
        return citing(passed(explanation), answer_step(run))
