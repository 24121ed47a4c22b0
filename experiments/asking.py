"""One prompt or case on one agent, outside any experiment."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing
from pathlib import Path

from ..evaluators.base import Evaluator
from ..evaluators.registry import create_evaluators
from ..model.case import Case, is_playable
from ..model.errors import BadInput
from ..model.run import Run
from ..project.agents import Agent
from ..project.project import Project
from ..project.suite import implied_evaluators
from ..scoring.scorer import Scorer
from ..store.conditions import AllOf, Equals
from ..store.fields import RUN_FIELDS
from .runner import NO_LISTENER, Listener, Runner, check_playable
from .users import Users


async def ask(
    project: Project,
    runner: Runner,
    agent: Agent,
    case: Case | str,
    *,
    evaluators: Sequence[Evaluator] | None = None,
    folder: Path | None = None,
    listener: Listener = NO_LISTENER,
    patient: bool = False,
) -> list[Run]:
    """A stored, judged run for each turn. If it is cancelled, the partial run is stored as the runner ends.

        async with Runner(project) as runner:
            *_, run = await ask(project, runner, configured_agents(project.settings).agent("prod"), "Hello")

    Without `evaluators`, it has those that the case's expectations imply. Unless `patient`, or in a
    replay, it does not wait for the spans of an agent that sent none last time.
    """
    settings = project.settings
    case = Case(input=case) if isinstance(case, str) else case
    if not is_playable(case):
        raise BadInput(f"the case {case.id!r} needs an `input` or `turns`, or a `user`")
    check_playable(agent, case)
    folder = folder or settings.folder
    with settings.located():
        users = Users(project, [case], folder, settings.judge)
    if evaluators is None:
        with settings.located():
            entries = implied_evaluators([case], settings.judge)
            evaluators = create_evaluators(entries, settings.folder, settings.judge, settings.scores)
    is_replay = case.recorded_tools is not None
    if not (patient or is_replay) and await asyncio.to_thread(_sent_no_spans_last_time, project, agent):
        runner.spans.silent_agents.add(agent.name)
    async with aclosing(Scorer(project, list(evaluators))) as scorer, aclosing(users):
        player = users.player(case.user)
        return await runner.play(agent, case, scorer, folder=folder, listener=listener, player=player)


def _sent_no_spans_last_time(project: Project, agent: Agent) -> bool:
    """Whether the agent's last good run has no spans. Late ones update that run, and so the answer."""
    same = {"agent": agent.name, "connector": agent.connector.type, "status": "ok"}
    where = AllOf(tuple(Equals(RUN_FIELDS[name], value) for name, value in same.items()))
    has_source = agent.connector.settings.trace_source  # Which nobody asks again later.
    return not has_source and any(run.gap("spans") for run in project.store.find_runs(where, limit=1))
