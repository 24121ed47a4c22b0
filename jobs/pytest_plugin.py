"""The `spanjudge` fixture. pytest loads this wherever spanjudge is installed, so it imports little."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from ..model.run import Run
    from ..project.project import Project
    from .api import AgentSpec, CaseSpec, EvaluatorSpec


__all__ = ["CaseChecker"]


class CaseChecker:
    def __init__(self, project: "Project") -> None:
        self.project = project

    def check(
        self,
        agent: "AgentSpec",
        case: "CaseSpec",
        *,
        evaluators: "Sequence[EvaluatorSpec] | None" = None,
        suite: str | Path | None = None,
        allow: Collection[str] = (),
    ) -> "Run":
        """Run the case, and fail the test unless every score passes. Gives the last turn's run.

        `allow` may hold "skipped", "unstated" and "error". Some score must still pass.
        """
        __tracebackhide__ = True
        from .api import run_case

        runs = run_case(self.project, agent, case, evaluators=evaluators, suite=suite)
        if faults := list(_faults(runs, {"pass", *({*allow} & {"skipped", "unstated", "error"})})):
            pytest.fail("\n".join(faults), pytrace=False)
        return runs[-1]


def _faults(runs: "list[Run]", accepted: set[str]) -> Iterator[str]:
    from ..model.score import is_unstated

    faulty = False
    for run in runs:
        lines = [
            f"{name}: {score.status}" + (f": {score.explanation}" if score.explanation else "")
            for name, score in run.scores.items()
            if score.status not in accepted and not ("unstated" in accepted and is_unstated(score))
        ]
        if run.status != "ok" and not lines:
            lines = [f"the agent ended with {run.status}: {run.error}"]
        if lines:
            faulty = True
            yield from (*lines, f"See `spanjudge runs show {run.id}`.")
    if not faulty and not any(score.status == "pass" for run in runs for score in run.scores.values()):
        yield "Nothing was checked: give the case an expectation, or pass `evaluators`."


@pytest.fixture
def spanjudge() -> Iterator[CaseChecker]:
    """`spanjudge.check(agent, case)` runs a case, and fails with the evaluators' explanations."""
    from ..project.project import open_project

    with open_project() as project:
        yield CaseChecker(project)
