"""What a score must lose when a run that it quotes is erased. Its verdict stays."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

from ..model.run import Run
from ..model.score import Score
from ..model.validation import InvalidValue
from .judge.asking import ModelEvaluator
from .judge.stored_prompt import recipe_in_place_of, recipe_of
from .registry import EVALUATORS

REMOVED = "the reasons were removed with another run"

# The details of a model's score, or of a diagnosis, that hold no text of another run.
_OF_ITS_OWN_RUN = (
    *("model", "usage", "system_prompt", "shortened", "votes", "settings", "at_fault", "first_wrong_step"),
    *("step", "agent", "category", "explains", "evidence"),
)


def may_quote(score: Score, earlier_turns: Collection[str]) -> bool:
    return score.quoted_runs is None or any(run_id in earlier_turns for run_id in score.quoted_runs)


def without_quotes(score: Score, run: Run, categories: Collection[str] = ()) -> Score:
    """An evaluator may retell any run that it read, so all of its words go, but for true quotes of this run.

    `categories` are those that the settings declare for the score. Any other is the evaluator's own word.
    """
    details, explanation = score.details, REMOVED
    kept: dict[str, Any] = {"step": details["step"]} if isinstance(details.get("step"), int) else {}
    if score.kind == "diagnosis" or _is_a_models(score):
        kept = {key: details[key] for key in _OF_ITS_OWN_RUN if key in details}
        for key in ("ratings", "critical_failures"):
            if isinstance(entries := details.get(key), list):
                kept[key] = [_without_reason(entry, run) for entry in entries if isinstance(entry, dict)]
        if ratings := kept.get("ratings"):
            explanation = (
                f"{sum(one.get('rating') == 'met' for one in ratings)} of {len(ratings)} met; {REMOVED}"
            )
        if isinstance(prompt := details.get("prompt"), str):
            recipe = recipe_of(score) or recipe_in_place_of(prompt)
            recipe.subject.failures = [{"check": one.get("check", "")} for one in recipe.subject.failures]
            kept |= recipe.details(run) | {"replies": []}
    category = score.category if score.category in categories else None
    return score.model_copy(
        update={"explanation": score.explanation and explanation, "details": kept, "category": category}
        | {"kind": score.kind, "quoted_runs": [], "citations": []}
    )


def _is_a_models(score: Score) -> bool:
    with suppress(InvalidValue):  # A user's type, which this process does not know.
        return issubclass(EVALUATORS.find(score.evaluator or ""), ModelEvaluator)
    return False


def _without_reason(entry: dict[str, Any], run: Run) -> dict[str, Any]:
    quotes = [quote for quote in entry.get("evidence") or () if isinstance(quote, dict)]
    own = [quote for quote in quotes if quote.get("verified") and quote.get("run_id") == run.id]
    return entry | {"reason": "", "evidence": own}
