"""What changed between two sets of runs, and the stats of calls."""

import json
import secrets
from datetime import UTC, datetime, timedelta

import pytest
from made_runs import call, made_run

from spanjudge.analysis.changes.between import changes_between
from spanjudge.analysis.changes.versions import version_before
from spanjudge.jobs import api
from spanjudge.model.errors import BadInput
from spanjudge.model.prompts import OfferedTool
from spanjudge.model.step import Document, Step
from spanjudge.model.usage import ModelCall, Usage
from spanjudge.project.project import open_project
from spanjudge.store.conditions import EVERYTHING
from spanjudge.store.records import Build
from spanjudge.web.mcp.figures import FigureTools

START = datetime(2026, 3, 2, tzinfo=UTC)
FIND = OfferedTool(name="find", description="Finds orders.", parameters={"type": "object"})


@pytest.fixture
def local(tmp_path):
    with open_project(tmp_path) as project:
        yield project.store


def write(store, runs):
    store.write_builds([Build(run.id, run) for run in runs])


def timed(name, milliseconds, *given, **named):
    action, result = call(name, *given, **named)
    action.duration_ms = milliseconds
    return [action, result]


def run_of(version, minute, prompt="Help.", milliseconds=100, **fields):
    fields = {"offered_tools": [FIND], "model": "small", "metadata": {"system_prompt": prompt}} | fields
    return made_run(
        timed("find", milliseconds), version=version, started_at=START + timedelta(minutes=minute), **fields
    )


def between(store):
    return changes_between(store, store.parse("version:1"), store.parse("version:2"))


def test_compare_shows_the_prompts_diff_the_tools_the_model_and_the_figures(project, cli):
    def prompt(minute, rule):
        return f"Now: 2026-03-02 10:{minute:02}\nNotes on this user: {secrets.token_hex(3)}\n{rule}\nBe kind."

    tools = [FIND.model_copy(update={"description": "Finds [b]anything."}), OfferedTool(name="refund")]
    new = {
        "offered_tools": [OfferedTool(**tool.model_dump()) for tool in tools],
        "model": "large",
        "milliseconds": 3000,
    }
    write(project.store, [run_of("1", n, prompt(n, "Verify first.")) for n in range(20)])
    write(project.store, [run_of("2", n, prompt(n, "Be fast."), **new) for n in range(20, 40)])
    sides = ("compare", "--baseline-where", "version:1", "--candidate-where", "version:2")
    changes = cli.json(*sides)["changes"]
    assert [(one["kind"], one["text"]) for one in changes] == [
        ("prompt", "the system prompt changed: 1 line added, 1 line removed"),
        ("tool_definition", "refund is newly offered"),
        ("tool_definition", "the description of find changed"),
        ("model", "the model is large instead of small"),
        ("tool_latency", "find takes 3.0 s instead of 100 ms"),
    ]
    assert changes[0]["diff"] == "@@ -1,3 +1,3 @@\n Now: {…}\n-Verify first.\n+Be fast.\n Be kind."
    assert "+Finds [b]anything." in cli(*sides).stdout
    told = FigureTools(project).compare(baseline_where="version:1", candidate_where="version:2")
    assert json.loads(told)["data"]["changes"][0]["diff"] == changes[0]["diff"]
    back = api.compare_runs(project, "version:2", "version:1").changes[-1]
    assert (back.text, back.verdict) == ("find takes 100 ms instead of 3.0 s", "better")


def test_what_one_side_did_not_record_or_only_some_runs_have_is_no_change(local):
    write(local, [run_of("1", n, f"Help tenant {'ab'[n % 2]}.") for n in range(20)])
    write(
        local,
        [
            run_of("2", n, f"Help tenant {'abb'[n % 3]}.", offered_tools=[OfferedTool(name="find")])
            for n in range(20)
        ],
    )
    write(local, [run_of("3", n, None, offered_tools=[], model=None) for n in range(20)])
    assert between(local) == changes_between(local, local.parse("version:1"), local.parse("version:3")) == []


def test_a_members_prompt_is_compared_without_what_it_retrieved(local):
    def team_run(version, rule, article):
        prompts = {"refunds": rule, "help_desk": f"Answer from this.\n- {article}"}
        run = run_of(version, int(version), rule, member_prompts=prompts)
        run.steps.insert(1, Step(type="retrieval", documents=[Document(content=article)]))
        return run

    write(
        local,
        [
            team_run("1", "Check.", "Parcels take three days."),
            team_run("2", "Pay.", "Returns are free of charge."),
        ],
    )
    assert [(one.subject, one.diff) for one in between(local)] == [("refunds", "@@ -1 +1 @@\n-Check.\n+Pay.")]


def test_a_fault_that_both_sides_had_at_once_and_staging_are_left_out(local):
    write(local, [run_of("1", n, milliseconds=100 if n < 100 else 3000) for n in range(120)])
    write(local, [run_of("2", n + 0.5, milliseconds=3000) for n in range(100, 120)])
    write(local, [run_of("2", n, "Try things.", environment="staging") for n in range(50)])
    assert between(local) == []


def test_the_version_before_is_the_same_agents(local):
    write(
        local,
        [
            run_of(version, first + n)
            for version, first in (("1.10", 0), ("1.9", 1), ("abc", 50))
            for n in range(30)
        ],
    )
    write(local, [run_of("7", 40, agent="other"), run_of("next", 99, environment="staging")])
    steps = [version_before(local, EVERYTHING, version) for version in (None, "1.10", "1.9", "7")]
    assert [step and (step.previous, step.version) for step in steps] == [
        ("1.10", "abc"),
        ("1.9", "1.10"),
        None,
        None,
    ]


def test_stats_of_calls_are_the_calls_own(project, cli):
    small = ModelCall(model="small", duration_ms=10, input_tokens=5, output_tokens=1, cost_usd=0.25)
    calls = [timed("find", 100, result=[]), timed("find", 300), timed("pay", None, failed=True)]
    write(
        project.store,
        [
            made_run(
                *calls, version="1", tags=["a", "b"], model_calls=[small, small, ModelCall(model="large")]
            ),
            made_run(calls[1], version="2", model="large", usage=Usage(llm_calls=2, cost_usd=2)),
            made_run(*calls, connector="http"),
        ],
    )
    find, pay = cli.lines("stats", "--of", "tool_calls")
    assert [find[name] for name in ("group", "calls", "runs", "empty", "total_ms")] == [
        {"tool": "find"},
        3,
        2,
        1,
        700,
    ]
    assert (pay["errors"], pay["total_ms"], pay["unknown"]["latency_ms"]) == (1, None, 1)
    assert project.store.count_runs(project.store.parse(pay["where"])) == 1
    assert json.loads(FigureTools(project).stats(of="tool_calls"))["data"]["groups"][0]["total_ms"] == 700
    by_tag = api.stats(project, "version:1", by="tag", of="tool_calls")
    assert [(one.group, one.calls) for one in by_tag] == [({"tag": "a"}, 3), ({"tag": "b"}, 3)]

    models = api.stats(project, of="model_calls")
    assert [(one.group["model"], one.calls, one.cost_usd, one.unknown["cost_usd"]) for one in models] == [
        ("large", 3, 2, 1),
        ("small", 2, 0.5, 0),
    ]
    assert "$2.00 (1 unknown)" in cli("stats", "--of", "model_calls").stdout
    with pytest.raises(BadInput, match="tool_calls"):
        api.stats(project, of="tools")
