"""Replays cases on agents from Python, with no suite's file."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..formats.yaml_file import YamlFile
from ..model.case import Case, RecordedTool
from ..model.errors import BadInput
from ..project.agents import AgentEntries
from ..project.project import Project
from ..project.suite import Suite
from .budget import Budget
from .experiment import Experiment, Options, run_experiment


def changed_agent(entry: Mapping[str, Any], **changes: Any) -> dict[str, Any]:
    """An entry of `agents` whose requests the proxy changes. `changes` are keys of its setting `proxy`."""
    return {**entry, "proxy": {**(entry.get("proxy") or {}), **changes}}


async def replay_cases(
    project: Project,
    cases: Sequence[Case],
    agents: AgentEntries,
    *,
    name: str,
    trials: int = 1,
    budget: Budget | None = None,
    evaluators: Sequence[Any] = (),
    stubs: Sequence[RecordedTool] = (),
    borrow: bool = True,
    concurrency: int = 4,
    owns_process: bool = False,
    on_progress: Callable[[int, int], None] | None = None,
) -> Experiment:
    """Plays each case on each of the agents, as a stored launch. The runs come back with their steps.

    `evaluators` are entries as a suite has them. If the budget ends the launch, `failure` says so. Raises
    BadInput before anything runs if an agent cannot replay a case, and at once if a real tool may have run.
    """
    if unrecorded := [case.id for case in cases if case.recorded_tools is None]:
        raise BadInput(f"the case {unrecorded[0]!r} has no `recorded_tools`, so it would run real tools")
    settings = project.settings
    file = agents.file or settings.file or YamlFile(agents.folder / name, "")
    suite = Suite(
        name=name,
        file=file,
        agents=agents,
        cases=list(cases),
        cases_folder=agents.folder,
        evaluator_entries=list(evaluators),
        judge=settings.judge,
        trials=trials,
        concurrency=concurrency,
        judge_file=settings.file,
        score_kinds=settings.scores,
        stubs=stubs,
        borrow=borrow,
    )
    options = Options(budget=budget, owns_process=owns_process)
    played = await run_experiment(project, suite, options, on_progress)
    whole = {run.id: run for run in project.store.read_runs([run.id for run in played.runs])}
    return played._replace(runs=[whole[run.id] for run in played.runs if run.id in whole])
