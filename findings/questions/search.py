"""One question, put to the matching runs as a job."""

import asyncio
import heapq
import math
from collections.abc import Callable, Iterator
from contextlib import aclosing, suppress
from functools import partial
from itertools import takewhile

from pydantic import BaseModel, Field

from ...model.batches import batches
from ...model.errors import BadInput, SpanjudgeError, Unreachable
from ...model.run import Run
from ...model.usage import Usage, summed_usage
from ...model.wording import brief, counted
from ...project.jobs import Job, run_as_job
from ...project.project import Project
from ...scoring.reevaluation.budget import Budget, known_cost
from ...store.conditions import OPEN, AllOf, Not, production_unless_asked
from ..topics.requests import masked
from ..topics.updating import TopicUpdater
from .kept import keep_question, note_hits
from .order import Order, shuffled
from .reader import UNPRICED_RUNS, USUAL_BUDGET_USD, Hit, Reader, Reading

_RANKED, _EMBEDDED, _MOST_RUNS, _AT_ONCE = 3000, 300, 100_000, 100
_FAILURES_IN_A_ROW, _LEAST_SAMPLE, _Z = 10, 10, 1.96


class Frequency(BaseModel):
    """The share of the matching runs that the model would find, with a 95% interval."""

    share: float
    interval: tuple[float, float]
    sample: int  # The runs behind it, drawn at random.


class Search(BaseModel):
    """In a dry run, `read` and `usage` are what the search would come to."""

    matched: int = 0
    read: int = 0
    errors: int = 0  # Of those read, the runs with no usable reply. They are neither hits nor misses.
    last_error: str | None = None
    hits: list[Hit] = Field(default_factory=list)
    frequency: Frequency | None = None
    usage: Usage = Field(default_factory=lambda: Usage(llm_calls=0, cost_usd=0))
    is_out_of_money: bool = False
    is_dry_run: bool = False
    kept_as: str | None = None

    @property
    def summary(self) -> str:
        cost = "an unknown cost" if self.usage.cost_usd is None else f"${self.usage.cost_usd:.4f}"
        runs = f"{self.read:,} of {counted(self.matched, 'matching run')}"
        calls = f"{counted(self.usage.llm_calls or 0, 'call')} of the model, at {cost}"
        parts = [f"Would read {runs}: {calls}."]
        if not self.is_dry_run:
            parts = [f"Read {runs}, and found {len(self.hits):,}: {calls}."]
        if self.is_out_of_money:
            parts.append("The budget allows no more.")
        if self.errors:
            parts.append(f"{counted(self.errors, 'run')} got no usable reply: {self.last_error}.")
        if (found := self.frequency) and found.sample == self.matched:
            parts.append(f"That is {found.share:.1%} of them.")
        elif found:
            low, high = found.interval
            sample = f"By a random sample of {found.sample:,}"
            parts.append(f"{sample}, about {found.share:.1%} have it (95%: {low:.1%} to {high:.1%}).")
        elif self.read and not self.is_dry_run:
            parts.append("Too few were read at random to tell how common it is.")
        return " ".join(parts)


