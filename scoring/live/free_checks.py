"""The checks of live rules that cost nothing are made while a run is built, so that it is written once."""

import asyncio
from collections.abc import Sequence

from ...evaluators.base import Evaluator, is_free
from ...evaluators.context import Context
from ...model.run import Run, score_record, show_scores, stored_scores
from ...model.score import ScoreRecord
from ...model.staleness import Stamps, newest_scores
from ...project.project import Project
from ...store.conditions import AllOf, AnyOf, Condition, Equals, Not
from ...store.fields import KEYWORD_LENGTH, RUN_FIELDS
from ...store.queues import READERS, Reader, is_scored_live
from ...store.records import Build
from ..due import due_scores
from ..reevaluation.selection import is_sampled
from ..reevaluation.tally import Tally
from ..scorer import stamped
from .day_jobs import add_to_day
from .rules import LiveRule

# A query of only these fields is answered from the run itself.
_NAMES = ("agent", "service", "version", "model", "user_id", "status")


class _Later(BaseException):
    """The check needs the store, which may lack the earlier turns of this very batch."""


class _WhileBuilding(Context):
    def __init__(self, run: Run) -> None:
        self._run = run

    async def earlier_turns(self) -> list[Run]:
        if self._run.conversation_id:
            raise _Later
        return []


class FreeChecks:
    """A finisher of the pipeline. Whatever it leaves undone, the rule's queue gets."""

    def __init__(self, project: Project, rules: Sequence[LiveRule]) -> None:
        self._project, self._rules = project, rules

    def __call__(self, builds: Sequence[Build]) -> None:
        store = self._project.store
        readers = stored.body if builds and (stored := store.get_document(*READERS)) else {}
        for rule in (rule for rule in self._rules if rule.queue in readers):
            since_ns, where = Reader(*readers[rule.queue]).since_ns, store.parse(rule.where)
            if any(map(is_free, rule.evaluators)):
                asyncio.run(self._check(rule, where, [one for one in builds if one.received_ns >= since_ns]))

    async def _check(self, rule: LiveRule, where: Condition, builds: Sequence[Build]) -> None:
        project, tally, records = self._project, Tally(), list[ScoreRecord]()
        for build in builds:
            if not (run := build.run) or not is_scored_live(run) or (matches := _matches(run, where)) is None:
                continue
            is_taken = matches and is_sampled(run.id, rule.sample)
            due = [one for one, why in due_scores(run, rule.evaluators) if why != "changed"] * is_taken
            made = project.redacted([record for one in due if (record := await _score(one, run))])
            if len(made) == len(due) and all(record.score.status != "error" for record in made):
                build.done_for.add(rule.queue)
                if made:  # Otherwise the rule's worker counts the run.
                    tally.count({name: score.status for name, score in run.scores.items()}, made, made)
            known = [score_record(run, *item) for item in stored_scores(run).items()]
            show_scores(run, newest_scores([*known, *made]))
            records += made
        project.store.write_scores(records)
        if tally.scored:
            add_to_day(project, rule, project.clock.now().date(), tally)


async def _score(evaluator: Evaluator, run: Run) -> ScoreRecord | None:
    try:
        score = await evaluator.score(run, _WhileBuilding(run)) if is_free(evaluator) else None
    except _Later:
        return None
    return stamped(score, evaluator, run, Stamps(run)) if score else None


def _matches(run: Run, where: Condition) -> bool | None:
    """None if only the store can tell."""
    if isinstance(where, AllOf | AnyOf):
        parts = [_matches(run, part) for part in where.parts]
        return None if None in parts else (all if isinstance(where, AllOf) else any)(parts)
    if isinstance(where, Not):
        return None if (part := _matches(run, where.part)) is None else not part
    is_plain = isinstance(where, Equals) and where.field is RUN_FIELDS.get(where.field.name)
    if isinstance(where, Equals) and is_plain and where.field.name in _NAMES:
        return bool((getattr(run, where.field.name) or "")[:KEYWORD_LENGTH] == where.value)
    return None
