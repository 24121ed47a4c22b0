"""One rule at work, a round at a time."""

import asyncio
import logging
from contextlib import aclosing
from datetime import UTC, date, datetime, timedelta
from typing import Any

from ...evaluators.judge.asking import model_clients
from ...model.errors import SpanjudgeError
from ...model.values import digest, to_nanos
from ...project.jobs import read_jobs
from ...project.project import Project
from ..reevaluation.budget import Budget
from ..reevaluation.job import ScoringJob
from ..reevaluation.rescoring import Rescoring, runs_at_once
from ..reevaluation.tally import Tally
from ..scorer import Scorer
from .backlog import Backlog
from .rules import LiveRule

KIND = "live-rule"
_LEAST_REST = 1.0
_REST_PER_SECOND_SEARCHED = 20
_REST_AFTER_FAULT = 10.0

_log = logging.getLogger("spanjudge.live")


class Worker:
    """`busy` is shared by all rules: each run that is being scored, with the score's name."""

    def __init__(self, project: Project, rule: LiveRule, started_ns: int, busy: set[tuple[str, str]]) -> None:
        self._project, self._rule, self._started_ns, self._busy = project, rule, started_ns, busy
        self._clock = project.clock
        self._day: date | None = None
        self._last_warning: str | None = None

    async def run(self) -> None:
        """Until it is cancelled."""
        async with aclosing(Scorer(self._project, self._rule.evaluators)):
            while True:
                try:
                    # Before Python 3.13, a failed TaskGroup may leave its task marked as being cancelled.
                    rest = await asyncio.create_task(self._round())
                except Exception as error:
                    if (task := asyncio.current_task()) and task.cancelling():
                        return  # The last save failed.
                    self._warn(f"waits: {error}", unexpected=not isinstance(error, SpanjudgeError))
                    rest = _REST_AFTER_FAULT
                await self._clock.asleep(rest)

    async def _round(self) -> float:
        """Gives the seconds to rest."""
        if self._day != (today := self._clock.now().date()):
            await asyncio.to_thread(self._begin, today)
        if self._job.state == "stopped":
            return _LEAST_REST
        rule, began = self._rule, self._clock.monotonic()
        most = 2 * runs_at_once(rule.evaluators, rule.concurrency) if self._is_judged else 200
        if not (offers := await asyncio.to_thread(self._backlog.take, self._since_ns, most)):
            return max(_LEAST_REST, min(30, _REST_PER_SECOND_SEARCHED * (self._clock.monotonic() - began)))
        names = [evaluator.name for evaluator in rule.evaluators]
        if not (offers := [o for o in offers if not any((o.run_id, name) in self._busy for name in names)]):
            return _LEAST_REST
        self._busy |= (taken := {(offer.run_id, name) for offer in offers for name in names})
        try:
            await self._score([offer.run_id for offer in offers])
        finally:
            self._busy -= taken
        self._backlog.note_done(offers)
        return 0

    @property
    def _is_judged(self) -> bool:
        return bool(model_clients(self._rule.evaluators))

    async def _score(self, ids: list[str]) -> None:
        rule, job, tally = self._rule, self._job, Tally()
        scoring = Rescoring(
            self._project, rule.evaluators, tally, concurrency=rule.concurrency, budget=self._budget
        )
        try:
            await scoring.over(ids)
        finally:  # Also when `serve` stops, or the next collector would take over lower counts.
            job.add(tally)
            job.matched = job.done
            job.state = "stopped" if scoring.out_of_money else job.state
            job.note_progress()
            await asyncio.to_thread(job.save, self._project)
        if tally.last_error:
            self._warn(f"got an error, and will try again: {self._project.redactor.value(tally.last_error)}")
        if scoring.out_of_money:
            self._warn(f"has spent its budget for {self._day}, and rests until midnight UTC")

    def _begin(self, day: date) -> None:
        project, rule, store = self._project, self._rule, self._project.store
        job_id = f"live-{rule.name}-{day}"
        earlier = read_jobs(project, [job_id]).get(job_id)
        tally = Tally.model_validate(earlier.model_dump()) if earlier else Tally()
        self._job = ScoringJob(
            **dict(tally),
            id=job_id,
            kind="live",
            rule=rule.name,
            started_at=earlier.started_at if earlier else self._clock.now(),
            evaluators={evaluator.name: evaluator.fingerprint for evaluator in rule.evaluators},
            where=rule.where and project.redactor.value(rule.where),
            sample=rule.sample,
            max_cost_usd=rule.daily_budget_usd,
            matched=tally.done,
        )
        self._since_ns = self._since(day)
        self._budget = None if rule.daily_budget_usd is None else Budget(store, job_id, rule.daily_budget_usd)
        self._backlog = Backlog(store, rule, project.settings.collector.settle, self._clock)
        self._job.note_progress()
        self._job.save(project)
        self._day = day

    def _since(self, day: date) -> int:
        """A new or changed rule leaves the past alone. So does the day after one whose money ran out."""
        rule, store = self._rule, self._project.store
        selection = digest([rule.where, rule.sample, sorted(e.name for e in rule.evaluators)])

        def change(state: dict[str, Any]) -> dict[str, Any]:
            since = state["since_ns"] if state.get("selection") == selection else self._started_ns
            if state.get("day", str(day)) < str(day):
                last = read_jobs(self._project, [f"live-{rule.name}-{state['day']}"])
                if any(job.state == "stopped" for job in last.values()):
                    midnight = datetime.fromisoformat(state["day"]).replace(tzinfo=UTC) + timedelta(days=1)
                    since = max(since, to_nanos(midnight))
            return {"selection": selection, "since_ns": since, "day": str(day)}

        return int(store.change_document(KIND, rule.name, change)["since_ns"])

    def _warn(self, message: str, *, unexpected: bool = False) -> None:
        if message != self._last_warning:
            _log.warning("the live rule %r %s", self._rule.name, message, exc_info=unexpected)
        self._last_warning = message
