"""A run's environment, prompt and tools, and the figures of its calls."""

import json
from pathlib import Path

import pytest
import traces
from building import agent, chat
from made_runs import call, made_run

from spanjudge.enrich.build import build_run
from spanjudge.enrich.settings import EnrichSettings
from spanjudge.model.empty_results import is_empty_result
from spanjudge.model.evidence import Evidence
from spanjudge.model.prompts import OfferedTool, filled
from spanjudge.model.run import Run, template_of
from spanjudge.project.deletion import delete_runs
from spanjudge.project.project import open_project
from spanjudge.store import shared_texts
from spanjudge.store.conditions import EVERYTHING
from spanjudge.store.fields import RUN_FIELDS
from spanjudge.store.records import Build

TOOLS = [OfferedTool(name="refund", description="Pays back.", parameters={"type": "object"})]


def prompted(text, metadata=None, **fields):
    return Run(id="1", metadata={"system_prompt": text, **(metadata or {})}, **fields)


def write(store, *runs):
    store.write_builds([Build(run.id, run, received_ns=10**18 + n * 10**9) for n, run in enumerate(runs)])


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("Now: 2026-03-01T10:00:01.5Z\nHelp.", "Now: 2026-03-02T23:59:59.25Z\nHelp.", True),
        ("Today is Monday, March 2, 2026.", "Today is Friday, May 1, 2026.", True),
        ("Heute ist Montag, 2. März 2026.", "Heute ist Freitag, 15. Mai 2026.", True),
        ("The current time is 9:05 AM.", "The current time is 11:30 PM.", True),
        ("You are talking to Ann Lee. Help.", "You are talking to Émile. Help.", True),
        ("The user's name is Ann.", "The user's name is Bob Stone.", True),
        ("Customer: Ann\nCustomer ID: c-17", "Customer: Bob\nCustomer ID: c-9", True),
        ("Refund within 30 days.", "Refund within 14 days.", False),
        ("We open at 09:00.", "We open at 10:00.", False),
        ("Write to help@a.example.", "Write to care@a.example.", False),
        ("You are Ann, the agent.", "You are Bob, the agent.", False),
    ],
)
def test_a_prompts_id_leaves_out_only_its_changing_parts(one, other, is_same):
    assert (prompted(one).prompt_id == prompted(other).prompt_id) == is_same
    assert filled(*template_of(prompted(one))[1:]) == one


def test_what_a_run_says_of_its_user_is_a_changing_part():
    ann = prompted("Hallo Ann Lee (u-17). Be a guest.", {"customer_name": "Ann Lee"}, user_id="u-17")
    bob = prompted("Hallo Bob (u-9). Be a guest.", {"customer_name": "Bob", "user": "guest"}, user_id="u-9")
    assert ann.prompt_id == bob.prompt_id
    assert Run(id="1").prompt_id is None


def test_a_prompt_and_tools_are_stored_once_and_erased_with_their_last_run(project):
    store, text = project.store, "Time: 2026-03-0{} 10:00. Quokka rules."
    runs = [
        made_run(
            metadata={"system_prompt": text.format(n)},
            offered_tools=TOOLS,
            member_prompts={"a=b": f"Quokka at 10:00:0{n}."},
        )
        for n in (1, 2)
    ]
    other = made_run(metadata={"system_prompt": "Be brief."}, environment="staging")
    write(store, *runs, other)
    assert store.read_runs([run.id for run in runs]) == runs
    assert list(store.find_runs(store.parse(f"prompt_id:{runs[0].prompt_id}"), steps=True)) == runs[::-1]
    assert [run.metadata for run in store.find_runs(store.parse("environment:staging"))] == [other.metadata]
    assert [len(store.find_documents(kind)) for kind in ("prompt", "toolset")] == [3, 1]

    delete_runs(project, store.parse(f"id:{runs[0].id}"))
    assert store.read_runs([runs[1].id]) == runs[1:]
    delete_runs(project, store.parse(f"id:{runs[1].id}"))
    assert [one.body for one in store.find_documents("prompt")] == [{"items": ["Be brief."]}]
    assert not store.find_documents("toolset")
    if not store.name.startswith("http"):
        assert not any(b"Quokka" in file.read_bytes() for file in Path(store.name).glob("*.*"))


