"""Findings as every front end shows them. Each figure is counted from the runs when it is asked for."""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from ..access import audit
from ..analysis.changes.samples import having
from ..analysis.changes.versions import VersionChanges, version_changes
from ..analysis.stats.groups import moment
from ..analysis.stats.overview import period_starts, time_range
from ..analysis.stats.versions import outdated_scores
from ..model.errors import BadInput
from ..model.run import Run
from ..model.wording import brief
from ..project.findings import (
    FINDING_FIELD,
    SILENT,
    FindingRecord,
    Kind,
    Reopening,
    State,
    Wording,
    change_record,
    find_record,
    has_finding,
    note_ignored,
    read_records,
    read_wordings,
)
from ..project.project import Project
from ..store import fields
from ..store.aggregates import Count, Group, Periods, Statistic
from ..store.base import Store
from ..store.conditions import PRODUCTION, AllOf, AnyOf, Condition, Equals, Exists, Not
from ..store.fields import RUN_FIELDS
from ..store.query import both, clause, of_production
from .catalog import leads_to
from .concentration import Concentration, Seen, Share, concentrations, evidence
from .lessons import Lessons, read_lessons
from .symptoms import Symptom

Direction = Literal["rising", "falling", "steady"]

_TIME, _COST, _AGENT = (RUN_FIELDS[name] for name in ("time", "usage.cost_usd", "agent"))
_MEASURES = (
    Statistic("min", _TIME),
    Statistic("max", _TIME),
    Statistic("sum", _COST),
    Count(Not(Exists(_COST))),
)
_STATE_ORDER = ("open", "resolved", "ignored")
_LATELY = (0.25, 0.5)
_EXAMPLES, _EXAMPLES_FROM = 3, 12


class Trend(BaseModel):
    """`direction` compares its share of the runs in the last quarter or half of the time with before."""

    direction: Direction
    start_ms: int
    period_ms: int
    runs: list[int]


class ShownStep(BaseModel):
    step: int
    what: str  # Who spoke, or which tool was called or answered.
    text: str


class Example(BaseModel):
    run_id: str
    step: int | None
    input: str | None
    said: str  # The error, the reason or the comment.
    steps: list[ShownStep] = Field(
        default_factory=list
    )  # Of a silent failure: what it did, and the evidence.
    version: str | None
    started_at: datetime | None


class Finding(BaseModel):
    id: str
    title: str
    kind: Kind
    state: State
    runs: int
    share: float  # Of all the runs that were asked about.
    first_seen: datetime
    last_seen: datetime
    cost_usd: float | None  # Of its runs whose cost is known.
    unknown_cost: int
    trend: Trend
    concentrated_in: list[Concentration] = Field(default_factory=list)
    resolved_at: datetime | None = None
    reopened: Reopening | None = None
    examples: list[Example] = Field(default_factory=list)
    changed: VersionChanges | None = None  # With the version that it is concentrated in.
    where: str  # The query for its runs.


def list_findings(
    store: Store, where: str | None = None, *, state: State | None = None, limit: int | None = None
) -> list[Finding]:
    """Of the matching runs, as far as they are grouped. Open ones first, and then by harm and reach.

    Launches and quick runs are left out, unless the query asks for them.
    """
    records = [record for record in read_records(store).values() if state in (None, record.state)]
    return _views(store, of_production(where, store.charted_attributes), records, limit)


def get_finding(store: Store, finding_id: str, where: str | None = None) -> Finding:
    """With examples, and with what changed in the version that it is concentrated in."""
    record = find_record(store, finding_id)
    if not (found := _views(store, runs_asked_about(store, record.id, where), [record], None)):
        raise BadInput(
            f"no run of finding {record.id} matches" if where else f"finding {record.id} has no runs left"
        )
    runs = store.find_runs(store.parse(found[0].where), limit=_EXAMPLES_FROM, steps=True)
    varied: dict[str, Example] = {}
    for one in examples(store, record, list(runs)):
        varied.setdefault(f"{one.said}\n{one.input}", one)
    found[0].examples = list(varied.values())[:_EXAMPLES]
    if version := next((one.value for one in found[0].concentrated_in if one.field == "version"), None):
        agents = store.aggregate(store.parse(found[0].where), [_AGENT], ())
        own = having(_AGENT, max(agents, key=lambda group: group.runs).key[0])
        found[0].changed = version_changes(store, AllOf((PRODUCTION, own)), version)
    return found[0]


