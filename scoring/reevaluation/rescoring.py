"""One pass over some runs. Reading, scoring and writing overlap, and only a window of runs is in memory."""

import asyncio
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import cycle
from typing import TypeVar

from tenacity import (
    Retrying,
    retry_if_exception_type,
    stop_after_attempt,
    stop_when_event_set,
    wait_exponential,
)

from ...evaluators.base import Evaluator
from ...evaluators.judge.asking import model_clients
from ...model.batches import batches
from ...model.errors import Unreachable
from ...model.score import ScoreRecord
from ...model.usage import summed_usage
from ...project.group_commit import GroupCommit
from ...project.project import Project
from ..due import Work, read_work
from ..scorer import Scorer
from .budget import Budget
from .tally import Tally, usages

Value = TypeVar("Value")

_READ = 200
_UNWRITTEN = 600
_MOST_SPARE = 256  # About as many prompts as one process makes in a second.
# A busy judge's replies and scores are gathered for some seconds, which spares much CPU.
# Any other's are stored at once, so that a kill loses none.
_GATHER_REPLIES, _GATHER_SCORES = 0.1, 0.25
_ATTEMPTS_ON_STORE = 7  # The pauses between them come to a minute.
_STRETCH_SECONDS = 0.25


def runs_at_once(evaluators: Sequence[Evaluator], concurrency: int) -> int:
    """More than a judge takes, so that prompts are ready while others wait for the cache of replies."""
    calls = max((client.settings.concurrency for client in model_clients(evaluators)), default=0)
    return max(concurrency, calls + min(4 * calls, _MOST_SPARE))


class Rescoring:
    """A run is counted in `tally` once its scores are stored. A dry run counts what it would score."""

    def __init__(
        self,
        project: Project,
        evaluators: Sequence[Evaluator],
        tally: Tally,
        *,
        concurrency: int,
        budget: Budget | None = None,
        dry_run: bool = False,
    ) -> None:
        at_once = runs_at_once(evaluators, concurrency)
        is_busy = any(client.is_busy for client in model_clients(evaluators))
        self._project, self._tally = project, tally
        self._scorer = Scorer(project, evaluators, gather=_GATHER_REPLIES * is_busy)
        self._budget, self._dry_run = budget, dry_run
        self._scoring, self._window = asyncio.Semaphore(at_once), asyncio.Semaphore(at_once + _UNWRITTEN)
        # While the store works on one batch, the other's documents are made.
        self._writers = [GroupCommit(self._write, _GATHER_SCORES * is_busy) for _ in range(2)]
        self._counting, self._ending = threading.Lock(), threading.Event()
        self.out_of_money = False

    async def over(self, ids: Iterable[str]) -> None:
        """If it is cancelled, the scores that are made are still stored."""
        try:
            async with asyncio.TaskGroup() as tasks:
                for batch, writer in zip(batches(ids, _READ), cycle(self._writers)):
                    works = await asyncio.to_thread(self._retried, partial(self._read, batch))
                    for work in works:
                        await self._window.acquire()
                        tasks.create_task(self._take(work, writer))
                    if self.out_of_money:
                        break
        except ExceptionGroup as faults:
            raise faults.exceptions[0] from None
        finally:
            self._ending.set()
            for writer in self._writers:
                await writer.finished()
            if self._budget:
                with suppress(Unreachable):
                    await asyncio.to_thread(self._budget.give_back)
        await asyncio.to_thread(self._project.store.refresh_runs)

    def _read(self, ids: Sequence[str]) -> list[Work]:
        works = read_work(self._project.store, ids, self._scorer.evaluators)
        due = [work for work in works if work.due or work.to_store]
        with self._counting:
            self._tally.unchanged += len(ids) - len(due)
        return due

    async def _take(self, work: Work, writer: GroupCommit[Work]) -> None:
        try:
            async with self._scoring:
                if self._dry_run:
                    await self._estimate(work)
                    return
                if (made := await self._score(work)) is None:
                    return
            work.made = made
            await writer.add(work)
        finally:
            self._window.release()

    async def _estimate(self, work: Work) -> None:
        usage = await self._scorer.estimate(work.run, only=work.due)
        with self._counting:
            self._tally.scored += bool(work.due)
            self._tally.unchanged += not work.due
            self._tally.spend(usage)

    async def _score(self, work: Work) -> list[ScoreRecord] | None:
        """None if the budget is spent."""
        if not self._budget:
            return await self._scorer.score(work.run, only=work.due)
        if self.out_of_money:
            return None
        if not (hold := await self._budget.hold(await self._scorer.estimate(work.run, only=work.due))):
            self.out_of_money = True
            return None
        cost = None
        try:
            made = await self._scorer.score(work.run, only=work.due)
            cost = summed_usage(usages(made)).cost_usd
        finally:
            self._budget.settle(hold, cost)
        return made

    def _write(self, works: list[Work]) -> None:
        if changed := [work for work in works if work.to_store]:
            records = [record for work in changed for record in work.to_store]
            self._retried(partial(self._project.add_scores, records, [work.build for work in changed]))
        with self._counting:
            for work in works:
                self._tally.count(work.before, work.made, work.to_store)

    def _retried(self, use_store: Callable[[], Value]) -> Value:
        """Repeats a call while the store is down, so that hours of work outlast a node's restart."""
        retrying = Retrying(
            retry=retry_if_exception_type(Unreachable),
            wait=wait_exponential(max=30),
            stop=stop_after_attempt(_ATTEMPTS_ON_STORE) | stop_when_event_set(self._ending),
            sleep=self._pause,
            reraise=True,
        )
        return retrying(use_store)

    def _pause(self, seconds: float) -> None:
        """In short stretches, so that an interrupted job ends soon."""
        for _ in range(int(seconds / _STRETCH_SECONDS)):
            if not self._ending.is_set():
                self._project.clock.sleep(_STRETCH_SECONDS)
