"""Whether the judge's model can be reached, and can judge."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..evaluators.context import Context
from ..evaluators.registry import create_evaluators
from ..model.errors import Unreachable
from ..model.run import Run
from ..model.step import Step

_QUESTION, _ANSWER = "What is the capital of France?", "The capital of France is Paris."


async def check_judge(judge: Mapping[str, Any], *, ask_it: bool = True) -> tuple[bool, str]:
    """Has it rate one plainly right answer. Gives whether it passed that, and a line to show.

    Raises InvalidValue for bad settings, and Unreachable if no usable reply comes.
    """
    spec = {"type": "judge", "rubric": ["The answer names Paris."]}
    (evaluator,) = create_evaluators([spec], Path(), {**judge, "retries": 0})
    if not ask_it:
        return True, "its settings are valid; it was not asked"
    steps = [Step(type="user", content=_QUESTION), Step(type="response", content=_ANSWER)]
    try:
        score = await evaluator.score(Run(id="", input=_QUESTION, output=_ANSWER, steps=steps), Context())
    finally:
        await evaluator.aclose()
    assert score
    if score.status == "error":
        raise Unreachable(score.explanation)
    if score.status == "pass":
        return True, f"{score.details['model']} passed a right answer, with a true quote"
    return False, f"{score.details['model']} answers, but failed a right answer: {score.explanation}"
