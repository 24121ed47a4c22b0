"""A judge's prompt, rebuilt for someone who reads one run."""

from ..evaluators.judge.stored_prompt import recipe_of, with_whole_prompt
from ..model.run import Run
from ..store.base import Store
from ..store.conversations import earlier_turns


def with_whole_prompts(store: Store, run: Run) -> Run:
    """A copy to show, and never to store: its scores' prompts hold the other runs that the judge saw."""
    recipes = {name: recipe for name, score in run.scores.items() if (recipe := recipe_of(score))}
    if not recipes:
        return run
    turns, scores = [*earlier_turns(store, run), run], dict(run.scores)
    for name, recipe in recipes.items():
        examples = store.read_runs([example.run for example in recipe.subject.examples])
        scores[name] = with_whole_prompt(scores[name], recipe, turns, examples)
    return run.model_copy(update={"scores": scores})
