"""`init`, `agents`, `ask` and `doctor`."""

import json
import re

import pytest
from loopback import refusing
from suites import python_agent, whole_runs

from spanjudge.project.settings import load_settings


def test_what_init_writes_runs_as_it_is_and_is_never_overwritten(cli):
    cli("init")
    assert {
        score["pass"] for score in cli.json("run", "suite.yaml")["agents"]["example"]["scores"].values()
    } == {3}
    (cli.folder / "suite.yaml").write_text("mine")
    assert cli.json("init")["written"] == [] and (cli.folder / "suite.yaml").read_text() == "mine"
    assert [(agent["name"], agent["type"]) for agent in cli.lines("agents", "list")] == [
        ("example", "python")
    ]
    report = cli.json("doctor")
    assert report["ok"] and {check["subject"]: check["joined_by"] for check in report["checks"]}[
        "agent example"
    ] == ["trace id"]


def test_every_commented_setting_is_valid(cli, monkeypatch):
    cli("init", "--store", "my store")
    path = cli.folder / "spanjudge.yaml"
    path.write_text(re.sub(r"(?m)^( *)# (?=[a-z_]+:|  )", r"\1", path.read_text()))
    for name in ("OPENSEARCH_PASSWORD", "MY_ADMIN_TOKEN", "MY_READ_TOKEN"):
        monkeypatch.setenv(name, name.lower())
    settings = load_settings(path)
    assert settings.store.endswith("my store") and settings.retention.days == 30 and len(settings.agents) == 4


def configure(cli, **agents):
    (cli.folder / "spanjudge.yaml").write_text(json.dumps({"agents": agents}))


def test_ask_streams_text_to_stdout_and_steps_to_stderr_and_stores_the_run(cli):
    configure(
        cli,
        a=python_agent(
            cli.folder,
            """
        from spanjudge.model.step import Step
        def answer(prompt):
            print("noise")
            yield Step(type="action", tool_name="look", arguments={"at": prompt})
            yield Step(type="tool_result", result="sky")
            yield "It is "
            yield "\\x1b[2Jcloudy."
    """,
        ),
    )
    done = cli("ask", "a", "-", input="Tōkyō\n")
    (run,) = whole_runs(cli)
    assert (done.stdout, run.input, run.experiment) == ("It is \\x1b[2Jcloudy.\n", "Tōkyō", None)
    assert 'call look {"at": "Tōkyō"}' in done.stderr and run.id in done.stderr
    assert cli.json("ask", "a", "again")["tool_calls"][0]["result"] == "sky"


@pytest.mark.slow
def test_an_agent_that_is_down_is_named_by_each_command(cli):
    with refusing() as url:
        configure(
            cli,
            down={"type": "ag-ui", "url": url},
            typo={"type": "agui"},
            up={"type": "command", "command": "cat"},
        )
        assert "refused" in cli.complaint("agents", "test", "down", code=3)
        assert "refused" in cli.complaint("ask", "down", "Hi", code=3)
        checks = {check["subject"]: check for check in cli.json("doctor", code=3)["checks"]}
        assert cli.json("doctor", "--store", url, code=3)["checks"][0]["status"] == "error"
    assert "did you mean 'ag-ui'" in cli.complaint("agents", "test", "typo")
    assert [checks[f"agent {name}"]["status"] for name in ("down", "typo", "up")] == [
        "error",
        "error",
        "warning",
    ]
    assert "no spans arrived" in checks["agent up"]["message"]


def test_help_imports_nothing_slow(cli):
    imported = cli("--help", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "typer" in imported and not re.findall(r"(?m)\| +(pydantic|rich|httpx|opentelemetry)$", imported)
