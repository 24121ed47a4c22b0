"""What the traffic has taught, habits and shifts, and the symptoms that these see in a run."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..model.run import Run
from ..project.findings import SHIFT, read_learnt
from ..project.topics import News
from ..signals.claims import FALSE_CLAIM
from ..signals.repeats import REPEATED_CALL
from ..signals.talk import Signal
from ..signals.tools import effect_of
from ..store.base import Store
from ..store.conditions import is_production
from .habits.habit import Habit, breaks, read_habits
from .questions.kept import KeptQuestion, hit_symptoms, kept_questions
from .shifts import Shift
from .symptoms import Symptom, of_a_signal, symptoms
from .topics.news import news_symptoms, read_news


class Lessons(NamedTuple):
    habits: list[Habit]
    shifts: list[Shift]
    news: Mapping[str, News] = {}  # Of topics.
    questions: Sequence[KeptQuestion] = ()

    def symptoms(self, store: Store, runs: Sequence[Run]) -> dict[str, list[Symptom]]:
        """All of each run's. One cause gives one."""
        found = {run.id: symptoms(run) for run in runs}
        watched = [run for run in runs if is_production(run)]
        for run, habit, signal in breaks(store, self.habits, watched):
            own = found[run.id]
            if habit.phrases:  # It knows the tool that was claimed, which a signal may only guess.
                own[:] = [one for one in own if one.kind != "signal" or one.step != signal.step]
                is_seen = any(one.step == signal.step and one.name == signal.name for one in run.signals)
                own.append(of_a_signal(signal)._replace(kind="signal" if is_seen else "habit"))
            else:
                own.append(_of_a_habit(habit, signal))
        for run in watched if self.shifts else ():
            found[run.id] += self._of_shifts(run, found[run.id])
        for run in watched:
            found[run.id] += news_symptoms(self.news, run)
        for run_id, symptom in hit_symptoms(store, self.questions, runs):
            found[run_id].append(symptom)
        return found

    def _of_shifts(self, run: Run, known: Sequence[Symptom]) -> Iterator[Symptom]:
        explained = {one.scope[:2] for one in known}
        has_looped = any(scope[:1] == (REPEATED_CALL,) for scope in explained)
        for shift in self.shifts:
            is_claimed = shift.measure == "tool_use" and (FALSE_CLAIM, shift.tool) in explained
            is_looped = has_looped and shift.measure in ("steps", "input_tokens", "output_tokens", "cost")
            if not (is_claimed or is_looped) and (seen := shift.affects(run)):
                yield shift_symptom(shift)._replace(step=seen[0], said=seen[1])


def read_lessons(store: Store) -> Lessons:
    habits = read_habits(store)
    skipped = {(habit.agent, habit.after) for habit in habits if habit.form == "order" and habit.broken}
    shifts = [s for s in read_shifts(store) if s.measure != "tool_use" or (s.agent, s.tool) not in skipped]
    return Lessons(habits, shifts, read_news(store), kept_questions(store))


def read_shifts(store: Store) -> list[Shift]:
    return sorted(map(Shift.model_validate, read_learnt(store, SHIFT)), key=lambda shift: shift.key)


def shift_symptom(shift: Shift) -> Symptom:
    return Symptom("shift", (shift.key,), shift.title, "", None, harm=shift.harm)


def _of_a_habit(habit: Habit, signal: Signal) -> Symptom:
    """Tools that skip the same step share a finding."""
    heading = {
        "order": f"it acts without calling {habit.after} first",
        "value": f"it acts although {habit.after} did not give {habit.expected}",
        "agreement": "it acts before the user has agreed",
    }[habit.form]
    is_guarded = habit.form != "order" or effect_of(habit.after or "") == "checks"
    harm = (1.0 if is_guarded else 0.6) * (1.0 if effect_of(habit.tool) == "changes" else 0.7)
    scope = (habit.form, habit.after or "", habit.key or "")
    return Symptom("habit", scope, heading, signal.detail, signal.step, harm=harm, against=signal.against)