def runs_asked_about(store: Store, finding_id: str, where: str | None) -> str:
    """The query for production's matching runs, or for all that match if only launches have the finding."""
    query = of_production(where, store.charted_attributes)
    is_found = store.count_runs(AllOf((store.parse(query), has_finding(finding_id))))
    return query if is_found else both(where, "production:*")


def set_state(project: Project, finding_id: str, state: State) -> FindingRecord:
    change: dict[str, Any] = {"state": state, "reopened": None}
    change["resolved_at"] = project.clock.now() if state == "resolved" else None
    record = change_record(project.store, find_record(project.store, finding_id).id, lambda _: change)
    note_ignored(project.store, record)
    audit.record(project.store, f"finding.{state}", record.id)
    return record


def title_of(record: FindingRecord, wording: Wording | None) -> str:
    return f"{record.title}: {wording.title}" if wording and wording.title else record.title


def examples(store: Store, record: FindingRecord, runs: Sequence[Run]) -> list[Example]:
    seen = (read_lessons(store) if record.kind in SILENT else Lessons([], [])).symptoms(store, runs)
    return [_example(record, run, seen[run.id]) for run in runs]


def _example(record: FindingRecord, run: Run, symptoms: Sequence[Symptom]) -> Example:
    own = [one for one in symptoms if one.kind == record.kind or leads_to(one, record)]
    shown = max(own, key=lambda one: (leads_to(one, record), one.scope == record.scope), default=None)
    places = (shown.step, shown.against) if shown and shown.against is not None else ()
    return Example(
        run_id=run.id,
        step=shown.step if shown else None,
        input=run.input and brief(run.input, 300),
        said=shown.said if shown else "",
        steps=[_shown_step(run, place) for place in sorted({at for at in places if at is not None})],
        version=run.version,
        started_at=run.started_at,
    )


def _shown_step(run: Run, place: int) -> ShownStep:
    if (step := run.steps[place]).type == "action":
        what, text = f"call of {step.tool_name}", step.arguments
    elif step.type == "tool_result":
        what, text = f"result of {step.tool_name or 'the call'}", step.error or step.result
    else:
        what, text = {"user": "user", "retrieval": "search"}.get(step.type, "agent"), step.content
    return ShownStep(step=place, what=what, text=brief("" if text is None else text, 400))


def _views(
    store: Store, where: str | None, records: Sequence[FindingRecord], limit: int | None
) -> list[Finding]:
    condition = store.parse(where)
    groups = _counted(store, condition)
    judged = _judged_by_newest(store, condition, records)
    for current in set(judged.values()):
        recounted = _counted(store, current)
        for finding_id in (one for one, among in judged.items() if among == current):
            groups.pop(finding_id, None)
            groups |= {finding_id: recounted[finding_id]} if finding_id in recounted else {}
    present = [record for record in records if record.id in groups]
    shown = sorted(
        present, key=lambda one: (_STATE_ORDER.index(one.state), -one.harm * math.cbrt(groups[one.id].runs))
    )[:limit]
    if not shown or not (times := time_range(store, condition)):
        return []
    # Every finding counts as tried, so that a list, a part of it and one finding's page agree.
    tried = max(1, sum(group.runs >= 3 for group in groups.values()))
    total = store.count_runs(condition)
    populations: defaultdict[Condition, dict[str, Seen]] = defaultdict(dict)
    scores: dict[str, Condition] = {}
    for record in shown:
        among = _exposed(store, record, judged.get(record.id, condition), scores)
        first, last = map(int, groups[record.id].values[:2])
        populations[among][record.id] = Seen(first, last, record.kind == "topic")
    concentrated: dict[str, list[Concentration]] = {}
    directions: dict[str, Trend] = {}
    for among, own in populations.items():
        directions |= trends(store, among, list(own), times, tried)
        concentrated |= concentrations(store, among, own, tried, where)
    wordings = read_wordings(store, [record.id for record in shown])
    return [
        Finding(
            **record.model_dump(include={"id", "kind", "state", "resolved_at", "reopened"}),
            title=title_of(record, wordings.get(record.id)),
            runs=(group := groups[record.id]).runs,
            share=group.runs / max(total, group.runs),
            first_seen=moment(group.values[0]),
            last_seen=moment(group.values[1]),
            cost_usd=group.values[2],
            unknown_cost=group.values[3],
            trend=directions[record.id],
            concentrated_in=concentrated.get(record.id, []),
            where=both(where, clause("finding", record.id)),
        )
        for record in shown
    ]


