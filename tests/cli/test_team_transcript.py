"""`runs show` for a team's run."""

from team_run import MARKUP, team_run
from traces import put_runs

from spanjudge.project.project import open_project


def shown(cli, *options, **fields):
    with open_project(cli.folder / ".spanjudge") as project:
        (run,) = put_runs(project.store, team_run(**fields))
    return [" ".join(line.split()) for line in cli("runs", "show", run.id, *options).stdout.splitlines()]


def test_results_name_their_calls_and_steps_their_agents(cli):
    lines = shown(cli)
    for expected in (
        "team triage, researcher, billing",
        "status paused",
        "1 guardrail capture triage: on_topic passed",
        "4 result capture triage: of 3, weather: sunny",
        "5 result capture triage: of 2, weather: snow",
        "6-55 folded > 50 steps of researcher, calling search: see --full",
        "56 retrieval capture triage: handbook refunds",
        f"2. kb-2, score 0.5: Rule 2 {MARKUP}",
        "… 50 more documents: see --full",
        "57 handoff capture triage: to_billing {}",
        '58 call capture billing: refund {"order": 7} (pending)',
        "59 approval capture billing: refund pending",
    ):
        assert expected in lines


def test_nothing_is_folded_in_full(cli):
    assert "55 result capture > researcher: hit 24" in shown(cli, "--full")


def test_a_step_that_a_score_blames_is_not_folded(cli):
    lines = shown(cli, scores={"check": {"status": "fail", "details": {"step": 9}}})
    assert "9 result capture > researcher: hit 1" in lines
