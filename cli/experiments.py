"""An experiment in the terminal: its progress, and its result."""

import shlex
from contextlib import nullcontext, suppress
from functools import partial

import typer

from ..analysis.experiments.gates import EVERY_SCORE, Gate
from ..analysis.experiments.report import Report
from ..analysis.experiments.results import load_results
from ..analysis.tables.experiments import scores_table
from ..experiments.experiment import Experiment, Options, run_experiment
from ..model.case import stated_values
from ..model.errors import Unreachable
from ..model.validation import choices
from ..project.jobs import Cancelled
from ..project.launches import KIND, Launch
from ..project.project import Project
from ..project.suite import Suite
from .concluding import Conclusion
from .experiment_table import experiment_table
from .output import console, note
from .progress import progress
from .report_tables import show
from .running import stdout_reserved, until_interrupted

_RESUME = "what has ended is stored, and --resume does the rest"


def launch(project: Project, suite: Suite, options: Options) -> Experiment:
    has_begun = False

    def advance(done: int, total: int) -> None:
        nonlocal has_begun
        has_begun = True
        show_progress(done, total)

    try:
        with stdout_reserved(), progress(f"Running {options.name or suite.name}") as show_progress:
            return until_interrupted(run_experiment(project, suite, options, advance))
    except KeyboardInterrupt:
        if has_begun:
            note(f"Interrupted: {_RESUME}.")
        raise
    except (Unreachable, Cancelled) as error:
        raise (type(error)(f"{error}; {_RESUME}") if has_begun else error) from None


def show_experiment(project: Project, experiment: Experiment, conclusion: Conclusion) -> None:
    """Raises Unreachable after the report if the judge never answered, whatever the gate says."""
    with suppress(typer.Exit) if experiment.failure else nullcontext():
        conclusion.draw(load_results(project, experiment.launch.id), partial(_show, experiment))
    if experiment.failure:
        raise Unreachable(f"{experiment.failure}; the runs are stored, and --resume judges them")


def warn_before_launch(suite: Suite, gate: Gate | None) -> None:
    """What would otherwise come to light only after every case has been paid for."""
    types, names = set(), set()
    for entry in suite.evaluator_entries:
        fields = entry if isinstance(entry, dict) else {"type": entry}
        types.add(str(fields.get("type")))
        names.add(str(fields.get("name") or fields.get("type")))
    has_outcomes = any(any(stated_values(case, "expected_outcomes")) for case in suite.cases)
    if not suite.judge and "judge" not in types and has_outcomes:
        note("spanjudge: `expected_outcomes` will not be checked: that needs a `judge` model")
    for name in sorted(set(gate.fail_under if gate else ()) - {EVERY_SCORE, *names}):
        note(
            f"spanjudge: no evaluator of the suite is named {name!r}"
            + (f"; {choices(name, names)}" if names else "")
        )


def next_steps(project: Project, launch: Launch) -> str:
    name = shlex.quote(launch.name)
    is_repeat = len(project.store.find_documents(KIND, tag=launch.name, limit=2)) > 1
    comparing = f"; against the launch before: spanjudge compare {name}" if is_repeat else ""
    return f"\nStored as launch {launch.id}. More: spanjudge report {name}{comparing}"


def _show(experiment: Experiment, report: Report) -> None:
    launch, runs = experiment.launch, experiment.runs
    unjudged = "Nothing was judged: give the cases expectations, or the suite `evaluators`."
    console().print(experiment_table(runs, launch.agents))
    console().print()
    scores = scores_table(report)
    show([scores if scores.rows else unjudged])
    without = [a for a in launch.agents if all(run.gap("spans") for run in runs if run.agent == a)]
    if without:
        note(f"\nNo spans came from {', '.join(without)}, so only the capture was judged.")
