"""The tools that read many runs: stats, findings, reports and comparisons."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import Field

from ...analysis.experiments import comparison
from ...analysis.experiments.report import Report, report
from ...analysis.experiments.results import load_results
from ...analysis.stats import calls, unpaired
from ...analysis.stats import groups as grouping
from ...findings import views
from ...findings.habits.views import list_habits
from ...findings.updating import Updater
from ...model.errors import BadInput
from ...project.findings import State
from ...project.project import Project
from .arguments import Limit, Start, Where
from .replies import paged, reply

_Experiment = Annotated[str, Field(description="An experiment's name or launch id, or `EXPERIMENT/AGENT`.")]
_MOST_FINDINGS = 100  # More would not fit in a reply.


class FigureTools:
    def __init__(self, project: Project) -> None:
        self._project = project

    def stats(
        self,
        where: Where = "",
        by: Annotated[
            Sequence[str],
            Field(description="Fields to group by, such as agent, version, model, tool, experiment or user."),
        ] = (),
        every: Annotated[str, Field(description="Also group by period: 1h, 1d or 1w.")] = "",
        of: Annotated[
            Literal["runs", "tool_calls", "model_calls"],
            Field(description="Calls have their own time, errors, tokens and cost."),
        ] = "runs",
        start: Start = 0,
        limit: Limit = 30,
    ) -> str:
        """Runs, errors, pass rates, tokens, cost and latency, in groups. Each has the query for its runs."""
        groups = (
            grouping.stats(self._project, where, by=by, every=every or None)
            if of == "runs"
            else calls.call_stats(self._project, of, where, by=by, every=every or None)
        )
        return _page({"total": len(groups)}, "groups", groups, start, limit)

    def findings(
        self, where: Where = "", state: State | None = None, start: Start = 0, limit: Limit = 15
    ) -> str:
        """What goes wrong, loudly or silently, the worst first. Start here to learn why runs fail."""
        store, limit = self._project.store, min(limit, _MOST_FINDINGS)
        store.parse(where)
        Updater(self._project).catch_up()
        found = views.list_findings(store, where, state=state, limit=start + limit + 1)
        return _page({}, "findings", [*map(_finding, found)], start, limit)

    def get_finding(
        self, id: Annotated[str, Field(description="A finding's id, or the start of it.")], where: Where = ""
    ) -> str:
        """A finding with example runs, each with the step that went wrong, and what changed before it."""
        Updater(self._project).catch_up()
        return reply(_finding(views.get_finding(self._project.store, id, where)))

    def habits(self, start: Start = 0, limit: Limit = 15) -> str:
        """What each agent always does, learnt from its traffic. A run that breaks one is in a finding."""
        return _page({}, "habits", list_habits(self._project), start, limit)

    def report(self, experiment: _Experiment, start: Start = 0) -> str:
        """An experiment's latest launch: each agent's pass rates, flaky cases, latency and cost."""
        return report_page(report(self._project, experiment), start)

    def compare(
        self,
        baseline: Annotated[str, Field(description="An experiment, or `EXPERIMENT/AGENT`.")] = "",
        candidate: Annotated[
            str, Field(description="Another. Default: its last two launches are compared.")
        ] = "",
        baseline_where: Annotated[str, Field(description="A query, in place of `baseline`.")] = "",
        candidate_where: Annotated[str, Field(description="A query, in place of `candidate`.")] = "",
        start: Start = 0,
        limit: Limit = 20,
    ) -> str:
        """Whether a change helped: two experiments, with flipped cases, or two queries, with what changed."""
        if baseline_where and candidate_where and not (baseline or candidate):
            runs = dict(unpaired.compare_runs(self._project, baseline_where, candidate_where))
            changes = runs.pop("changes")
            return _page({} if start else runs, "changes", changes, start, limit)
        if not baseline or baseline_where or candidate_where:
            raise BadInput(
                "give `baseline` and perhaps `candidate`, or both `baseline_where` and `candidate_where`"
            )
        # Only what is stored: `compare` itself would also take a name for a file to read.
        before = load_results(self._project, baseline)
        if candidate:
            found = comparison.compare_results(before, load_results(self._project, candidate))
        else:
            found = comparison.compare(self._project, baseline)
        flips = [
            {"agent": one.candidate.agent, "score": name} | dict(flip)
            for one in found
            for name, score in one.scores.items()
            for flip in score.flipped
        ]
        flips.sort(key=lambda flip: flip["change"])
        summaries = [one.model_dump(exclude={"scores": {"__all__": {"flipped"}}}) for one in found]
        head = {"comparisons": None if start else summaries, "flipped_count": len(flips)}
        return _page(head, "flipped", flips, start, limit)


def report_page(found: Report, start: int = 0) -> str:
    agents = [{"agent": name} | dict(figures) for name, figures in found.agents.items()]
    return _page(found.model_dump(exclude={"agents"}), "agents", agents, start, len(agents))


def _finding(finding: views.Finding) -> dict[str, Any]:
    return dict(finding) | {"trend": finding.trend.direction}


def _page(head: Mapping[str, Any], name: str, items: Sequence[Any], start: int, limit: int) -> str:
    return paged(head, name, items[start:], limit, lambda count: {"start": start + count})
