"""A rule that an agent's own traffic has taught, and where such rules are kept."""

from collections.abc import Iterator, Sequence

from ...model.run import Run
from ...model.values import digest, to_nanos
from ...model.wording import counted
from ...project.findings import HABIT, read_learnt
from ...project.short_ids import only_match
from ...signals.rules import Rule
from ...signals.talk import Signal, Talk, talk_of
from ...signals.tools import effect_of
from ...store.base import Store
from ...store.conversations import neighbours
from ...store.records import StoredDocument

_DISMISSED = "habit-dismissed"


class Habit(Rule):
    """`held` and `broken` count the conversations that it was learnt from."""

    agent: str | None
    since_ms: int = 0  # Runs from before the version that taught it are not held to it.
    held: int
    broken: int
    is_of_a_sample: bool = False

    @property
    def id(self) -> str:
        return digest([self.agent, self.form, self.tool, self.after, self.key])[:10]

    @property
    def text(self) -> str:
        counts = f"held in {counted(self.held, 'conversation')}, broken in {self.broken:,}"
        return f"{self.sentence}: {counts}{' of a sample' * self.is_of_a_sample}."

    @property
    def weight(self) -> tuple[bool, int, float, str]:
        """For ranking: what the tool changes, whether a check guards it, and the evidence."""
        guarded = 2 * (effect_of(self.after or "") == "checks") + (self.form == "value")
        return effect_of(self.tool) == "changes", guarded, self.held**2 / (self.held + self.broken), self.id

    def applies_to(self, run: Run) -> bool:
        """A version that no longer has the earlier tool was meant to do without it."""
        is_too_early = run.started_at and to_nanos(run.started_at) < self.since_ms * 10**6
        has_both = not (self.after and run.offered_tools) or any(
            t.name == self.after for t in run.offered_tools
        )
        return run.agent == self.agent and has_both and not is_too_early


def breaks(store: Store, habits: Sequence[Habit], runs: Sequence[Run]) -> Iterator[tuple[Run, Habit, Signal]]:
    """The first habit that each step breaks. Most runs are cleared without their conversation."""
    doubted = []
    for run in runs:
        alone, own = Talk(run), [habit for habit in habits if habit.applies_to(run)]
        if own := [habit for habit in own if any(habit.broken_in(alone, is_strict=True))]:
            doubted.append((run, own))
    around = neighbours(store, [run for run, _ in doubted])
    for run, own in doubted:
        talk, steps = talk_of(run, around[run.id].earlier), set()
        for habit, signal in ((one, signal) for one in own for signal in one.broken_in(talk)):
            if signal.step not in steps:
                steps.add(signal.step)
                yield run, habit, signal


def read_habits(store: Store) -> list[Habit]:
    """Those that nobody has dismissed, the weightiest first."""
    habits = [*map(Habit.model_validate, read_learnt(store, HABIT))]
    dismissed = {found.id for found in store.get_documents(_DISMISSED, [habit.id for habit in habits])}
    return sorted(
        (one for one in habits if one.id not in dismissed), key=lambda one: one.weight, reverse=True
    )


def find_habit(store: Store, habit_id: str) -> Habit:
    """By its id, or the start of it."""
    wanted = habit_id.strip().lower()
    found = [habit for habit in read_habits(store) if wanted and habit.id.startswith(wanted)]
    return only_match(found, "habit", habit_id, store)


def dismiss(store: Store, habit: Habit) -> None:
    """Its id follows from its agent and tools, so it stays dismissed when it is learnt again."""
    store.put_document(StoredDocument(_DISMISSED, habit.id, {}))
