"""Habits as every front end shows them, and what people do with them."""

from os import PathLike
from pathlib import Path

from pydantic import BaseModel

from ...project.project import Project
from ..updating import Updater
from .habit import Habit, dismiss, find_habit, read_habits
from .keeping import keep


class LearntHabit(BaseModel):
    """`held` and `broken` count conversations."""

    id: str
    agent: str | None
    text: str
    held: int
    broken: int


def list_habits(project: Project) -> list[LearntHabit]:
    Updater(project).catch_up()
    return [*map(_shown, read_habits(project.store))]


def keep_habit(project: Project, habit_id: str, file: str | PathLike[str]) -> str:
    """Adds a habit to a suite's `evaluators`, or to a new file. Gives the evaluator's name."""
    return keep(find_habit(project.store, habit_id), Path(file))


def dismiss_habit(project: Project, habit_id: str) -> LearntHabit:
    """Stops flagging the runs that break a habit, for good."""
    dismiss(project.store, habit := find_habit(project.store, habit_id))
    Updater(project).catch_up()
    return _shown(habit)


def _shown(habit: Habit) -> LearntHabit:
    return LearntHabit(id=habit.id, agent=habit.agent, text=habit.text, held=habit.held, broken=habit.broken)
