import pytest
from made_runs import made_run

from spanjudge.analysis.experiments.grid import grid_of
from spanjudge.analysis.experiments.results import Results
from spanjudge.analysis.experiments.trials import trials_of
from spanjudge.analysis.views.experiments import comparison_view
from spanjudge.analysis.views.runs import run_summary
from spanjudge.cli.experiment_table import experiment_table
from spanjudge.cli.output import console
from spanjudge.model import Score

STATUSES = {"p": "pass", "f": "fail", "e": "error", "s": "skipped"}


def results(runs):
    return Results("night", trials_of(runs), lambda ids: [run for run in runs if run.id in ids])


def column(agent, **cases):
    """A letter for each trial's score `right`. `polite` always passes."""
    return results(
        [
            made_run(
                id=f"{agent}-{case}-{trial}",
                agent=agent,
                case={"id": case},
                trial=trial,
                scores={"right": Score(status=STATUSES[letter]), "polite": Score(status="pass")},
            )
            for case, letters in cases.items()
            for trial, letter in enumerate(letters)
        ]
    )


def order(grid, baseline, score):
    (ranking,) = (found for found in grid.rankings if (found.baseline, found.score) == (baseline, score))
    return [(grid.rows[row.row].case_id, row.change, row.against) for row in ranking.rows]


def test_regressions_come_first_then_improvements_then_failures():
    columns = [
        column("old", c10="p", c2="p", broken="e", failing="f", better="f", worse="pp", worst="p"),
        column("new", c10="p", c2="p", broken="e", failing="f", better="p", worse="pf", worst="p"),
        column("odd", worst="f"),
    ]
    grid = grid_of(columns, baselines=[0, 1])
    unchanged = [(case, 0, 1) for case in ("failing", "broken", "c2", "c10")]
    assert order(grid, 0, None) == [("worst", -1, 2), ("worse", -0.5, 1), ("better", 1, 1), *unchanged]
    assert order(grid, 1, "right")[:3] == [("better", -1, 0), ("worst", -1, 2), ("worse", 0.5, 0)]
    assert {change for _, change, _ in order(grid, 0, "polite")} == {0}


def test_a_comparison_names_the_runs_that_show_each_case():
    view = comparison_view(column("old", lost="fp", same="pf", gone="p"), column("new", lost="ff", same="fp"))
    assert {view.grid.rows[row.row].case_id: row.examples for row in view.grid.rankings[0].rows} == {
        "lost": ["old-lost-1", "new-lost-0"],
        "same": ["old-same-1", "new-same-0"],
        "gone": None,
    }


@pytest.mark.parametrize(
    ("turns", "verdict"), [("pp", "pass"), ("sp", "skipped"), ("es", "error"), ("ef", "fail")]
)
def test_the_grid_and_the_terminal_agree_on_a_conversation(turns, verdict, capsys):
    case = {"id": "talk", "input": None, "turns": ["One", "Two"]}
    runs = [
        made_run(case=case, trial=0, turn=turn, scores={"right": Score(status=STATUSES[letter])})
        for turn, letter in enumerate(turns)
    ]
    assert grid_of([results(runs)], baselines=[0]).rows[0].cells[0][0].worst.status == verdict
    console().print(experiment_table(runs, ["bot"]))
    assert capsys.readouterr().out.splitlines()[1].split() == ["talk", verdict]


def test_a_runs_scores_are_listed_worst_first():
    scores = {status: Score(status=status) for status in ("skipped", "pass", "error", "fail")}
    summary = run_summary(made_run(scores=scores | {"old": Score(status="pass", stale=True)}), "")
    assert (list(summary.scores), summary.verdict) == (["fail", "error", "old", "pass", "skipped"], "fail")