def test_a_prompt_that_comes_into_use_while_it_is_erased_is_put_back(tmp_path, monkeypatch):
    with open_project(tmp_path) as project:
        store, delete = project.store, project.store.delete_documents
        gone, new = (made_run(metadata={"system_prompt": "Help."}) for _ in range(2))
        write(store, gone)
        store.delete_traces([gone.id])
        monkeypatch.setattr(store, "delete_documents", lambda *given: (write(store, new), delete(*given)))
        shared_texts.erase_unused_texts(store)
        assert store.read_runs([new.id]) == [new]


def test_a_run_has_its_environment_and_the_tools_of_all_its_model_calls(tmp_path):
    root = agent(question="Hi", answer="Hello")
    root.attributes["deployment.environment.name"] = "prod"
    numbered = {"type": "function", "function": TOOLS[0].model_dump(exclude_none=True)}
    first = chat(root, 1, "Hm", more={"llm.tools.0.tool.json_schema": json.dumps(numbered)})
    named = [{"type": "function", "name": name} for name in ("refund", "search")]
    second = chat(root, 2, "Hello", more={"gen_ai.tool.definitions": json.dumps(named)})
    root.attributes["gen_ai.agent.tools"] = '["refund"]'
    with open_project(tmp_path) as project:
        traces.stored(project, [root, first, second])
        run = project.store.get_run(root.trace_id)
    assert (run.environment, run.offered_tools) == ("prod", [*TOOLS, OfferedTool(name="search")])


def test_a_team_keeps_the_prompt_of_each_member():
    root = agent(question="Hi", answer="Hello")
    member = agent(root, 2, 50, "refunds")
    calls = [
        chat(one, n, "Hello", more={"gen_ai.system_instructions": f"Rule {n}."})
        for n, one in ((1, root), (2, member), (3, member))
    ]
    run = build_run(root.trace_id, Evidence(spans=[root, member, *calls]), EnrichSettings())
    assert (run.metadata["system_prompt"], run.member_prompts) == ("Rule 1.", {"refunds": "Rule 2."})


def test_the_figures_of_calls_are_read_without_their_runs(store):
    small = made_run(
        call("find", result=[]), call("pay", result="No.", failed=True), tags=["a", "b"], trial=2
    )
    large = made_run(*(call("find" * 20) for _ in range(400)))  # Too many for the index.
    write(store, small, large)
    fields = [RUN_FIELDS[name] for name in ("tags", "trial", "time", "complete", "version")]
    found = {one.id: one for one in store.run_values(EVERYTHING, fields)}
    assert found[small.id].values == [["a", "b"], 2, 10**12, True, None]
    assert [(one.name, one.ending) for one in found[small.id].calls.tools] == [
        ("find", "empty"),
        ("pay", "failed"),
    ]
    assert len(found[large.id].calls.tools) == 400
    assert [one.id for one in store.run_values(EVERYTHING, [], limit=1)] == [large.id]


def test_an_empty_result_is_told_from_a_short_one():
    empty = [
        *("", "[]", [], {}, "null", "No results found.", "Keine Treffer", "Found 0 matching documents"),
        *({"hits": [], "total": 0, "took": 3}, '{"results": [], "city": "Oslo"}', {"found": False}),
        {"content": [{"type": "text", "text": "[]"}], "isError": False},
        *({"currency": "EUR", "unit": "kg", "results": []}, {"currency": "EUR", "flights": []}),
    ]
    full = [
        *("ok", "0", 0, False, [0], ["a"], "No refunds after 30 days.", {"allowed": False}, {"balance": 0}),
        *({"order": "A1", "notes": []}, {"status": "ok", "warnings": []}, {"status": "refused"}),
        *({"name": "Ann", "plan": "gold", "orders": []}, {"results": [], "related": ["a"]}),
    ]
    assert [one for one in empty if not is_empty_result(one, {"city": "Oslo"})] == []
    assert is_empty_result({"currency": "EUR", "cabin": "any", "fares": []}, None, "search_trips")
    assert [one for one in full if is_empty_result(one)] == []
