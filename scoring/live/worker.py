"""One rule at work, a round at a time."""

import asyncio
import logging
from contextlib import aclosing
from datetime import UTC, date, datetime, timedelta
from typing import Any

from ...evaluators.judge.asking import model_clients
from ...model.errors import SpanjudgeError
from ...model.values import digest, to_nanos
from ...project.jobs import State, read_jobs
from ...project.project import Project
from ..reevaluation.budget import Budget
from ..reevaluation.rescoring import Rescoring, runs_at_once
from ..reevaluation.tally import Tally
from ..scorer import Scorer
from .backlog import Backlog
from .day_jobs import add_to_day, day_job_id
from .rules import LiveRule

KIND = "live-rule"
_REST = 1.0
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
        if self._is_stopped:
            return _REST
        rule = self._rule
        most = 2 * runs_at_once(rule.evaluators, rule.concurrency) if model_clients(rule.evaluators) else 200
        due, had_any = await asyncio.to_thread(self._backlog.take, most)
        names = [evaluator.name for evaluator in rule.evaluators]
        if not (
            free := [one for one in due if not any((one.trace_id, name) in self._busy for name in names)]
        ):
            return 0 if had_any and not due else _REST
        self._busy |= (taken := {(marker.trace_id, name) for marker in free for name in names})
        try:
            tally = await self._score([marker.trace_id for marker in free], today)
        finally:
            self._busy -= taken
        if not self._is_stopped:
            await asyncio.to_thread(self._backlog.note_done, free, had_errors=bool(tally.errors))
        return 0

    async def _score(self, ids: list[str], day: date) -> Tally:
        rule, tally = self._rule, Tally()
        scoring = Rescoring(
            self._project, rule.evaluators, tally, concurrency=rule.concurrency, budget=self._budget
        )
        try:
            await scoring.over(ids)
        finally:  # Also when `serve` stops, or the day's counts would lack these runs.
            self._is_stopped = scoring.out_of_money
            state: State = "stopped" if self._is_stopped else "running"
            await asyncio.to_thread(add_to_day, self._project, rule, day, tally, state)
        if tally.last_error:
            self._warn(f"got an error, and will try again: {self._project.redactor.value(tally.last_error)}")
        if scoring.out_of_money:
            self._warn(f"has spent its budget for {day}, and rests until midnight UTC")
        return tally

    def _begin(self, day: date) -> None:
        rule, store, money = self._rule, self._project.store, self._rule.daily_budget_usd
        self._budget = None if money is None else Budget(store, day_job_id(rule.name, day), money)
        self._backlog = Backlog(store, rule, self._since(day), self._clock)
        add_to_day(self._project, rule, day, Tally(), "running")
        self._day, self._is_stopped = day, False

    def _since(self, day: date) -> int:
        """A new or changed rule leaves the past alone. So does the day after one whose money ran out."""
        rule, store = self._rule, self._project.store
        selection = digest([rule.where, rule.sample, sorted(e.name for e in rule.evaluators)])

        def change(state: dict[str, Any]) -> dict[str, Any]:
            since = state["since_ns"] if state.get("selection") == selection else self._started_ns
            if state.get("day", str(day)) < str(day):
                last = read_jobs(self._project, [day_job_id(rule.name, state["day"])])
                if any(job.state == "stopped" for job in last.values()):
                    midnight = datetime.fromisoformat(state["day"]).replace(tzinfo=UTC) + timedelta(days=1)
                    since = max(since, to_nanos(midnight))
            return {"selection": selection, "since_ns": since, "day": str(day)}

        return int(store.change_document(KIND, rule.name, change)["since_ns"])

    def _warn(self, message: str, *, unexpected: bool = False) -> None:
        if message != self._last_warning:
            _log.warning("the live rule %r %s", self._rule.name, message, exc_info=unexpected)
        self._last_warning = message
