"""Runs in, score records out."""

import asyncio
import inspect
import os
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ..evaluators import Context, Evaluator
from ..evaluators.base import verdict_basis
from ..model.errors import BadInput
from ..model.run import Run, score_record
from ..model.score import ScoreRecord
from ..model.staleness import Stamps
from ..model.usage import Tokens, Usage, summed_usage
from ..project.conversations import SharedTurns
from ..project.deletion import REPLY
from ..project.project import Project
from .pricing import model_cost
from .reply_cache import ReplyCache

_OUTPUT_KEPT = 4_000


class Scorer:
    """Runs evaluators on runs. It stores no score: callers batch them into `project.add_scores`."""

    def __init__(self, project: Project, evaluators: Sequence[Evaluator], *, gather: float = 0) -> None:
        """`gather`: the seconds for which the cache of replies collects requests to the store."""
        self.project, self.evaluators = project, list(evaluators)
        self._replies, self._turns = ReplyCache(project.store, gather), SharedTurns(project.store)

    async def score(
        self, run: Run, *, workspace: Path | None = None, only: Sequence[Evaluator] | None = None
    ) -> list[ScoreRecord]:
        """An evaluator's fault is an `error` score. One that does not apply to this turn gives none."""
        context, stamps = (
            _StoredContext(self.project, self._replies, self._turns, run, workspace),
            Stamps(run),
        )
        records = []
        for evaluator in self.evaluators if only is None else only:
            if score := await evaluator.score(run, context):
                stamp = {
                    "evaluator": evaluator.type,
                    "fingerprint": evaluator.fingerprint,
                    "judged": stamps.of(verdict_basis(evaluator)),
                    "scored_at": datetime.now(UTC),
                    "stale": False,
                }
                records.append(score_record(run, evaluator.name, score.model_copy(update=stamp)))
        return records

    async def estimate(self, run: Run, *, only: Sequence[Evaluator] | None = None) -> Usage:
        """The model calls that `score` would make. The cost is None if any of them is unpriced."""
        context = _StoredContext(self.project, self._replies, self._turns, run, None)
        parts = [
            usage
            for evaluator in (self.evaluators if only is None else only)
            if run.status == "ok" and evaluator.applies_to(run)
            if (usage := await evaluator.estimate(run, context))
        ]
        return summed_usage(parts)

    def reply_store(self, quoted: Sequence[Run]) -> Context:
        """For a question to a model that quotes these runs. Its cached reply goes when any of them does."""
        context = _StoredContext(self.project, self._replies, self._turns, quoted[0], None)
        context._examples.update(run.id for run in quoted)
        return context

    async def aclose(self) -> None:
        for evaluator in self.evaluators:
            await evaluator.aclose()


class _StoredContext(Context):
    def __init__(
        self, project: Project, replies: ReplyCache, turns: SharedTurns, run: Run, workspace: Path | None
    ) -> None:
        self._project, self._run, self.workspace = project, run, workspace
        self._replies, self._turns = replies, turns
        self._examples: set[str] = set()
        self._earlier: list[Run] | None = None

    async def earlier_turns(self) -> list[Run]:
        if self._earlier is None:
            self._earlier = await self._turns.before(self._run)
        return self._earlier

    async def _example_runs(self, ids: Sequence[str]) -> list[Run]:
        runs = await asyncio.to_thread(self._project.store.read_runs, ids) if ids else []
        self._examples.update(run.id for run in runs)
        return runs

    async def call(self, function: Callable[[], Any]) -> Any:
        from ..connectors.transport.threads import in_thread, on_agents_loop

        result = await in_thread(function)
        return await on_agents_loop(result) if inspect.iscoroutine(result) else result

    async def run_in_workspace(self, command: Sequence[str]) -> tuple[int, str]:
        from ..connectors.result import AgentFailed
        from ..connectors.transport.process import find_program, run_program

        if not self.workspace:
            return await super().run_in_workspace(command)
        stdout = bytearray()

        def keep_end(chunk: bytes) -> None:
            stdout[:] = (stdout + chunk)[-_OUTPUT_KEPT:]

        try:
            arguments = [find_program(command[0], self.workspace, os.environ), *command[1:]]
            ended = await run_program(
                arguments, cwd=self.workspace, environment=os.environ, on_stdout=keep_end
            )
        except AgentFailed as error:
            raise BadInput(str(error)) from None
        return ended.code, f"{stdout.decode(errors='replace').rstrip()}\n{ended.stderr}".strip()

    async def cached_reply(self, key: str) -> dict[str, Any] | None:
        return await self._replies.get(key)

    async def cache_reply(self, key: str, reply: dict[str, Any]) -> None:
        from ..store.records import Document

        # It quotes these runs, so it goes when any of them does.
        tags = sorted({run.id for run in (*(self._earlier or ()), self._run)} | self._examples)
        document = Document(REPLY, key, reply, tags, time.time_ns())
        await self._replies.put(document)

    def price(self, provider: str, model: str, tokens: Tokens) -> float | None:
        return model_cost(self._project, provider, model, tokens)
