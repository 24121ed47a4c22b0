"""The connectors against the real frameworks and the real Claude Code. Only the model is scripted."""

import json
import subprocess
import time

import httpx
import pytest
import real_agents
from calling import assert_tells_the_truth, call, check, converse, outline
from dropping import dropping
from recordings import expected
from scripted_model import ANSWER, QUESTION, WEATHER_SCRIPT, Reply, play, scripted_model

from spanjudge.connectors import AgentFailed, AgentResult
from spanjudge.model.case import ContextItem

pytestmark = pytest.mark.frameworks

TRUTH = expected("pydantic-ai")
SCENES = {
    QUESTION: WEATHER_SCRIPT,
    "Break.": [Reply("scripted failure", status=400)],
    "Forecast.": [Reply(calls=[("final_result", {"degrees": 18})])],
    "Confirm.": [Reply(calls=[("confirm", {"what": "it"})])],
    "Approve.": [Reply(calls=[("confirm", {"what": "it"})]), Reply("Approved.")],
    "Write.": [
        Reply(
            "Writing.", [("Write", {"file_path": "new.txt", "content": "Tōkyō\n"})], thinking="A file, then."
        ),
        Reply("Written."),
    ],
    "Delegate.": [
        Reply(
            calls=[
                (
                    "Agent",
                    {
                        "description": "Look",
                        "prompt": "Look around.",
                        "subagent_type": "Explore",
                        "run_in_background": False,
                    },
                )
            ]
        ),
        Reply("Delegated."),
    ],
    "Look around.": [Reply(calls=[("Bash", {"command": "echo around"})]), Reply("Looked.")],
}


def script(request):
    """The latest cue among the user's words chooses the scene. Without one, the model counts its answers."""
    for message in reversed(request["messages"]):
        content = message.get("content") if message["role"] == "user" else []
        for text in [content] if isinstance(content, str) else [block.get("text", "") for block in content]:
            if text.strip() in SCENES:
                return play(SCENES[text.strip()], request)
            if text.strip() == "Count.":
                return Reply(f"{sum(m['role'] == 'assistant' for m in request['messages'])} before")
    return Reply("No cue.")


@pytest.fixture(scope="module")
def model():
    with scripted_model(script) as server:
        yield server


@pytest.fixture(scope="module")
def ag_ui(model, tmp_path_factory):
    with real_agents.ag_ui_server(tmp_path_factory.mktemp("ag-ui"), model.url) as url:
        yield {"type": "ag-ui", "url": url}


@pytest.fixture(scope="module")
def graph(model, tmp_path_factory):
    with real_agents.langgraph_server(tmp_path_factory.mktemp("langgraph"), model.url) as url:
        yield {"type": "langgraph", "url": url}


@pytest.fixture
def claude(model, tmp_path):
    (tmp_path / "work").mkdir()
    return real_agents.claude_code(tmp_path / "home", model.url) | {"cwd": str(tmp_path / "work")}


def tokens(result):
    return result.usage.llm_calls, result.usage.input_tokens, result.usage.output_tokens


def test_ag_ui_gives_the_whole_run_and_streams_its_text(ag_ui):
    text = []
    assert_tells_the_truth(call(ag_ui, QUESTION, on_text=text.append), TRUTH)
    assert "".join(text) == ANSWER and len(text) > 1
    assert check(ag_ui).endswith("answers")


def test_ag_ui_carries_tool_calls_into_the_next_turn(ag_ui):
    history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    assert converse(ag_ui, [QUESTION, "Count."], history=history)[1].output == "5 before"


def test_ag_ui_offers_the_cases_tools(ag_ui):
    result = call(ag_ui, "Confirm.", tools=[{"type": "function", "function": {"name": "confirm"}}])
    assert (result.status, outline(result)) == ("ok", [("action", "confirm")])


def test_ag_ui_names_the_models_error(ag_ui):
    assert "scripted failure" in call(ag_ui, "Break.").error


