"""Runs as cases, so that what happened in production can be tried again."""

from collections import Counter
from collections.abc import Callable, Collection
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

from rapidfuzz.fuzz import token_sort_ratio

from ..findings.templates import template
from ..findings.topics.views import list_topics, update_topics
from ..findings.views import examples, runs_asked_about
from ..model.case import Case, case_content, case_summary
from ..model.errors import BadInput
from ..model.run import Run
from ..model.values import digest
from ..project.findings import find_record
from ..project.project import Project
from ..store.query import both, clause
from .run_as_case import MAX_ORIGINS, FromStep
from .run_as_case import Expectation as Expectation
from .run_as_case import case_from_run as case_from_run

_VARIED_FROM = 200
_OF_EACH_TOPIC = 3


class MadeCases(NamedTuple):
    cases: list[Case]
    left_out: Counter[str]  # How many runs gave no case, by the reason.


def cases_from_runs(
    project: Project,
    where: str | None = None,
    *,
    expect: Collection[Expectation] = (),
    limit: int | None = None,
    record_tools: bool = False,
    from_step: FromStep | None = None,
    cover_topics: bool = False,
) -> tuple[list[Case], int]:
    """Cases from the matching runs, newest first, and how many runs gave none, such as for lack of input."""
    cases, left_out = made_cases(project, where, expect, limit, record_tools, from_step, cover_topics)
    return cases, left_out.total()


def made_cases(
    project: Project,
    where: str | None,
    expect: Collection[Expectation],
    limit: int | None,
    record_tools: bool,
    from_step: FromStep | None,
    cover_topics: bool = False,
) -> MadeCases:
    """As `cases_from_runs`, with why runs were left out."""
    make = partial(case_from_run, project, expect=expect, record_tools=record_tools, from_step=from_step)
    return (_covering_topics if cover_topics else _distinct_cases)(project, where, limit, make)


def _covering_topics(
    project: Project, where: str | None, limit: int | None, make: Callable[[Run], Case]
) -> MadeCases:
    """One case of each topic in turn, the largest first. Those of one topic differ as much as they can."""
    update_topics(project, where)
    if not (topics := list_topics(project.store, where)):
        raise BadInput("the matching runs have no topics yet: one takes five similar requests")
    limit = limit or _OF_EACH_TOPIC * len(topics)
    offers, left_out = [], Counter[str]()
    for topic in topics:
        cases, refused = _distinct_cases(project, topic.where, max(limit, _VARIED_FROM // 4), make)
        left_out += refused
        offers.append(chosen := varied(cases, limit))
        for case in chosen if topic.id else ():
            case.labels = list(dict.fromkeys([*case.labels, f"topic:{topic.id}"]))
    in_turn = {case.id: case for cases in zip_longest(*offers) for case in cases if case}
    return MadeCases(list(in_turn.values())[:limit], left_out)


def _distinct_cases(
    project: Project, where: str | None, limit: int | None, make: Callable[[Run], Case]
) -> MadeCases:
    """Runs that give the same case are its origins."""
    cases: dict[str, Case] = {}
    ids: set[str] = set()
    left_out: Counter[str] = Counter()
    for run in project.store.find_runs(project.store.parse(where), steps=True):
        if len(cases) == limit:
            break
        try:
            case = make(run)
        except BadInput as error:
            left_out[str(error)] += 1
            continue
        if same := cases.get(key := digest(case_content(case, without={"id", "labels"}))):
            same.origin = [*same.origin, *(one for one in case.origin if one not in same.origin)][
                :MAX_ORIGINS
            ]
            same.labels = list(dict.fromkeys([*same.labels, *case.labels]))
        elif case.id not in ids:
            cases[key] = case
            ids.add(case.id)
    return MadeCases(list(cases.values()), left_out)


def varied(cases: list[Case], limit: int) -> list[Case]:
    """Those that differ most. None differs from another only in ids or names."""
    asked = {" ".join(template(" ".join(case_summary(case))).loose.words): case for case in reversed(cases)}
    likeness = dict.fromkeys(reversed(asked), 0.0)  # To the most similar of those chosen.
    chosen: list[Case] = []
    while likeness and len(chosen) < limit:
        newest = min(likeness, key=likeness.__getitem__)
        chosen.append(asked[newest])
        likeness = {
            text: max(old, token_sort_ratio(text, newest)) for text, old in likeness.items() if text != newest
        }
    return chosen


def finding_cases(
    project: Project,
    finding_id: str,
    *,
    where: str | None = None,
    limit: int = 5,
    record_tools: bool = False,
    from_step: FromStep | None = None,
) -> tuple[list[Case], int]:
    """A few varied cases from a finding's newest runs, each labelled with the finding."""
    cases, left_out = made_from_finding(project, finding_id, where, limit, record_tools, from_step)
    return cases, left_out.total()


def made_from_finding(
    project: Project,
    finding_id: str,
    where: str | None,
    limit: int,
    record_tools: bool,
    from_step: FromStep | None,
) -> MadeCases:
    record, looked_at = find_record(project.store, finding_id), 0

    def make(run: Run) -> Case:
        nonlocal looked_at
        looked_at += 1
        reason = examples(project.store, record, [run])[0].said or record.title
        return case_from_run(project, run, record_tools=record_tools, from_step=from_step, reason=reason)

    own = both(runs_asked_about(project.store, record.id, where), clause("finding", record.id))
    cases, left_out = _distinct_cases(project, own, max(limit, _VARIED_FROM), make)
    for case in (chosen := varied(cases, limit)):
        case.labels = list(dict.fromkeys([*case.labels, f"finding:{record.id}"]))
    if len(chosen) < limit and (alike := looked_at - left_out.total() - len(chosen)):
        left_out["it asks the same as another case, but for ids or names"] = alike
    return MadeCases(chosen, left_out)