def _counted(store: Store, where: Condition) -> dict[str, Group]:
    groups = store.groups(AllOf((where, Exists(FINDING_FIELD))), [FINDING_FIELD], _MEASURES)
    return {group.key[0]: group for group in groups}


def _judged_by_newest(
    store: Store, where: Condition, records: Sequence[FindingRecord]
) -> dict[str, Condition]:
    """For each finding of a score that several versions gave: the runs without an older version's score."""
    names = {record.id: record.scope[0] for record in records if record.kind == "score" and record.scope}
    outdated = outdated_scores(store, where) if names else {}
    return {one: AllOf((where, Not(outdated[name]))) for one, name in names.items() if name in outdated}


def _exposed(
    store: Store, record: FindingRecord, where: Condition, scores: dict[str, Condition]
) -> Condition:
    """The runs that could have shown the finding. An agent is not to blame for being the one scored."""
    if record.kind == "diagnosis":
        return AllOf((where, Exists(RUN_FIELDS["diagnosis.category"])))
    if record.kind not in ("score", "feedback") or not record.scope:
        return where
    if (name := record.scope[0]) not in scores:
        status = fields.Field("status", "keyword", score=name)
        passed, failed = Equals(status, "pass"), Equals(status, "fail")
        # Where people can only complain, every run could have had a complaint.
        only_complaints = record.kind == "feedback" and not store.count_runs(AllOf((where, passed)))
        scored = AllOf((where, AnyOf((passed, failed))))
        is_everyone = only_complaints or store.count_runs(scored) == store.count_runs(where)
        scores[name] = where if is_everyone else scored
    return scores[name]


def trends(
    store: Store,
    among: Condition,
    ids: Sequence[Any],
    times: tuple[int, int],
    tried: int,
    field: fields.Field = FINDING_FIELD,
) -> dict[Any, Trend]:
    """Of findings, or of another field's values."""
    starts = period_starts(*times)
    periods = Periods(starts.start, starts.step)
    totals = {key[0]: runs for key, runs, _ in store.groups(among, [periods], ())}
    own = having(field, ids[0]) if len(ids) == 1 else AllOf(()) if None in ids else Exists(field)
    counts = {key: runs for key, runs, _ in store.groups(AllOf((among, own)), [field, periods], ())}

    def share(finding_id: str, since: float) -> Share:
        late = [start for start in starts if start >= since]
        return Share(
            sum(counts.get((finding_id, start), 0) for start in late),
            sum(totals.get(start, 0) for start in late),
        )

    def direction(finding_id: str) -> Direction:
        for part in _LATELY:
            lately = share(finding_id, times[1] - part * (times[1] - times[0]) - starts.step / 2)
            before = share(finding_id, starts.start).minus(lately)
            if max(evidence(lately, before), evidence(before, lately)) >= math.log(tried / 0.05):
                return "rising" if lately.rate > before.rate else "falling"
        return "steady"

    return {
        finding_id: Trend(
            direction=direction(finding_id),
            start_ms=starts.start,
            period_ms=starts.step,
            runs=[counts.get((finding_id, start), 0) for start in starts],
        )
        for finding_id in ids
    }
