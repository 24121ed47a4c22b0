"""What a score must lose when an earlier turn of its conversation is erased. Its verdict stays."""

import re
from typing import Any

from ..model.diagnosis import DIAGNOSIS
from ..model.run import Run
from ..model.score import Score
from .judge.stored_prompt import recipe_in_place_of, recipe_of

REMOVED = "the reasons were removed with an earlier turn"

_COUNT = re.compile(r"\d+ of \d+ met")
_OF_A_TURN = re.compile(r"\bturn \d+, step \d+")
_HOLD_NO_TEXT = (
    *("model", "usage", "system_prompt", "shortened", "votes", "settings", "at_fault", "first_wrong_step"),
    *("step", "agent", "category", "explains"),
)


def without_earlier_turns(score: Score, run: Run) -> Score:
    """A model may retell any turn that it saw, so all of its words go, but for true quotes of this run."""
    explanation, details = score.explanation or "", score.details
    if score.evaluator == "trajectory" and _OF_A_TURN.search(explanation):
        return score.model_copy(update={"explanation": REMOVED})
    if score.evaluator not in ("judge", DIAGNOSIS) or not isinstance(prompt := details.get("prompt"), str):
        return score
    recipe = recipe_of(score) or recipe_in_place_of(prompt)
    recipe.subject.failures = [{"check": failure.get("check", "")} for failure in recipe.subject.failures]
    kept = {key: details[key] for key in (*_HOLD_NO_TEXT, "evidence") if key in details}
    for key in ("ratings", "critical_failures"):
        if isinstance(entries := details.get(key), list):
            kept[key] = [_without_reason(entry, run) for entry in entries if isinstance(entry, dict)]
    count = _COUNT.match(explanation)
    return score.model_copy(
        update={
            "explanation": f"{count[0]}; {REMOVED}" if count else REMOVED,
            "details": kept | recipe.details(run) | {"replies": []},
        }
    )


def _without_reason(entry: dict[str, Any], run: Run) -> dict[str, Any]:
    quotes = [quote for quote in entry.get("evidence") or () if isinstance(quote, dict)]
    own = [quote for quote in quotes if quote.get("verified") and quote.get("run_id") == run.id]
    return entry | {"reason": "", "evidence": own}
