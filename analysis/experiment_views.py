"""An experiment, and a comparison of two agents, as front ends show them."""

from pydantic import BaseModel, Field

from ..model.errors import BadInput
from ..project.launches import find_launch
from ..project.project import Project
from .comparison import Comparison, compare_results
from .grid import Grid, RankedRow, grid_of
from .report import Report, report_on
from .results import Results


class ExperimentView(BaseModel):
    state: str
    report: Report = Field(description="As `report --json` prints it.")
    grid: Grid


class ComparisonView(BaseModel):
    comparison: Comparison = Field(description="As `compare --json` prints it.")
    grid: Grid


def experiment_view(project: Project, results: Results) -> ExperimentView:
    """The report, and a grid with the agents in the order of their launch. Each can be the baseline."""
    launch = find_launch(project, results.experiment_id) if results.experiment_id else None
    named = dict.fromkeys([*(launch.agents if launch else ()), *results.agents])
    columns = [results.of_agent(agent) for agent in named if agent in results.agents]
    return ExperimentView(
        state=launch.state if launch else "imported",
        report=report_on(results),
        grid=grid_of(columns, baselines=range(len(columns))),
    )


def comparison_view(baseline: Results, candidate: Results) -> ComparisonView:
    """Two agents, paired by case, with the two runs that best show each case."""
    for side in (baseline, candidate):
        if len(side.agents) != 1:
            raise BadInput(f"{side.name} has {len(side.agents)} agents; name one, as EXPERIMENT/AGENT")
    (comparison,) = compare_results(baseline, candidate)
    grid = grid_of([baseline, candidate], baselines=[0])
    for ranking in grid.rankings:
        # A flip knows in which turn two conversations part.
        flips = {
            (flip.case_id, flip.change > 0): [flip.baseline.run_id, flip.candidate.run_id]
            for name, compared in reversed(comparison.scores.items())
            if ranking.score in (None, name)
            for flip in compared.flipped
        }
        for ranked in ranking.rows:
            flipped = flips.get((grid.rows[ranked.row].case_id, ranked.change > 0)) if ranked.change else None
            ranked.examples = flipped or _examples(grid, ranked, ranking.score)
    return ComparisonView(comparison=comparison, grid=grid)


def _examples(grid: Grid, ranked: RankedRow, score: str | None) -> list[str] | None:
    """A pass on the better side and a failure on the worse. With no change, failures if there are any."""
    cells = grid.rows[ranked.row].cells
    if not all(cells):
        return None
    examples = []
    for trials, is_better in zip(cells, (ranked.change < 0, ranked.change > 0), strict=True):
        outcomes = [trial.outcome(score) for trial in trials]
        wanted = (found for found in outcomes if found and found.status == ("pass" if is_better else "fail"))
        examples.append((next(wanted, outcomes[0]) or trials[0]).run_id)
    return examples