class Searcher:
    """Making one checks what it is given. `search` holds what is known so far."""

    def __init__(
        self,
        project: Project,
        question: str,
        where: str | None = None,
        *,
        limit: int | None = None,
        max_cost_usd: float | None = None,
        dry_run: bool = False,
        keep: bool = False,
    ) -> None:
        if (limit is not None and limit < 1) or not 0 <= (max_cost_usd or 0) < math.inf:
            raise BadInput("the limit must be at least 1, and the budget a number from 0 up")
        self._project, self._reader, self._query = project, Reader(project, question), where
        self._where = AllOf((production_unless_asked(project.store.parse(where)), Not(OPEN)))
        self._limit, self._money, self._keeps = limit or _MOST_RUNS, max_cost_usd, keep and not dry_run
        if self._reader.is_priced:
            self._money = USUAL_BUDGET_USD if max_cost_usd is None else max_cost_usd
        elif max_cost_usd is None:
            self._limit = limit or UNPRICED_RUNS
        else:
            known_cost(Usage())
        self.search = Search(is_dry_run=dry_run)
        said = {"name": brief(self._reader.question, 200), "where": where}
        self._job = Job(kind="question", **project.redactor.value(said))
        self._random: list[str] = []
        self._outcomes: dict[str, bool | None] = {}
        self._failures = 0

    async def run(self, on_hit: Callable[[Hit], None] = lambda hit: None) -> Search:
        async with aclosing(self._reader.client):
            work = self._work(on_hit)
            return await run_as_job(self._project, self._job, work, is_stored=not self.search.is_dry_run)

    async def _work(self, on_hit: Callable[[Hit], None]) -> Search:
        project, search = self._project, self.search
        order = await asyncio.to_thread(self._order)
        self._job.progress.total = min(self._limit, search.matched)
        budget = None if self._money is None else Budget(project.store, self._job.id, self._money)
        if self._keeps:
            kept = await asyncio.to_thread(
                keep_question, project, self._reader.question, self._query, self._money
            )
            search.kept_as = kept.id
        turns = iter(range(self._limit))

        async def read_on() -> None:
            for _ in turns:
                if self._must_stop or not (run_id := order.next()):
                    return
                for run in await asyncio.to_thread(project.store.read_runs, [run_id]):
                    if (reading := await self._read(run, budget)) is None:
                        search.is_out_of_money = True
                    else:
                        await self._note(run, reading, order, on_hit)

        count = 1 if search.is_dry_run else self._reader.client.settings.concurrency
        readers = [asyncio.create_task(read_on()) for _ in range(count)]
        try:
            await asyncio.gather(*readers)
        finally:
            for reader in readers:
                reader.cancel()
            await asyncio.wait(readers)
            if budget:
                await asyncio.to_thread(budget.give_back)
        if search.errors and (search.errors == search.read or self._failures >= _FAILURES_IN_A_ROW):
            raise Unreachable(f"the question was not answered. {search.summary}")
        self._job.state = "stopped" if search.is_out_of_money else self._job.state
        search.frequency = None if search.is_dry_run else self._frequency()
        return search

    @property
    def _must_stop(self) -> bool:
        return self.search.is_out_of_money or self._failures >= _FAILURES_IN_A_ROW

    async def _read(self, run: Run, budget: Budget | None) -> Reading | None:
        try:
            if not self.search.is_dry_run:
                return await self._reader.read(run, budget)
            usage = await self._reader.estimate(run)
        except SpanjudgeError as error:
            return Reading(None, Usage(llm_calls=0, cost_usd=0), [], self._project.redactor.value(str(error)))
        cost = (self.search.usage.cost_usd or 0) + (usage.cost_usd or 0)
        return None if self._money is not None and cost > self._money else Reading(None, usage, [])

    async def _note(self, run: Run, reading: Reading, order: Order, on_hit: Callable[[Hit], None]) -> None:
        search = self.search
        search.read = self._job.progress.done = search.read + 1
        search.usage = summed_usage([search.usage, reading.usage])
        self._outcomes[run.id] = None if reading.problem else bool(reading.hit)
        self._failures = self._failures + 1 if reading.problem else 0
        if reading.problem:
            search.errors, search.last_error = search.errors + 1, reading.problem
        elif not search.is_dry_run:
            order.learn(run, is_hit=bool(reading.hit))
        if reading.hit:
            search.hits.append(reading.hit)
            on_hit(reading.hit)
            if search.kept_as:
                await asyncio.to_thread(note_hits, self._project.store, search.kept_as, [reading])

    def _order(self) -> Order:
        """The newest runs are ranked. The sample is drawn from all."""
        store, question = self._project.store, self._reader.question
        store.refresh_runs()
        self.search.matched = store.count_runs(self._where)
        self._random = heapq.nsmallest(
            self._limit, store.run_ids(self._where), key=partial(shuffled, question)
        )
        by_meaning: dict[str, float] = {}
        with suppress(BadInput, Unreachable):  # Words alone will do.
            by_meaning = dict(self._by_meaning())
        return Order(question, self._random, store.find_runs(self._where, limit=_RANKED), by_meaning)

    def _by_meaning(self) -> Iterator[tuple[str, float]]:
        """How like the question each run's answer is, where topics have already brought a model."""
        if (topics := TopicUpdater(self._project)).is_wanted:
            space, seen = topics.space, set[str]()
            (asked,) = space.unstored([self._reader.question]).values()
            newest = self._project.store.find_runs(self._where, limit=_RANKED)
            for runs in batches(newest, _AT_ONCE):
                if len(seen) >= _EMBEDDED:
                    return
                said = {run.id: masked(run.output) for run in runs}
                vectors = space.vectors({text: run_id for run_id, text in said.items()})
                seen |= vectors.keys()
                yield from ((run_id, float(asked @ vectors[text])) for run_id, text in said.items())

    def _frequency(self) -> Frequency | None:
        """Only the start of the random order that was read whole is a fair sample."""
        drawn = [self._outcomes[one] for one in takewhile(self._outcomes.__contains__, self._random)]
        size, matched, hits = len(drawn), self.search.matched, drawn.count(True)
        if not (answered := size - drawn.count(None)) or size < min(_LEAST_SAMPLE, matched):
            return None
        # A run with no usable reply may be either.
        low, high = _wilson(hits, size, matched)[0], _wilson(hits + size - answered, size, matched)[1]
        least = len(self.search.hits) / matched
        most = 1 - sum(outcome is False for outcome in self._outcomes.values()) / matched
        low, share, high = (min(max(one, least), most) for one in (low, hits / answered, high))
        return Frequency(share=share, interval=(low, high), sample=size)


def _wilson(hits: int, size: int, of: int) -> tuple[float, float]:
    """Narrower as the sample takes in more of the whole."""
    square, share = _Z**2 * max(0, of - size) / max(1, of - 1), hits / size
    middle = (hits + square / 2) / (size + square)
    half = math.sqrt(square * (size * share * (1 - share) + square / 4)) / (size + square)
    return middle - half, middle + half
