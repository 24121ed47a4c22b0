"""Learns every agent's habits."""

from collections.abc import Callable, Iterator

from ...store.base import Store
from .order import OrderLearner
from .sample import Taught, origin_of, samples
from .words import WordsLearner

_MOST_OF_AN_AGENT = 60


def learn_habits(store: Store, keep_alive: Callable[[], object] = bool) -> Iterator[Taught]:
    for sample in samples(store):
        learners = OrderLearner(), WordsLearner()
        for talk in sample.talks(store):
            keep_alive()
            for learner in learners:
                learner.read(talk)
        found = [taught for learner in learners for taught in learner.habits(sample.agent)]
        found = sorted(found, key=lambda one: one.habit.weight, reverse=True)[:_MOST_OF_AN_AGENT]
        # What breaks a habit of words can be counted only once the words are known.
        spoken = {one.habit.id: (one.habit, set[str]()) for one in found if one.habit.phrases}
        for talk in sample.talks(store) if spoken else ():
            keep_alive()
            for habit, broken in spoken.values():
                if any(habit.broken_in(talk)):
                    broken.add(origin_of(talk).conversation)
                    habit.broken = len(broken)
        for taught in found:
            taught.habit.is_of_a_sample = not sample.is_everything
            yield taught
