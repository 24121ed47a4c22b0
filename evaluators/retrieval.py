"""The documents that the case expects are retrieved."""

from typing import Any

from pydantic import Field

from ..model.case import ExpectedDocument
from ..model.conversation import as_one_run
from ..model.run import Run
from ..model.score import Score
from ..model.step import Document
from .base import Evaluator, Turns
from .context import Context
from .evidence import expectation, require, whole_conversation
from .verdicts import MissingEvidence, Unstated, quoted


class Retrieval(Evaluator):
    """The case's `expected_documents` are among those retrieved. Its value is their recall."""

    type = "retrieval"

    turns: Turns = "final"
    top: int | None = Field(None, ge=1)
    """Only so many of each search's first documents count."""
    min_recall: float = Field(1, gt=0, le=1)
    """The share of the expected documents that must be found."""

    def _expectation(self) -> str | None:
        return "expected_documents"

    def _pass_is_lasting(self) -> bool:
        return True

    async def evaluate(self, run: Run, context: Context) -> Score:
        if not self._spans_conversation(run):
            return self._recall(run)
        score = self._recall(as_one_run(await whole_conversation(run, context)))
        score.details.pop("step", None)
        return score

    def _recall(self, run: Run) -> Score:
        if not (expected := expectation(run, "expected_documents")):
            raise Unstated("the case has no expected_documents")
        searches = {at: step.documents for at, step in enumerate(run.steps) if step.type == "retrieval"}
        if not searches:
            raise MissingEvidence("the run has no retrieval step")
        ranked = [(rank, one) for found in searches.values() for rank, one in enumerate(found or (), 1)]
        ranks = [min((rank for rank, one in ranked if _is(one, wanted)), default=None) for wanted in expected]
        missed = [
            (wanted, rank)
            for wanted, rank in zip(expected, ranks, strict=True)
            if rank is None or rank > (self.top or rank)
        ]
        recall, first = (len(ranks) - len(missed)) / len(ranks), min(filter(None, ranks), default=None)
        details: dict[str, Any] = {"ranks": ranks, "reciprocal_rank": 1 / first if first else 0.0}
        found = f"{len(ranks) - len(missed)} of {len(ranks)} expected documents found"
        if recall >= self.min_recall:
            explanation = f"{found}, the first at rank {first}"
            return Score(status="pass", value=recall, explanation=explanation, details=details)
        if None in searches.values():
            require(run, "documents")
        if any(_is(one, wanted) is None for wanted, _ in missed for _, one in ranked):
            raise MissingEvidence("some retrieved documents lack the id, source or text to compare")
        misses = [
            f"{quoted(wanted.name or wanted.contains)} is " + (f"at rank {rank}" if rank else "not retrieved")
            for wanted, rank in missed[:5]
        ]
        details["step"] = min(searches)
        return Score(
            status="fail", value=recall, explanation=f"{found}: {', '.join(misses)}", details=details
        )


def _is(document: Document, wanted: ExpectedDocument) -> bool | None:
    """Whether it is the wanted document, or None if too little of it was recorded."""
    names = [name for name in (document.id, document.source) if name]
    checks = []
    if wanted.name is not None:
        checks.append(wanted.name in names if names else None)
    if wanted.contains is not None:
        checks.append(
            None if document.content is None else _plain(wanted.contains) in _plain(document.content)
        )
    return False if False in checks else None if None in checks else True


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())
