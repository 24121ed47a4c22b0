"""The findings to alert on, and how an alert names them.

No deletion reaches a message once it is sent. So it is made of our own words, counts, and the names of
tools, scores, agents and versions. A finding's title, and all else that a run said, stays behind the link.
"""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime

from ...model.run import Run
from ...model.values import to_nanos
from ...model.wording import brief, counted
from ...project.findings import FINDING_FIELD, SILENT, FindingRecord, among_former_runs, has_finding
from ...signals.claims import FALSE_CLAIM
from ...signals.figures import UNSOURCED
from ...store.base import Store
from ...store.conditions import AllOf, AnyOf, Exists, Not
from ..lessons import read_shifts
from ..views import examples
from .delivery import inert
from .readings import Reading, ended_lately, rule_query, window_query, window_start_ms
from .rules import AlertRule

_LOOKED_AT, _MOST_NAMES, _NAME_LENGTH = 5, 3, 64
# What model APIs take as a tool's name, and dots. A span may be named by a URL or a whole command.
_TOOL_NAME = re.compile(r"[A-Za-z_][\w.-]{0,63}", re.ASCII)


def fresh_findings(
    store: Store, rule: AlertRule, records: Iterable[FindingRecord], now: datetime
) -> Iterator[tuple[FindingRecord, Reading]]:
    """Those of them that are open, and first appeared or were reopened within the window."""
    recent = AllOf((store.parse(window_query(store, rule, now)), Exists(FINDING_FIELD)))
    sizes = {key[0]: runs for key, runs, _ in store.aggregate(recent, [FINDING_FIELD], ())}
    query = rule_query(store, rule)
    earlier = AllOf((store.parse(query), Not(store.parse(ended_lately(rule, now)))))
    for record in records:
        if record.state != "open" or (runs := sizes.get(record.id, 0)) < rule.enough_runs:
            continue
        text = f"{counted(runs, 'run')} in the last {rule.window}"
        if record.reopened and to_nanos(record.reopened.at) // 10**6 >= window_start_ms(rule, now):
            version = f", with version {named(record.reopened.version)}" if record.reopened.version else ""
            yield record, Reading("bad", f"it is back after it was resolved{version}: {text}", query)
        elif record.kind == "topic" and to_nanos(record.created_at) // 10**6 >= window_start_ms(rule, now):
            yield record, Reading("bad", f"it is new: {text}", query)  # Its first runs cannot show it yet.
        elif not store.count_runs(
            AllOf((earlier, AnyOf((has_finding(record.id), among_former_runs(record)))))
        ):
            yield record, Reading("bad", f"it is new: {text}", query)


def described(store: Store, rule: AlertRule, record: FindingRecord) -> str:
    """Its kind of problem and where that is, as its latest runs show."""
    own = AllOf((store.parse(rule_query(store, rule)), has_finding(record.id)))
    runs = list(store.find_runs(own, limit=_LOOKED_AT, steps=True))
    places = [
        _listed("agent", (run.agent for run in runs)),
        _listed("version", (run.version for run in runs)),
    ]
    return ", ".join(filter(None, [_problem(store, record, runs), *places]))


def named(name: str) -> str:
    return inert(brief(name, _NAME_LENGTH))


def _problem(store: Store, record: FindingRecord, runs: list[Run]) -> str:
    """Past its first part, a scope may hold a judge's words."""
    if record.kind == "crash":
        return "the agent times out" if record.scope else "the agent crashes"
    if record.kind == "tool_error":
        steps = zip(runs, (one.step for one in examples(store, record, runs)), strict=True)
        tools = (run.steps[step].tool_name or "" for run, step in steps if step is not None)
        listed = _listed("tool", (tool for tool in tools if _TOOL_NAME.fullmatch(tool)))
        return f"a call of {listed or 'a tool'} fails"
    if record.kind == "topic":
        return record.title  # Our own words. The topic's title is kept apart.
    if record.kind == "question":
        return "a kept question finds runs"
    if record.kind in SILENT:
        return _silent_problem(store, record)
    if record.kind == "diagnosis":
        return "a diagnosis names a cause of failure"
    score = _listed("score", record.scope[:1]) or "a score"
    return f"{score} is rated bad" if record.kind == "feedback" else f"{score} fails"


def _silent_problem(store: Store, record: FindingRecord) -> str:
    name, tool, *_ = (*record.scope, "", "")
    if record.kind == "shift":
        shift = next((one for one in read_shifts(store) if one.key == name), None)
        what, tool = (
            (f"a shift in {shift.measure.replace('_', ' ')}", shift.tool or "") if shift else ("a shift", "")
        )
    elif record.kind == "habit" and name != FALSE_CLAIM:
        what = "a habit is broken"
    else:
        what, tool = f"the signal {name}", tool if name != UNSOURCED else ""
    return f"{what}, about {_listed('tool', [tool])}" if _TOOL_NAME.fullmatch(tool) else what


def _listed(noun: str, names: Iterable[str | None]) -> str:
    shown = [named(name) for name in dict.fromkeys(names) if name][:_MOST_NAMES]
    return f"{noun} {' or '.join(shown)}" if shown else ""
