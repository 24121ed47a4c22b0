"""What a launch of a suite would cost, going by the last one."""

from collections.abc import Sequence

from pydantic import BaseModel

from ...model.errors import BadInput
from ...project.project import Project
from ...project.suite import Suite
from .report import AgentReport, report_on
from .results import load_results


class LaunchEstimate(BaseModel):
    """A cost is None unless the last launch shows it for every run of every agent."""

    cases: int
    trials: int  # Of all cases and agents together.
    agent_cost_usd: float | None
    judge_cost_usd: float | None
    based_on: str | None  # The last launch's id.


def estimate_launch(
    project: Project, suite: Suite, agents: Sequence[str], trials: int | None
) -> LaunchEstimate:
    """What a launch would cost, without importing the user's code. Simulated users count with the judge."""
    suite.check_cases()
    if not (names := list(agents or suite.agents.entries)):
        raise BadInput(f"{suite.file.path}: there is no agent: add `agents`")
    each = len(suite.cases) * (trials or suite.trials)
    try:
        last = report_on(load_results(project, suite.name))
    except BadInput:
        last = None
    reports = [last.agents.get(name) if last else None for name in names]
    entries = [one if isinstance(one, dict) else {"type": one} for one in suite.evaluator_entries]
    judges = [str(entry.get("name", "judge")) for entry in entries if entry.get("type") == "judge"]
    has_users = any(case.user and case.user.goal for case in suite.cases)

    def scaled(costs: list[float | None]) -> float | None:
        known = [cost for cost in costs if cost is not None]
        return sum(known) * each if len(known) == len(costs) else None

    models = [_judge_cost(report, name) for report in reports for name in judges]
    return LaunchEstimate(
        cases=len(suite.cases),
        trials=each * len(names),
        agent_cost_usd=scaled([_agent_cost(report) for report in reports]),
        judge_cost_usd=scaled(models + [_users_cost(report) for report in reports if has_users]),
        based_on=last and last.experiment_id,
    )


def _agent_cost(report: AgentReport | None) -> float | None:
    """For one trial, as are the next two."""
    if not report or report.cost_usd.total is None or report.cost_usd.unknown:
        return None
    return report.cost_usd.total / report.trials


def _judge_cost(report: AgentReport | None, name: str) -> float | None:
    score = report.scores.get(name) if report else None
    if not report or not score or score.judge_cost_usd is None:
        return None
    judged = score.passed + score.failed + score.error + score.skipped
    return score.judge_cost_usd / judged if judged else None


def _users_cost(report: AgentReport | None) -> float | None:
    spent = report.simulated_users.cost_usd if report and report.simulated_users else None
    return (
        spent.total / report.trials
        if report and spent and spent.total is not None and not spent.unknown
        else None
    )
