"""Scores, and the phrases that their explanations share."""

import json
from typing import Any

from ..model.score import UNSTATED, Citation, Score
from ..model.step import ToolCall
from ..model.wording import brief


class MissingEvidence(Exception):
    """Raise it in an evaluator, with the reason, and the score is `skipped`."""

    cause: str | None = None


class Unstated(MissingEvidence):
    """The case does not state what the evaluator checks."""

    cause = UNSTATED


def passed(explanation: str, **details: Any) -> Score:
    return Score(status="pass", value=1.0, explanation=explanation, details=details)


def failed(explanation: str, step: int | None = None, **details: Any) -> Score:
    """`step` is the place in the run's steps, from 0, of the first one at fault."""
    at_fault = {} if step is None else {"step": step}
    return citing(Score(status="fail", value=0.0, explanation=explanation, details=at_fault | details), step)


def citing(score: Score, *places: int | None, turn: int | None = None) -> Score:
    """Adds steps that its explanation speaks of."""
    cited = (Citation(step=place, turn=turn) for place in dict.fromkeys(places) if place is not None)
    score.citations += [one for one in cited if one not in score.citations]
    return score


def step_name(place: int) -> str:
    """Numbered from 0, as `runs show` numbers them."""
    return f"step {place}"


def quoted(value: Any, width: int = 120) -> str:
    return (
        json.dumps(brief(value, width), ensure_ascii=False) if isinstance(value, str) else brief(value, width)
    )


def call_text(name: str | None, arguments: Any) -> str:
    return f"{name or 'an unnamed tool'}{'' if arguments is None else f'({brief(arguments)})'}"


def call_at(call: ToolCall) -> str:
    return f"{step_name(call.step)} calls {call_text(call.name, call.arguments)}"
