"""The runs that belong to one conversation."""

from ..model.run import Run
from ..store.base import Store
from ..store.conditions import Equals
from ..store.fields import KEYWORD_LENGTH, RUN_FIELDS

MAX_TURNS = 200


def earlier_turns(store: Store, run: Run) -> list[Run]:
    """The newest MAX_TURNS before `run`, oldest first."""
    if not run.conversation_id or run.turn == 0:
        return []
    # Runs are listed newest first, so those after this one are the earlier ones.
    after = run.id if run.turn is None else None
    turns = turns_of(store, run, steps=True, after=after)
    if run.turn is None:
        return turns
    numbered = {other.turn: other for other in turns if other.turn is not None and other.turn < run.turn}
    return [numbered[turn] for turn in sorted(numbered)]


def turns_of(store: Store, run: Run, *, steps: bool = False, after: str | None = None) -> list[Run]:
    """The newest MAX_TURNS of the conversation that `run` is in, oldest first."""
    if not run.conversation_id:
        return [run]
    same_id = Equals(RUN_FIELDS["conversation_id"], run.conversation_id[:KEYWORD_LENGTH])
    found = store.find_runs(same_id, limit=MAX_TURNS, steps=steps, after=after)
    return [other for other in found if _conversation(other) == _conversation(run)][::-1]


def _conversation(run: Run) -> tuple[object, ...]:
    """An id such as "1" may be used again by another service or user."""
    return run.conversation_id, run.service or run.agent, run.user_id, run.experiment_id, run.trial
