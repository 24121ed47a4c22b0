"""Keeps an agent that runs real tools in a replay from running them in trial after trial."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import AsyncExitStack

from ..model.case import Case
from ..model.divergence import REPLAY_GAP, proxied, recordings_used
from ..model.errors import BadInput
from ..model.run import Run
from ..project.agents import Agent
from ..store.base import Store
from ..store.conditions import AllOf, Equals
from ..store.fields import RUN_FIELDS


class ReplayGuard:
    """Of one launch. `replay: context` is only a promise, so each tool is first seen to keep it alone."""

    def __init__(self, store: Store, launch_id: str) -> None:
        self._store, self._launch_id = store, launch_id
        self._alone = asyncio.Lock()
        self._answered: defaultdict[str, set[str]] = defaultdict(set)  # Tools' names, by agent.
        self._proxied: set[str] = set()  # The agents that have played a trial through the proxy.
        self._broken: Run | None = None

    async def admit(self, agent: Agent, case: Case, until_built: AsyncExitStack) -> bool:
        """Waits until the trial may start. False if the launch is stopping. May raise as `check` does."""
        if case.recorded_tools is not None:
            if not self._is_proven(agent, case):
                await self._alone.acquire()
                if self._is_proven(agent, case):
                    self._alone.release()
                else:
                    until_built.callback(self._alone.release)
            if not self._broken:
                self.check(await asyncio.to_thread(self._broken_by_late_spans))
        return not self._broken

    def note(self, agent: Agent, runs: Sequence[Run]) -> None:
        """Takes a trial's runs as soon as they are built."""
        for run in runs:
            if run.gap(REPLAY_GAP):
                self._broken = self._broken or run
            elif proxied(run) and run.status == "ok":
                self._proxied.add(agent.name)
            elif run.case and run.case.recorded_tools and (used := recordings_used(run)):
                self._answered[agent.name].update(run.case.recorded_tools[place].name for place in used.now)

    @staticmethod
    def check(runs: Iterable[Run]) -> None:
        """Raises BadInput if a real tool may have run in one of them."""
        for run in runs:
            if cause := run.gap(REPLAY_GAP):
                raise BadInput(
                    f"the launch stopped at the case {run.case_id!r} of the agent {run.agent!r}: {cause}. "
                    f"In a replay, the recordings must answer every call. See `spanjudge runs show {run.id}`"
                )

    def _is_proven(self, agent: Agent, case: Case) -> bool:
        if agent.connector.replays == "always" or agent.name in self._proxied:
            return True
        answered = self._answered[agent.name]
        return bool(answered) and all(one.name in answered for one in case.recorded_tools or ())

    def _broken_by_late_spans(self) -> list[Run]:
        same = {"experiment_id": self._launch_id, "gaps": REPLAY_GAP}
        where = AllOf(tuple(Equals(RUN_FIELDS[name], value) for name, value in same.items()))
        return list(self._store.find_runs(where, limit=1))
