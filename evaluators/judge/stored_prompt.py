"""A score keeps no copy of other runs. It keeps its run's part of the prompt, and what rebuilds the rest."""

import json
import re
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, ValidationError

from ...model.run import Run
from ...model.score import Score
from ...model.values import digest
from .guidelines import Example, example_lines
from .prompt import Material, Prompt, prompt_text
from .transcript import Line, background_lines, run_lines, scored_lines

RECIPE = "prompt_recipe"  # The key in `details`.

_PARTIAL = "This is the run's own part. `spanjudge runs show ID --json` gives the whole prompt."
_CHANGED = "Other runs that the judge saw have changed or been deleted. This shows them as they are now."
_CRITERION = re.compile(r'^criterion_\d+: (".*")$', re.MULTILINE)


class Subject(BaseModel):
    """What a prompt holds besides the runs."""

    criteria: Sequence[str] = ()
    policy: str | None = None
    together: bool = False  # The earlier turns are scored too.
    failures: Sequence[dict[str, str]] = ()
    examples: Sequence[Example] = ()
    tools: Sequence[dict[str, Any]] = ()  # Those that the model was offered.

    def material(self, turns: Sequence[Run], examples: Sequence[Run] = ()) -> Material:
        earlier, scored = ([], turns) if self.together else (turns[:-1], turns[-1:])
        background = [
            *example_lines(self.examples, examples),
            *background_lines(turns, self.policy, self.tools),
            *(Line("failed", failure) for failure in self.failures),
        ]
        return Material(
            self.criteria, background, [list(run_lines(t)) for t in earlier], scored_lines(scored)
        )


class Recipe(BaseModel):
    subject: Subject
    first_turn: str | None = None  # None if that is unknown.
    longest: int | None = None
    dropped: int = 0
    digest: str

    def details(self, run: Run) -> dict[str, Any]:
        return {
            "prompt": prompt_text(self.subject.material([run]), self.longest, 0),
            "prompt_note": _PARTIAL,
            RECIPE: self.model_dump(mode="json", exclude_defaults=True),
        }


def prompt_details(prompt: Prompt, subject: Subject, turns: Sequence[Run]) -> dict[str, Any]:
    if len(turns) == 1 and not subject.examples:
        return {"prompt": prompt.text}
    recipe = Recipe(
        subject=subject,
        first_turn=turns[0].id,
        longest=prompt.longest,
        dropped=prompt.dropped,
        digest=digest(prompt.text),
    )
    return recipe.details(turns[-1])


def recipe_of(score: Score) -> Recipe | None:
    try:
        return Recipe.model_validate(score.details[RECIPE]) if RECIPE in score.details else None
    except ValidationError:  # Anyone may send a score.
        return None


def recipe_in_place_of(prompt: str) -> Recipe:
    """For a prompt that was stored whole."""
    criteria = []
    for written in _CRITERION.findall(prompt):
        try:
            criteria.append(json.loads(written))
        except ValueError:  # Redaction may have cut an escape in two.
            criteria.append(written)
    return Recipe(subject=Subject(criteria=criteria), digest=digest(prompt))


def with_whole_prompt(score: Score, recipe: Recipe, turns: Sequence[Run], examples: Sequence[Run]) -> Score:
    """With the prompt as it was sent, or with a note if the runs no longer give exactly that."""
    start = next((place for place, turn in enumerate(turns) if turn.id == recipe.first_turn), 0)
    text = prompt_text(recipe.subject.material(turns[start:], examples), recipe.longest, recipe.dropped)
    details = {key: value for key, value in score.details.items() if key not in (RECIPE, "prompt_note")}
    details |= {"prompt": text} | ({} if digest(text) == recipe.digest else {"prompt_note": _CHANGED})
    return score.model_copy(update={"details": details})
