"""Tells when runs get no verdicts any more, so that a quiet alert is not taken for good news."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta

from ...formats.yaml_file import expanded
from ...model.diagnosis import DIAGNOSIS
from ...model.run import Run
from ...model.score import Score
from ...model.values import to_nanos
from ...model.wording import counted
from ...project.jobs import read_jobs
from ...project.project import Project
from ...scoring.live.day_jobs import day_job_id
from ...scoring.reevaluation.job import ScoringJob
from ...store.aggregates import Count
from ...store.conditions import AllOf, AnyOf, Condition, Equals, Range
from ...store.fields import RUN_FIELDS
from ...store.query import both, clause
from .new_findings import named
from .readings import Reading, outcomes, rule_query, status_field, window_query, window_start_ms
from .rules import AlertRule

VERDICT = "(verdict)"  # Stands for the score of a `pass_rate` rule that names none.

_TIME_TO_SCORE_MS, _USUAL_MS = 120_000, 7 * 86_400_000
_RECEIVED = RUN_FIELDS["received_at"]
# A run that crashed fails every check without the evaluator being asked.
_FINISHED = Equals(RUN_FIELDS["status"], "ok")
# By a score's `cause`, or its start. The explanation may quote the run, so no alert holds that.
_CAUSES = {
    ("http_401", "http_403"): "the model's service refuses the key",
    ("http_402", "http_429"): "the model's service is throttling, or its quota is spent",
    ("http_404",): "the model's service does not know the model",
    ("http_5",): "the model's service is failing",
    ("http_4",): "the model's service refuses the requests",
    ("unreachable",): "the model's service cannot be reached, or is too slow",
}


class ScoringWatch:
    """Watches the scores that live rules make, and those that `pass_rate` rules read, at one moment."""

    def __init__(self, project: Project, rule: AlertRule, rules: Sequence[AlertRule]) -> None:
        self._store, self._rule, self._now = project.store, rule, project.clock.now()
        self._live = _live_scores(project)
        self._readers = [other for other in rules if other.when == "pass_rate"]
        self._names = sorted({*self._live, *(other.score or VERDICT for other in self._readers)})

    def stopped(self) -> dict[str, Reading]:
        """By the score's name. The verdict is left out if a score explains it."""
        found = {name: reading for name in self._names if (reading := self._stop_of(name))}
        return {name: reading for name, reading in found.items() if name != VERDICT} or found

    def is_watched(self, name: str) -> bool:
        return name in self._names

    def has_resumed(self, name: str, since: datetime) -> bool:
        """Whether the latest attempts gave no error, and some verdict is from after that time."""
        watched = self._store.parse(rule_query(self._store, self._rule))
        latest = self._latest_attempts(name, watched)
        if _errors(latest, name):
            return False
        arrived = Range(_RECEIVED, (("gte", to_nanos(since) // 10**6),))
        return any(
            score.scored_at and score.scored_at >= since for run in latest for score in _scores(run, name)
        ) or bool(self._store.count_runs(AllOf((watched, arrived, _FINISHED, _with(name, "pass", "fail")))))

    def blinding(self, reader: AlertRule) -> Reading | None:
        """Why a `pass_rate` rule lacks verdicts although it has the runs, if it does."""
        store, name, query = (
            self._store,
            reader.score or VERDICT,
            window_query(self._store, reader, self._now),
        )
        finished = AllOf((store.parse(query), _FINISHED))
        if store.count_runs(finished) < reader.enough_runs:
            return None
        rate = outcomes(store, finished, reader.score)
        verdicts, during = rate.passed + rate.failed, f"in the last {reader.window}"
        if verdicts < reader.enough_runs <= verdicts + rate.error and rate.error > verdicts:
            failed = self._latest(AllOf((finished, _with(name, "error"))))
            text = f"{rate.error:,} of {counted(verdicts + rate.error, 'run')} {during} got an error"
            return _stop(name, f"{text}, as {_cause(_errors(failed, name))}", _with_errors(query, name))
        if verdicts:
            return None
        due_ms = to_nanos(self._now) // 10**6 - min(_TIME_TO_SCORE_MS, reader.window_ms // 2)
        due = store.count_runs(AllOf((finished, Range(_RECEIVED, (("lt", due_ms),)))))
        if due < reader.enough_runs or due * self._usual_share(reader) < reader.enough_runs:
            return None
        return _stop(name, f"none of {counted(due, 'run')} {during} got a verdict{self._excuse(name)}", query)

    def _stop_of(self, name: str) -> Reading | None:
        query = window_query(self._store, self._rule, self._now)
        if self._store.count_runs(AllOf((self._store.parse(query), _with(name, "error")))):
            latest = self._latest_attempts(name, self._store.parse(rule_query(self._store, self._rule)))
            if len(errors := _errors(latest, name)) == self._rule.enough_runs:
                text = f"the last {counted(len(errors), 'run')} got an error, as {_cause(errors)}"
                return _stop(name, text, _with_errors(query, name))
        readings = (self.blinding(one) for one in self._readers if (one.score or VERDICT) == name)
        return next(filter(None, readings), None)

    def _latest_attempts(self, name: str, among: Condition) -> list[Run]:
        return self._latest(AllOf((among, _FINISHED, _with(name, "pass", "fail", "error"))))

    def _latest(self, where: Condition) -> list[Run]:
        return list(self._store.find_runs(where, limit=self._rule.enough_runs))

    def _usual_share(self, reader: AlertRule) -> float:
        """Of the runs that get this verdict. It is small for a sampled judge, or for people's feedback."""
        name, end = reader.score or VERDICT, window_start_ms(reader, self._now)
        before = Range(_RECEIVED, (("gte", end - _USUAL_MS), ("lt", end)))
        ((_, runs, (judged,)),) = self._store.aggregate(
            AllOf((self._store.parse(rule_query(self._store, reader)), before, _FINISHED)),
            (),
            [Count(_with(name, "pass", "fail"))],
        )
        return float(judged / runs) if judged else max((job.sample for job in self._jobs(name)), default=1.0)

    def _excuse(self, name: str) -> str:
        if not (jobs := self._jobs(name)):
            return ", and no live rule makes one"
        return ", as its daily budget is spent" if any(job.state == "stopped" for job in jobs) else ""

    def _jobs(self, name: str) -> list[ScoringJob]:
        return [job for own, jobs in self._live.items() if name in (own, VERDICT) for job in jobs]


def _live_scores(project: Project) -> dict[str, list[ScoringJob]]:
    """Each score's live rules, as their latest jobs. The settings would have to load users' code."""
    today, found = project.clock.now().date(), dict[str, list[ScoringJob]]()
    for entry in project.settings.live:
        name = expanded(entry.get("name")) if isinstance(entry, dict) else None
        ids = [day_job_id(str(name), today - timedelta(days=ago)) for ago in (0, 1)]
        if jobs := read_jobs(project, ids):
            job = ScoringJob.model_validate(jobs[max(jobs)].model_dump())
            for score in job.evaluators.keys() - {DIAGNOSIS}:
                found.setdefault(score, []).append(job)
    return found


def _with(name: str, *statuses: str) -> Condition:
    field = status_field(None if name == VERDICT else name)
    return AnyOf(tuple(Equals(field, status) for status in statuses))


def _with_errors(query: str, name: str) -> str:
    return both(query, clause("verdict" if name == VERDICT else f"scores.{name}.status", "error"))


def _scores(run: Run, name: str) -> list[Score]:
    return [score for own, score in run.scores.items() if name in (own, VERDICT)]


def _errors(runs: Sequence[Run], name: str) -> list[Score]:
    """One for each run that has any."""
    each = ([score for score in _scores(run, name) if score.status == "error"] for run in runs)
    return [errors[0] for errors in each if errors]


def _cause(errors: Sequence[Score]) -> str:
    causes = Counter(
        next((words for codes, words in _CAUSES.items() if (error.cause or "").startswith(codes)), "")
        for error in errors
    )
    return max(causes, key=causes.__getitem__, default="") or "the evaluator breaks"


def _stop(name: str, text: str, where: str) -> Reading:
    return Reading("bad", f"{scoring_of(name)} has stopped: {text}", where)


def scoring_of(name: str) -> str:
    return "scoring" if name == VERDICT else f"scoring by {named(name)}"