@pytest.mark.parametrize("stream", [True, False])
def test_langgraph_gives_the_whole_run(graph, stream):
    text = []
    result = call(graph | {"stream": stream}, QUESTION, on_text=text.append)
    assert_tells_the_truth(result, TRUTH)
    assert (tokens(result), result.model, len(result.server_run_ids)) == ((4, 400, 80), "gpt-4o-mini", 1)
    assert "".join(text) == (ANSWER if stream else "")


@pytest.mark.parametrize("stream", [True, False])
def test_langgraph_plays_turns_in_one_thread(graph, stream):
    results = converse(graph | {"stream": stream}, ["Count."] * 3)
    assert [outline(result) for result in results] == [[("response", f"{n} before")] for n in range(3)]


@pytest.mark.parametrize("stream", [True, False])
def test_langgraph_names_a_failed_graph(graph, stream):
    assert call(graph | {"stream": stream}, "Break.").error.startswith("the graph failed: ")


def test_langgraph_sees_into_a_subgraph(graph):
    result = call(graph | {"assistant": "nested"}, QUESTION)
    assert_tells_the_truth(result, TRUTH)
    assert {(step.agent, step.depth) for step in result.trajectory} == {("forecaster", 1)}


@pytest.mark.parametrize("stream", [True, False])
def test_langgraph_answers_an_interrupt_with_the_next_turn(graph, stream):
    results = converse(graph | {"assistant": "asking", "stream": stream}, ["Book it.", "Monday"])
    assert [(result.status, result.output) for result in results] == [
        ("ok", "Which day?"),
        ("ok", "Booked for Monday."),
    ]


@pytest.mark.parametrize("stream", [True, False])
def test_langgraph_answers_parallel_interrupts_with_data(graph, stream):
    asked, done = converse(graph | {"assistant": "approving", "stream": stream}, ["Go.", '{"ok": true}'])
    assert (asked.stop_reason, done.trajectory[0].type, done.stop_reason) == ("paused", "approval", None)
    assert sorted(asked.output.split()) == ["One?", "Two?"]
    assert [text for _, text in outline(done)[1:]] == ["One: True", "Two: True"], done.error


@pytest.mark.parametrize("reply", ['{"approved": true}', "yes"])
def test_ag_ui_answers_an_interrupt_with_the_next_turn(ag_ui, reply):
    careful = ag_ui | {"url": ag_ui["url"] + "?careful"}
    asked, done = converse(careful, ["Approve.", reply])
    assert asked.metadata["interrupts"] and "confirm" in asked.output
    assert (done.error, done.output) == (None, "Approved.")
    assert [step.result for step in done.trajectory if step.type == "tool_result"] == ["confirmed it"]


def test_langgraph_runs_a_graph_without_messages(graph):
    result = call(
        graph | {"assistant": "shouting", "input": {"question": "{prompt}"}, "output_path": "answer"}, "hé"
    )
    assert (result.output, result.trajectory) == ("HÉ", None)


def test_langgraph_cancels_the_run_at_a_time_out(graph, tmp_path):
    sign = tmp_path / "cancelled"
    assert call(graph | {"assistant": "dawdling", "timeout": 5}, str(sign)).status == "timeout"
    deadline = time.monotonic() + 20
    while not sign.exists() and time.monotonic() < deadline:
        time.sleep(0.1)
    assert sign.exists()


def test_langgraph_check_knows_the_servers_graphs(graph):
    assert check(graph).endswith("serves 'agent'")
    with pytest.raises(AgentFailed, match="no assistant 'agnet'; did you mean 'agent'"):
        check(graph | {"assistant": "agnet"})


@pytest.mark.parametrize(("allowed", "written"), [([], False), (["Write"], True)])
def test_claude_code_may_do_only_what_was_allowed(claude, tmp_path, allowed, written):
    text = []
    result = call(
        claude | {"allowed_tools": allowed}, "Write.", workspace=tmp_path / "work", on_text=text.append
    )
    assert outline(result) == [
        ("thinking", "A file, then."),
        ("assistant", "Writing."),
        ("action", "Write"),
        ("tool_result", "Write"),
        ("response", "Written."),
    ]
    assert "".join(text) == "Writing.Written."
    assert (not result.trajectory[3].failed, "+Tōkyō" in result.diff) == (written, written)
    assert ("permission_denials" in result.metadata) != written
    assert tokens(result) == (2, 200, 40) and result.usage.cost_usd > 0


