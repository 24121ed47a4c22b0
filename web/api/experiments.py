"""Experiments, comparisons, and two runs side by side."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field

from ...analysis.alignment import Alignment, align
from ...analysis.comparison import Comparison, compare_results
from ...analysis.report import Report, report_on
from ...analysis.results import Results, load_results
from ...analysis.trials import UNNAMED_AGENT, Trial, by_case, score_names
from ...model.errors import BadInput
from ...model.values import Time, from_nanos
from ...project.launches import KIND, Launch, find_launch
from ..access import Refused
from ..shown import preview
from ..site import Site
from .parameters import ThisSite

router = APIRouter(tags=["experiments"])

_Side = Annotated[str, Query(description="An experiment's `key` or name, with `/AGENT` if it has several.")]


class ExperimentRow(BaseModel):
    key: str = Field(description="The launch's id or, for imported runs, the experiment's name.")
    name: str
    time: Time
    state: str = Field(description="running, interrupted, done or imported.")
    agents: dict[str, dict[str, int]] = Field(description="Each agent's runs by verdict, `none` among them.")


class TrialScore(BaseModel):
    status: str = Field(description="As a score's, or `stale`.")
    run_id: str = Field(description="In a conversation, the turn that speaks for the trial.")


class GridTrial(BaseModel):
    run_id: str = Field(description="Its last turn.")
    scores: dict[str, TrialScore]


class GridColumn(BaseModel):
    agent: str
    connector: str | None
    model: str | None


class GridRow(BaseModel):
    case_id: str
    input: str | None
    cells: list[list[GridTrial]] = Field(description="For each column, its trials.")


class Grid(BaseModel):
    columns: list[GridColumn]
    rows: list[GridRow]


class ExperimentView(BaseModel):
    state: str
    report: Report = Field(description="As `report --json` prints it.")
    grid: Grid


class ComparisonView(BaseModel):
    comparison: Comparison = Field(description="As `compare --json` prints it.")
    grid: Grid


@router.get("/experiments")
def list_experiments(site: ThisSite) -> list[ExperimentRow]:
    """Each launch, and each experiment that was imported, newest first."""
    store = site.project.store
    counts: defaultdict[str, defaultdict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    rows = {}
    for part in sorted(store.experiment_parts(), key=lambda part: part.last_ms):
        key = part.experiment_id or part.experiment
        counts[key][part.agent or UNNAMED_AGENT][part.verdict or "none"] += part.runs
        time = from_nanos(part.last_ms * 10**6)
        rows[key] = ExperimentRow(key=key, name=part.experiment, time=time, state="imported", agents={})
    for document in store.find_documents(KIND):
        launch = Launch.model_validate(document.body)
        if launch.id in rows or launch.state == "running":
            agents: dict[str, dict[str, int]] = {agent: {} for agent in launch.agents}
            time = from_nanos(launch.started_ns)
            rows[launch.id] = ExperimentRow(
                key=launch.id, name=launch.name, time=time, state=launch.state, agents=agents
            )
    for key, row in rows.items():
        row.agents |= {agent: dict(counts[key][agent]) for agent in sorted(counts[key])}
    return sorted(rows.values(), key=lambda row: row.time, reverse=True)


@router.get("/experiments/{name:path}")
def read_experiment(site: ThisSite, name: str) -> ExperimentView:
    """By its `key`, or by its name, which means the latest launch."""
    results = _results(site, name)
    launch = find_launch(site.project.store, results.experiment_id) if results.experiment_id else None
    agents = [
        a for a in dict.fromkeys([*(launch.agents if launch else ()), *results.agents]) if a in results.agents
    ]
    return ExperimentView(
        state=launch.state if launch else "imported",
        report=report_on(results),
        grid=_grid([results.of_agent(agent) for agent in agents]),
    )


@router.get("/comparison")
def read_comparison(site: ThisSite, baseline: _Side, candidate: _Side) -> ComparisonView:
    """Two agents, paired by case."""
    sides = [_results(site, name) for name in (baseline, candidate)]
    for side in sides:
        if len(side.agents) != 1:
            raise BadInput(f"{side.name} has {len(side.agents)} agents; name one, as EXPERIMENT/AGENT")
    return ComparisonView(comparison=compare_results(*sides)[0], grid=_grid(sides))


@router.get("/alignment")
def read_alignment(request: Request, baseline: str, candidate: str) -> Alignment:
    """The steps of two runs, paired, and where they first part."""
    return align(*(request.app.state.open_runs.get(run_id).run for run_id in (baseline, candidate)))


def _results(site: Site, name: str) -> Results:
    """Never a file, which `compare` takes: a reader must not name the server's paths."""
    try:
        return load_results(site.project, name)
    except BadInput as error:
        raise Refused(404, str(error)) from None


def _grid(columns: Sequence[Results]) -> Grid:
    cases = [by_case(column.trials) for column in columns]
    asked = {trial.case_id: trial.asked for column in reversed(columns) for trial in column.trials}
    rows = [
        GridRow(
            case_id=case_id,
            input=preview(asked[case_id]),
            cells=[list(map(_grid_trial, column.get(case_id, ()))) for column in cases],
        )
        for case_id in sorted(asked)
    ]
    return Grid(columns=list(map(_grid_column, columns)), rows=rows)


def _grid_column(results: Results) -> GridColumn:
    runs = [run for trial in results.trials for run in trial.runs]
    connector, model = (
        next(filter(None, (getattr(r, key) for r in runs)), None) for key in ("connector", "model")
    )
    return GridColumn(agent=results.agents[0], connector=connector, model=model)


def _grid_trial(trial: Trial) -> GridTrial:
    scores = {
        name: TrialScore(status="stale" if trial.is_stale(name) else run.scores[name].status, run_id=run.id)
        for name in score_names([trial])
        if (run := trial.scored_run(name))
    }
    return GridTrial(run_id=trial.runs[-1].id, scores=scores)
