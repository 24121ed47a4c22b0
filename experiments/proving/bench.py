"""Plays a sample on agents, and judges each trial."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from ...findings.updating import Updater
from ...findings.views import title_of
from ...model.conversation import as_one_run
from ...model.divergence import proxied
from ...model.run import Run
from ...model.score import Score, verdict_rank
from ...project.agents import AgentEntries, configured_agents
from ...project.findings import find_record, read_wordings
from ...project.project import Project
from ...project.suite import load_suite
from ...scoring.reevaluation.tally import usages
from ...scoring.scorer import Scorer
from ..budget import Budget
from ..replaying import replay_cases
from .checks import SAME_WORK, Checks, checks_of
from .proof import Proof
from .sample import HEALTHY, Sample, sample_of
from .verdict import Played, Trial, Weighing

OnProgress = Callable[[int, int], None]


class Order(BaseModel):
    """What `prove` and `fix` are asked for."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    finding: str
    agent: str
    baseline: str | None = None
    where: str | None = None
    suite: Path | None = None  # Its agents, stubs and evaluators are used.
    cases: Annotated[int, Field(ge=1, le=50)] = 5  # Of the finding, and as many healthy ones.
    trials: Annotated[int, Field(ge=1, le=100)] = 3
    attempts: Annotated[int, Field(ge=1, le=20)] = 3
    max_cost_usd: Annotated[float, Field(gt=0)] = 5
    max_model_calls: Annotated[int, Field(ge=1)] = 1000
    save: Path | None = None


@dataclass
class Round:
    sides: list[Played]
    launch_id: str
    failure: str | None


class Bench:
    sample: Sample
    checks: Checks

    def __init__(
        self, project: Project, order: Order, on_progress: OnProgress | None, *, owns_process: bool
    ) -> None:
        """Raises BadInput for an unknown finding, agent or suite."""
        self.project, self.order = project, order
        self._on_progress, self._owns_process = on_progress, owns_process
        self.suite = load_suite(order.suite, project.settings) if order.suite else None
        self.agents = self.suite.agents if self.suite else configured_agents(project.settings)
        for name in filter(None, (order.agent, order.baseline)):
            if name not in self.agents.entries:
                self.agents.connector(name)  # It says which there are.
        self.budget = Budget(order.max_cost_usd, order.max_model_calls)
        project.store.parse(order.where)
        Updater(project).catch_up()
        self.record = record = find_record(project.store, order.finding)
        self.title = title_of(record, read_wordings(project.store, [record.id]).get(record.id))
        self.played: list[Run] = []

    def prepare(self, cases: int) -> None:
        """Raises CannotTell."""
        self.sample = sample_of(self.project, self.record, self.order.agent, self.order.where, cases)
        runs = [self.sample.sources[case.id] for case in self.sample.faulty]
        self.checks = checks_of(self.project, self.record, runs, self.suite, self.budget)

    async def play(self, entries: Mapping[str, Any], kind: str) -> Round:
        launched = await replay_cases(
            self.project,
            self.sample.cases,
            AgentEntries(dict(entries), self.agents.file),
            name=f"{kind}-{self.record.id}",
            trials=self.order.trials,
            budget=self.budget,
            stubs=self.suite.stubs if self.suite else (),
            borrow=self.suite.borrow if self.suite else True,
            concurrency=self.suite.concurrency if self.suite else 4,
            owns_process=self._owns_process,
            on_progress=self._on_progress,
        )
        self.played += launched.runs
        turns: defaultdict[tuple[str, str, int | None], list[Run]] = defaultdict(list)
        for run in launched.runs:
            turns[run.agent or "", run.case_id or "", run.trial].append(run)
        sides = {name: Played(name, self.order.trials, defaultdict(list)) for name in entries}
        scorer, slots = (
            Scorer(self.project, [*self.checks.evaluators, *self.checks.guards]),
            asyncio.Semaphore(4),
        )

        async def judge(agent: str, case: str, runs: Sequence[Run]) -> None:
            async with slots:
                sides[agent].by_case[case].append(await self._judged(runs, scorer, entries[agent]))

        try:
            await asyncio.gather(*(judge(agent, case, runs) for (agent, case, _), runs in turns.items()))
        finally:
            await scorer.aclose()
            if self.checks.close:
                await self.checks.close()
        return Round(list(sides.values()), launched.launch.id, launched.failure)

    async def _judged(self, turns: Sequence[Run], scorer: Scorer, entry: Mapping[str, Any]) -> Trial:
        whole, scores, checks = as_one_run(turns), dict[str, Score](), self.checks
        if doubt := self._doubt(turns[-1], entry):
            return Trial(whole, {}, doubt)
        for run in turns:
            # Every evaluator fails a crash, which is not the finding's fault.
            records = await scorer.score(run, only=None if run.status == "ok" else checks.guards[:1])
            for usage in usages(records):
                self.budget.charge(usage)
            kept = [r for r in records if r.name in (*checks.names, SAME_WORK) or r.score.status == "fail"]
            await asyncio.to_thread(self.project.add_scores, kept)
            found = {record.name: self.project.redactor.record(record.score) for record in records}
            if run.case and HEALTHY not in run.case.labels:
                found |= {name: await look(run) for name, look in checks.looks.items()}
            for name, score in found.items():
                scores[name] = min(scores.get(name, score), score, key=_worst_first)
        return Trial(whole, scores)

    def _doubt(self, run: Run, entry: Mapping[str, Any]) -> str | None:
        if run.status != "ok" and (error := run.model_calls and run.model_calls[-1].error):
            return None if self.record.kind == "crash" else f"the model failed: {error}"
        unapplied = seen.unapplied if (seen := proxied(run)) else []
        if (entry.get("proxy") or {}).get("as_recorded"):  # A tool may have been renamed since.
            unapplied = [change for change in unapplied if change == "system"]
        return f"the change fitted no request ({unapplied[0]})" if unapplied else None

    def proof(self, baseline: Played, candidate: Played, last: Round) -> Proof:
        weighing = Weighing(self.sample, self.checks.names, baseline, candidate)
        verdict, reason, examples = weighing.decision()
        if last.failure and verdict in ("fixed", "cannot tell"):
            verdict, reason, examples = "cannot tell", last.failure, []
        return Proof(
            verdict=verdict,
            reason=reason,
            finding=self.record.id,
            title=self.title,
            judged_by=self.checks.names,
            cases=len(self.sample.faulty),
            healthy_cases=len(self.sample.healthy),
            trials=self.order.trials,
            baseline=weighing.side(baseline),
            candidate=weighing.side(candidate),
            examples=list(examples),
            experiment_id=last.launch_id,
            spent_usd=self.budget.spent_usd,
        )


def _worst_first(score: Score) -> tuple[bool, int]:
    """A turn that could not be judged is worse than one that passed."""
    return score.status == "pass", verdict_rank(score.status)
