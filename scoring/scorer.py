"""Runs in, score records out."""

import asyncio
import inspect
import os
import time
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ..evaluators import Context, Evaluator, MissingEvidence
from ..evaluators.base import verdict_basis
from ..evaluators.judge.asking import is_unanswered
from ..model.diagnosis import DIAGNOSIS
from ..model.errors import BadInput, Unreachable
from ..model.redaction.known_secrets import without_credentials
from ..model.run import Run, failed_scores, score_record
from ..model.score import Score, ScoreRecord
from ..model.staleness import Stamps
from ..model.usage import Tokens, Usage, summed_usage
from ..project.deletion import REPLY
from ..project.project import Project
from ..project.quotes import note_examples
from ..store.conversations import MAX_TURNS, RECENT_TURNS, SharedTurns
from .pricing import model_cost
from .reply_cache import ReplyCache

_OUTPUT_KEPT = 4_000
MOST_UNANSWERED = 20
_MOST_QUOTED = 2 * RECENT_TURNS  # More are not listed, or a conversation's scores would grow with its square.


class Scorer:
    """Runs evaluators on runs. It stores no score: callers batch them into `project.add_scores`."""

    def __init__(self, project: Project, evaluators: Sequence[Evaluator], *, gather: float = 0) -> None:
        """`gather`: the seconds for which the cache of replies collects requests to the store."""
        self.project, self.evaluators = project, list(evaluators)
        self._replies, self._turns = ReplyCache(project.store, gather), SharedTurns(project.store)
        self._unanswered = 0.0  # In a row.
        self._has_answered = False
        self._cause: str | None = None

    @property
    def unanswered_cause(self) -> str | None:
        """Why the judge gave no answer, if it was asked and never gave one."""
        return None if self._has_answered else self._cause

    async def score(
        self, run: Run, *, workspace: Path | None = None, only: Sequence[Evaluator] | None = None
    ) -> list[ScoreRecord]:
        """An evaluator's fault is an `error` score. One that does not apply to this turn gives none.

        Raises Unreachable once the judge has left MOST_UNANSWERED runs in a row without an answer.
        """
        if self._unanswered >= MOST_UNANSWERED:
            raise Unreachable(f"stopped, because the judge does not answer: {self._cause}")
        context, stamps = (
            _StoredContext(self.project, self._replies, self._turns, run, workspace),
            Stamps(run),
        )
        records = []
        for evaluator in self.evaluators if only is None else only:
            context._quoted = {run.id}
            if score := await evaluator.score(run, context):
                records.append(stamped(score, evaluator, run, stamps, context._quoted))
        self._note_answers(run, records)
        return records

    def _note_answers(self, run: Run, records: Sequence[ScoreRecord]) -> None:
        if any(record.score.details.get("replies") for record in records):
            self._unanswered, self._has_answered = 0, True
        elif silent := next((record for record in records if is_unanswered(record.score)), None):
            # Runs that the judge refused before come first in a job that resumes, and must not block it.
            before = run.scores.get(silent.name)
            self._unanswered += 0.1 if before and before.status == "error" else 1
            self._cause = silent.score.explanation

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
        context._quoted.update(run.id for run in quoted)
        return context

    async def aclose(self) -> None:
        for evaluator in self.evaluators:
            await evaluator.aclose()


def stamped(
    score: Score, evaluator: Evaluator, run: Run, stamps: Stamps, read: Iterable[str] = ()
) -> ScoreRecord:
    """The record of a score that this evaluator has just given this run, having `read` those runs."""
    is_diagnosis = evaluator.type == DIAGNOSIS
    # A diagnosis retells the failed scores.
    retold = [failed.quoted_runs for failed in failed_scores(run).values()] * is_diagnosis
    quoted = set(read if evaluator._quotes_other_runs() else ()).union(*filter(None, retold)) - {run.id}
    stamp = {
        "kind": "diagnosis" if is_diagnosis else "check",
        "quoted_runs": None if None in retold or len(quoted) > _MOST_QUOTED else sorted(quoted),
        "evaluator": evaluator.type,
        "fingerprint": evaluator.fingerprint,
        "judged": stamps.of(verdict_basis(evaluator)),
        "scored_at": datetime.now(UTC),
        "stale": False,
    }
    return score_record(run, evaluator.name, score.model_copy(update=stamp))


class _StoredContext(Context):
    def __init__(
        self, project: Project, replies: ReplyCache, turns: SharedTurns, run: Run, workspace: Path | None
    ) -> None:
        self._project, self._run, self.workspace = project, run, workspace
        self._replies, self._turns = replies, turns
        self._quoted = {run.id}
        self._earlier: list[Run] | None = None

    async def earlier_turns(self) -> list[Run]:
        if self._earlier is None:
            self._earlier = await self._turns.before(self._run)
        if len(self._earlier) >= MAX_TURNS:
            raise MissingEvidence(f"the conversation has more than {MAX_TURNS:,} turns")
        self._quoted.update(run.id for run in self._earlier)
        return self._earlier

    async def _recent_turns(self) -> list[Run]:
        turns = await self._turns.before(self._run, RECENT_TURNS)
        self._quoted.update(run.id for run in turns)
        return turns

    async def _example_runs(self, ids: Sequence[str]) -> list[Run]:
        runs = await asyncio.to_thread(self._project.store.read_runs, ids) if ids else []
        if runs:
            await asyncio.to_thread(note_examples, self._project.store, [run.id for run in runs])
        self._quoted.update(run.id for run in runs)
        return runs

    async def call(self, function: Callable[[], Any]) -> Any:
        from ..connectors.transport.threads import in_thread, on_agents_loop

        result = await in_thread(function)
        return await on_agents_loop(result) if inspect.iscoroutine(result) else result

    async def run_in_workspace(self, command: Sequence[str], pass_env: Sequence[str] = ()) -> tuple[int, str]:
        from ..connectors.result import AgentFailed
        from ..connectors.transport.process import find_program, run_program

        if not self.workspace:
            return await super().run_in_workspace(command)
        stdout = bytearray()

        def keep_end(chunk: bytes) -> None:
            stdout[:] = (stdout + chunk)[-_OUTPUT_KEPT:]

        environment = without_credentials(os.environ, self._project.redactor.known, keep=pass_env)
        try:
            arguments = [find_program(command[0], self.workspace, environment), *command[1:]]
            ended = await run_program(
                arguments, cwd=self.workspace, environment=environment, on_stdout=keep_end
            )
        except AgentFailed as error:
            raise BadInput(str(error)) from None
        return ended.code, f"{stdout.decode(errors='replace').rstrip()}\n{ended.stderr}".strip()

    async def cached_reply(self, key: str) -> dict[str, Any] | None:
        return await self._replies.get(key)

    async def cache_reply(self, key: str, reply: dict[str, Any]) -> None:
        from ..store.records import StoredDocument

        # It quotes these runs, so it goes when any of them does.
        await self._replies.put(StoredDocument(REPLY, key, reply, sorted(self._quoted), time.time_ns()))

    def price(self, provider: str, model: str, tokens: Tokens) -> float | None:
        return model_cost(self._project, provider, model, tokens)
