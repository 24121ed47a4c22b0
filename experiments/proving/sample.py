"""The cases of a proof: varied runs of the finding, and healthy runs of the same agent."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import chain, zip_longest
from typing import NamedTuple

from ...findings.views import runs_asked_about
from ...model.case import Case, case_content
from ...model.errors import BadInput
from ...model.run import Run, has_failed
from ...model.values import digest
from ...project.findings import FindingRecord, read_records
from ...project.project import Project
from ...store.query import both, clause, of_production
from ..cases_from_runs import varied
from ..run_as_case import Expectation, case_from_run
from .proof import CannotTell

HEALTHY = "healthy"  # A case's label.

_NEWEST, _FOR_EACH_TOOL, _MOST_TOOLS = 100, 40, 5


class Sample(NamedTuple):
    faulty: list[Case]
    healthy: list[Case]
    sources: dict[str, Run]  # By the case's id.

    @property
    def cases(self) -> list[Case]:
        """In turns, so that a budget that ends early has bought some of both."""
        return [case for case in chain(*zip_longest(self.faulty, self.healthy)) if case]


def sample_of(project: Project, record: FindingRecord, agent: str, where: str | None, limit: int) -> Sample:
    """If several agents have the finding, it takes the one named `agent`, or else the commonest."""
    store, sources = project.store, dict[str, Run]()
    own = both(runs_asked_about(store, record.id, where), clause("finding", record.id))
    runs = list(store.find_runs(store.parse(own), limit=_NEWEST, steps=True))
    agents = Counter(run.agent for run in runs)
    name = agent if agent in agents else max(agents, key=agents.__getitem__, default=None)
    runs = [run for run in runs if run.agent == name]
    if not (faulty := _cases(project, runs, (), f"finding:{record.id}", limit, sources)):
        raise CannotTell("none of the finding's runs shows its input, so there is nothing to replay")
    # An agent that stops doing the very thing that went wrong must be caught, so such runs come first.
    tools = Counter(name for case in faulty for name in _tools(sources[case.id]))
    tools.update(part for part in record.scope if any(part == t.name for t in runs[0].offered_tools))
    groups: defaultdict[frozenset[str], list[Run]] = defaultdict(list)
    for run in _healthy_runs(project, record, name, [tool for tool, _ in tools.most_common(_MOST_TOOLS)]):
        groups[_tools(run)].append(run)
    ranked = sorted(groups, key=lambda used: (-len(used & tools.keys()), -len(groups[used])))[:limit]
    each = [
        _cases(project, groups[used][: 3 * limit], ("tools", "output"), HEALTHY, limit, sources)
        for used in ranked
    ]
    healthy = [case for case in chain(*zip_longest(*each)) if case][:limit]
    if not healthy:
        raise CannotTell("the agent has no healthy run, so nothing could show that a change breaks others")
    return Sample(faulty, healthy, sources)


def _tools(run: Run) -> frozenset[str]:
    return frozenset(call.name for call in run.tool_calls if call.name)


def _healthy_runs(
    project: Project, record: FindingRecord, agent: str | None, tools: Sequence[str]
) -> list[Run]:
    store = project.store
    query = both(clause("agent", agent), "status:ok", "NOT signal:*", f"NOT {clause('finding', record.id)}")
    query = of_production(query, store.charted_attributes)
    found = {
        run.id: run
        for more, limit in [(None, _NEWEST), *((clause("tools", tool), _FOR_EACH_TOOL) for tool in tools)]
        for run in store.find_runs(store.parse(both(query, more)), limit=limit, steps=True)
    }
    # A slow tool or a new topic says nothing against what the agent did.
    harmless = {
        one.id
        for one in read_records(store).values()
        if one.kind in ("shift", "topic") or one.state == "ignored"
    }
    return [
        run
        for run in found.values()
        if run.complete and run.output and not has_failed(run) and harmless.issuperset(run.findings)
    ]


def _cases(
    project: Project,
    runs: Sequence[Run],
    expect: Collection[Expectation],
    label: str,
    limit: int,
    sources: dict[str, Run],
) -> list[Case]:
    """The most varied first, and then those that differ only in ids or names. Adds to `sources`."""
    distinct: dict[str, Case] = {}
    for run in runs:
        with suppress(BadInput):
            # Whoever may send evidence could have written a run's case, so nothing in it may run for real.
            own = run.case and run.case.model_copy(update={"pass_through": [], "workspace": None})
            case = case_from_run(
                project, run.model_copy(update={"case": own}), expect=expect, record_tools=True
            )
            if case.user:
                continue
            case.id, case.labels = f"run-{run.id[:16]}", [label]
            case.id = f"run-{run.id}" if case.id in sources else case.id
            if distinct.setdefault(digest(case_content(case, without={"id", "labels"})), case) is case:
                sources[case.id] = run
    cases = list(distinct.values())
    return list({case.id: case for case in (*varied(cases, limit), *cases)}.values())[:limit]