def test_claude_code_resumes_its_session_and_counts_each_turn_once(claude, model):
    items = [ContextItem(description="Customer", value="Zoë")]
    results = converse(claude, ["Count."] * 2, items=items, model="claude-haiku-4-5")
    assert [(result.output, tokens(result)) for result in results] == [
        (f"{n} before", (1, 100, 20)) for n in (0, 1)
    ]
    assert results[0].usage.cost_usd == pytest.approx(results[1].usage.cost_usd)
    last = [request.json for request in model.requests if "/messages" in request.path][-1]
    assert last["model"] == "claude-haiku-4-5" and "Customer:\nZoë" in last["system"][-1]["text"]


def test_claude_code_shows_a_sub_agents_steps(claude):
    result = call(claude, "Delegate.")
    calls = [(step.tool_name, step.agent, step.depth) for step in result.trajectory if step.type == "action"]
    assert (result.output, calls) == ("Delegated.", [("Agent", None, 0), ("Bash", "Explore", 1)])
    assert tokens(result) == (None, 400, 80)


def test_claude_code_names_an_api_error(claude):
    assert call(claude, "Break.").error == "Claude Code failed: API Error: 400 scripted failure"
    assert "(Claude Code)" in check(claude)


IN_PROCESS = """
import asyncio, pathlib, sys
from spanjudge.connectors import create_connector
connector = create_connector("a", {"type": "python", "function": sys.argv[1]}, pathlib.Path(sys.argv[2]))
for prompt in sys.argv[3:]:
    print("\\nRESULT", asyncio.run(connector.execute(prompt)).model_dump_json())
"""


def in_process(function, prompts, model, tmp_path):
    printed = subprocess.run(
        [real_agents.BIN / "python", "-c", IN_PROCESS, function, real_agents.SOURCES, *prompts],
        env=real_agents.clean_environment(tmp_path, model.url),
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        encoding="utf-8",
        check=True,
    ).stdout
    return [
        AgentResult(**json.loads(line[7:])) for line in printed.splitlines() if line.startswith("RESULT ")
    ]


@pytest.mark.parametrize("function", ["strands_agent:agent", "graph_agent:answer", "pydantic_agent:answer"])
def test_a_frameworks_own_result_is_understood(function, model, tmp_path):
    first, second = in_process(function, [QUESTION, QUESTION], model, tmp_path)
    for result in (first, second):
        assert_tells_the_truth(result, TRUTH)
        assert tokens(result) == (4, 400, 80)


def test_a_structured_answer_is_no_tool_call(model, tmp_path):
    (result,) = in_process("pydantic_agent:forecast", ["Forecast."], model, tmp_path)
    assert outline(result) == [("response", '{"degrees": 18}')]


@pytest.mark.parametrize("cleanly", [False, True])
@pytest.mark.parametrize("after", [[0], [1], [5, 3, 0, 7]], ids=str)
def test_langgraph_rejoins_a_dropped_stream_and_leaves_no_thread(graph, after, cleanly):
    text = []
    with dropping(graph["url"], after, cleanly=cleanly) as proxy:
        result = call(graph | {"url": proxy.url, "assistant": "nested"}, QUESTION, on_text=text.append)
    assert_tells_the_truth(result, TRUTH)
    assert ("".join(text), tokens(result)) == (ANSWER, (4, 400, 80))
    assert [request.method for request in proxy.requests].count("POST") == 1
    assert (
        httpx.get(f"{graph['url']}/threads/{result.conversation_ids[1]}", trust_env=False).status_code == 404
    )


def test_langgraph_finds_an_interrupt_behind_a_dropped_stream(graph):
    with dropping(graph["url"], [2]) as proxy:
        asked, done = converse(graph | {"url": proxy.url, "assistant": "asking"}, ["Book it.", "Monday"])
    assert (asked.output, asked.metadata["reconnections"], done.output) == (
        "Which day?",
        1,
        "Booked for Monday.",
    )
