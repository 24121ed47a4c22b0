"""An experiment across its launches."""

from collections.abc import Iterator, Sequence

from pydantic import BaseModel

from ...model.errors import BadInput
from ...model.values import Time, from_nanos
from ...project.launches import KIND, Launch
from ...project.project import Project
from .report import effort_of
from .results import load_results
from .trials import Trial, by_agent, by_case, score_names

MOST_LAUNCHES = 20


class Moment(BaseModel):
    id: str  # The launch's.
    time: Time
    commit: str | None
    branch: str | None


class Point(BaseModel):
    """One agent in one launch. A trial passes if a score passed, and none failed or broke."""

    launch: Moment
    agent: str
    passed: int
    failed: int
    undecided: int
    pass_rate: float | None
    cost_usd: float | None  # The mean of a run. None unless all are known.
    latency_ms: float | None  # The median.


class FailingCase(BaseModel):
    """It has failed in each launch that judged it, from `since` to the latest."""

    agent: str
    case_id: str
    since: Moment
    last_passed: Moment | None


class History(BaseModel):
    experiment: str
    points: list[Point]  # Newest first.
    failing: list[FailingCase]


def history(project: Project, name: str) -> History:
    """Of an experiment's latest launches. A launch's id means that one, and those before it."""
    named = load_results(project, name)
    documents = project.store.find_documents(KIND, tag=named.name)
    ids = [document.id for document in documents]
    if named.experiment_id not in ids:
        raise BadInput(f"{named.name!r} was imported, so it has no launches")
    launches: list[tuple[Moment, dict[str, list[Trial]]]] = []
    for document in documents[ids.index(named.experiment_id) :][:MOST_LAUNCHES]:
        launch = Launch.model_validate(document.body)
        at = Moment(
            id=launch.id, time=from_nanos(launch.started_ns), commit=launch.commit, branch=launch.branch
        )
        agents = by_agent((load_results(project, launch.id) if launches else named).trials)
        launches.append((at, {agent: own for agent, own in agents.items() if agent in named.agents}))
    return History(
        experiment=named.name,
        points=[_point(at, agent, own) for at, agents in launches for agent, own in agents.items()],
        failing=[case for agent in named.agents for case in _failing(agent, launches)],
    )


def _has_passed(trial: Trial) -> bool | None:
    scores = (trial.score(name) for name in score_names([trial]) if not trial.is_stale(name))
    statuses = {score.status for score in scores if score and not score.is_label}
    if "fail" in statuses or any(run.status != "ok" for run in trial.runs):
        return False
    is_whole = "error" not in statuses and not any(run.diverged for run in trial.runs)
    return True if "pass" in statuses and is_whole else None


def _point(launch: Moment, agent: str, trials: list[Trial]) -> Point:
    outcomes, effort = [*map(_has_passed, trials)], effort_of(trials)
    passed, failed = outcomes.count(True), outcomes.count(False)
    return Point(
        launch=launch,
        agent=agent,
        passed=passed,
        failed=failed,
        undecided=outcomes.count(None),
        pass_rate=passed / (passed + failed) if passed + failed else None,
        cost_usd=None if effort.cost_usd.unknown else effort.cost_usd.mean,
        latency_ms=effort.latency_ms.p50 if effort.latency_ms else None,
    )


def _failing(agent: str, launches: Sequence[tuple[Moment, dict[str, list[Trial]]]]) -> Iterator[FailingCase]:
    outcomes = [
        (at, {case: set(map(_has_passed, own)) for case, own in by_case(agents.get(agent, [])).items()})
        for at, agents in launches
    ]
    for case in (case for case, seen in outcomes[0][1].items() if False in seen):
        found = FailingCase(agent=agent, case_id=case, since=outcomes[0][0], last_passed=None)
        for at, cases in outcomes:
            if False in cases.get(case, ()):
                found.since = at
            elif True in cases.get(case, ()):
                found.last_passed = at
                break
        yield found
