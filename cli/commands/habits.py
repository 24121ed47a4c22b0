"""`spanjudge habits`: what each agent always does, as its own traffic shows."""

from pathlib import Path
from typing import Annotated

import typer

from ..groups import group
from ..options import ConfigOption, JsonOption, StoreOption
from ..output import console, note, one_line, print_json

HabitId = Annotated[str, typer.Argument(metavar="ID", help="A habit's id, or the start of one.")]


def list_(as_json: JsonOption = False, store: StoreOption = None, config: ConfigOption = None) -> None:
    """Learn the agents' habits, and list them: those that guard a change first."""
    from ...findings.habits.views import list_habits
    from ...project.project import open_project
    from ..report_tables import table

    with open_project(store, config) as project:
        habits = list_habits(project)
    if as_json:
        for habit in habits:
            print_json(habit.model_dump(mode="json"))
    elif habits:
        made = table("id", "agent", "habit")
        made.columns[0].no_wrap = True
        for habit in habits:
            made.add_row(habit.id, one_line(habit.agent or "", 40), one_line(habit.text, 400))
        console().print(made)
        note(f"`spanjudge habits keep {habits[0].id} -o suite.yaml` makes an evaluator of one.")
    else:
        note(
            f"No habits yet in {project.store.name}. One takes about ten conversations in which a tool acts."
        )


def keep(
    habit_id: HabitId,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="A suite, or a new file.")],
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Add a habit to a file's evaluators, for suites and gates."""
    from ...findings.habits.views import keep_habit
    from ...project.project import open_project

    with open_project(store, config) as project:
        name = keep_habit(project, habit_id, output)
    if as_json:
        print_json({"name": name, "file": str(output)})
    else:
        print(f"{output} now has the evaluator {name}.")


def dismiss(
    habit_id: HabitId, as_json: JsonOption = False, store: StoreOption = None, config: ConfigOption = None
) -> None:
    """Stop flagging the runs that break a habit, for good."""
    from ...findings.habits.views import dismiss_habit
    from ...project.project import open_project

    with open_project(store, config) as project:
        habit = dismiss_habit(project, habit_id)
    if as_json:
        print_json(habit.model_dump(mode="json"))
    else:
        print(f"Habit {habit.id} is dismissed: {one_line(habit.text, 400)}")


def register(app: typer.Typer) -> None:
    commands = group(app, "habits", "What each agent always does, learnt from its traffic.")
    commands.command("list")(list_)
    for command in (keep, dismiss):
        commands.command()(command)
