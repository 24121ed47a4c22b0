"""What the terminal tells a user who does not know the next step. The commands run in this process."""

import sys

import pytest
from made_runs import call, made_run, stored

from spanjudge.analysis.experiments.gates import Gate
from spanjudge.cli.experiments import warn_before_launch
from spanjudge.cli.main import main
from spanjudge.model import Score
from spanjudge.project.project import open_project
from spanjudge.project.settings import Settings
from spanjudge.project.suite import load_suite

SUITE = """
name: echo
agents: {bot: {type: python, function: "string:capwords"}}
cases: [{id: hi, input: hi, %s}]
"""


@pytest.fixture
def said(tmp_path, monkeypatch, capfd):
    """All that a command prints."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "spanjudge.yaml").write_text("span_wait: 0")
    # A command takes the logger over for the rest of its process.
    monkeypatch.setattr("spanjudge.cli.main.log_to_stderr", lambda: None)

    def run(*arguments, code=0):
        monkeypatch.setattr(sys, "argv", ["spanjudge", *arguments])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = "".join(capfd.readouterr())
        assert (ended.value.code or 0) == code, printed
        return printed

    return run


def test_a_production_run_shows_what_failed_and_where_it_belongs(said):
    run = made_run(
        call("refund", failed=True), conversation_id="chat-7", scores={"tone": Score(status="pass")}
    )
    with open_project() as project:
        stored(project, run, made_run())
    listed = said("runs", "list").splitlines()
    assert "failed tools" in listed[0] and sum("refund" in line for line in listed) == 1
    assert all(line == line.rstrip() for line in listed)
    assert "chat-7" in said("runs", "show", run.id)
    assert "Add what should have happened" in said("cases", "from-runs", "-o", "new.yaml")
    assert "put it under `cases:`" in said("run", "new.yaml", code=2)
    assert "spanjudge label ID" in said("calibrate", "tone", code=2)
    assert "--zzz. See `spanjudge runs list --help`" in said("runs", "list", "--zzz", code=2)


def test_a_suite_is_told_what_it_leaves_unchecked_and_compared_with_its_last_launch(cli, said):
    (cli.folder / "suite.yaml").write_text(SUITE % "expected_outcomes: [Greets]")
    first = cli("run", "suite.yaml")
    assert "Nothing was judged" in first.stdout and "`expected_outcomes` will not be checked" in first.stderr
    assert "spanjudge report echo" in first.stderr and "compare" not in first.stderr
    assert "no earlier experiment" in said("compare", "echo", code=2)
    assert "the latest: echo" in said("report", code=2)
    (cli.folder / "suite.yaml").write_text(SUITE % "expected_contains: Bye")
    cli("run", "suite.yaml")
    (cli.folder / "suite.yaml").write_text(SUITE % "expected_contains: Hi")
    assert "spanjudge compare echo" in cli("run", "suite.yaml").stderr
    compared = said("compare", "echo")
    assert "0/1 → 1/1" in compared and "against the baseline echo/bot (launch " in compared


def test_a_misspelt_gate_is_pointed_out_before_any_case_is_played(tmp_path, capsys):
    (tmp_path / "suite.yaml").write_text(SUITE % "expected_contains: Hi")
    warn_before_launch(load_suite(tmp_path / "suite.yaml", Settings()), Gate({"contians": 1, "": 1}))
    assert capsys.readouterr().err.splitlines() == [
        "spanjudge: no evaluator of the suite is named 'contians'; did you mean 'contains'?"
    ]
