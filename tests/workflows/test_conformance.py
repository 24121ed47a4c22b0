"""The language means the same on real LangGraph, AutoGen and CrewAI. Only the model is scripted."""

import json
import random
import threading
import time
import zlib
from contextlib import ExitStack

import pytest
from loopback import Response, refusing, serving
from scripted_model import Reply, position
from workflow_scripts import SAMPLES, by_instructions, flow_of, instructions, sample, workflow
from workflow_targets import forker

from spanjudge.model.telemetry import STATUS_ERROR
from spanjudge.workflows import TARGETS, compile_source

pytestmark = pytest.mark.frameworks

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
MODELS = ["gpt-4o-mini", "claude-x", "gemini-x"]
TOOLS = '''
from __future__ import annotations
import asyncio, sys, time
from opentelemetry import trace
from pydantic import BaseModel

class Place(BaseModel):
    city: str

def search_logs(service: str, lines: int = 1):
    """Read a service's log."""
    with trace.get_tracer("ops").start_as_current_span("read the file"):
        return {"service": service, "lines": ["disk full 東"] * lines}

async def list_deploys():
    await asyncio.sleep(0)
    raise RuntimeError("the registry is down")

def locate(place: Place, exact=False):
    return place.city

def leave():
    sys.exit(4)

COUNT = []
def count():
    COUNT.append(1)
    return len(COUNT)

def wait():
    time.sleep(100)
'''


@pytest.fixture(scope="module")
def forkers(tmp_path_factory):
    with ExitStack() as stack:
        yield {name: stack.enter_context(forker(name, tmp_path_factory.mktemp(name))) for name in TARGETS}


@pytest.fixture
def on(forkers, tmp_path_factory):
    """Runs a workflow on one target. `replies` is a model's script, or as for `by_instructions`."""

    def run(target, source, replies=None, tools=TOOLS, **options):
        folder = tmp_path_factory.mktemp("run")
        (folder / "ops.py").write_text(tools, encoding="utf-8")
        script = replies if callable(replies) else by_instructions(replies or {})
        return forkers[target](source, script, folder, **{"OAF_TOOLS": "ops.py"} | options)

    return run


@pytest.fixture
def on_all(on):
    """Runs a workflow on each target, requires the same of all, and returns the outcomes."""

    def run(source, replies=None, **options):
        outcomes = [on(target, source, replies, **options) for target in TARGETS]
        for target, outcome in zip(TARGETS, outcomes, strict=True):
            assert meaning(outcome) == meaning(outcomes[0]), f"{target}: {source}\n{outcome.stderr}"
        return outcomes

    return run


def meaning(outcome):
    """All that a run shows, but for the order of parallel branches."""
    end = {key: outcome.end[key] for key in ("state", "error", "timed_out")}
    return outcome.code, end, outcome.by_agent, outcome.warnings, sorted(map(asked, outcome.requests))


def text_of(content):
    return content if isinstance(content, str) else "".join(block["text"] for block in content)


def asked(request):
    """The instructions, the prompt, and how far the turn has come."""
    prompt = next(message["content"] for message in request["messages"] if message["role"] == "user")
    return instructions(request), text_of(prompt), position(request)


def tool_results(request):
    results = []
    for message in request["messages"]:
        blocks = message["content"] if isinstance(message.get("content"), list) else []
        results += [block["content"] for block in blocks if block["type"] == "tool_result"]
        results += [message["content"]] if message["role"] == "tool" else []
    return results


def verdict(word, quality):
    return json.dumps({"verdict": word, "quality": quality, "blocked": False, "remarks": [word]})


FINDING = json.dumps({"severity": "4", "confidence": 1, "paged": "yes", "suspects": "db"})
TRIAGE = "Read the alert.\n  Name the services at fault and rate it."
# For each sample: its input, the model's replies, and the route and some of the state that follow.
STORIES = {
    "awkward-text": (
        {"from": "%s {x}"},
        {"Answer.": "{a} 東"},
        "first-pass FirstPass",
        {"reply-text": "{a} 東"},
    ),
    "fan-out": (
        {"patch": "p"},
        {"Find slow code.": '["slow"]', "Find unclear code.": "odd"},
        "Reader Speed Style Chair",
        {"findings": ["slow", "odd"]},
    ),
    "incident-note": (
        {"alert": "disk"},
        {TRIAGE: [Reply(calls=[("search_logs", {"service": "db"})]), FINDING]},
        "Triage Scribe",
        {"severity": 4, "paged": True, "suspects": ["db"], "note": "ok"},
    ),
    "revise-loop": (
        {"brief": "b"},
        {"Draft it.": '{"draft": "d", "rounds": 1}', "Judge it.": verdict("revise", 0.5)},
        "Author Editor " * 3 + "Escalate",
        {"rounds": 3, "remarks": ["revise"] * 3},
    ),
}


@pytest.mark.parametrize("name", sorted(path.stem for path in (SAMPLES / "valid").glob("*.oaf")))
def test_each_sample(on_all, name):
    given, replies, route, state = STORIES[name]
    for outcome in on_all(sample(name).replace("gemini-2.5-flash", "gemini-x"), replies, given=given):
        assert outcome.code == 0
        assert " ".join(outcome.route).replace("Style Speed", "Speed Style") == route
        assert outcome.state.items() >= state.items()
        # Nothing but our own progress: no banner, log or warning of the framework's.
        own = ("warning: ", *(f"{agent}: " for agent in outcome.route))
        assert [line for line in outcome.stderr.splitlines() if not line.startswith(own)] == []


def random_workflow(seed):
    """Fan-outs, joins, conditions and loops, whose agents all read and write the same variables."""
    pick = random.Random(seed)
    while True:
        names = pick.sample("ABCDEFG", pick.randint(4, 7))
        pairs = {
            (pick.choice(names[:place]), name)
            for place, name in enumerate(names[1:], 1)
            for _ in range(pick.randint(1, 2))
        }
        pairs |= {(name, "end") for name in names if pick.random() < 0.2 or name not in dict(pairs)}
        conditions = [" when x < 3", " when sum > 9", " when x > 1 and sum < 14", "", "", "", "", ""]
        edges = [f"{a} -> {b}{pick.choice(conditions)}" for a, b in sorted(pairs)]
        for _ in range(pick.choice([0, 1, 2, 2])):
            earlier, later = sorted(pick.sample(names, 2), key=names.index)
            edges.append(f"{later} -> {earlier}{pick.choice([' when sum < 12', ' when sum < 20', ''])}")
        pick.shuffle(edges)
        source = workflow(
            f"start -> {names[0]} {' '.join(edges)}",
            "x: int sum: int @reducer(add) seen: list[string] @reducer(append)",
            "max_iterations: 3",
            **dict.fromkeys(names, "inputs: [x, sum, seen] outputs: [x, sum, seen]"),
        )
        if not compile_source(source).errors:
            return source


def by_what_it_reads(request):
    """An agent that saw another state answers otherwise. Its delay mixes up the order of the branches."""
    name, prompt, _ = asked(request)
    number = zlib.crc32(f"{name}{prompt}".encode())
    time.sleep(random.random() / 50)
    return Reply(json.dumps({"x": number % 5, "sum": number % 3 + 1, "seen": [name]}))


@pytest.mark.parametrize("seed", range(24))
def test_a_random_graph(on, seed):
    source = random_workflow(seed)
    first, *others = (on(target, source, by_what_it_reads) for target in TARGETS)
    assert first.code == 0 or "max_iterations (3) is used up" in first.end["error"]
    for other in others:
        if first.code == 0:
            assert meaning(other) == meaning(first), source
        else:  # Which of a step's agents fails first, and whether the others still start, is chance.
            assert (other.code, other.state) == (1, first.state), source
            assert "max_iterations (3) is used up" in other.end["error"]


@pytest.mark.parametrize(
    ("edges", "route"),
    [
        ("A -> B A -> C B -> J C -> J when x > 5 C -> end J -> end", "ABCJ"),
        ("A -> B A -> C B -> J C -> D D -> C when x < 3 D -> J J -> end", "ABCDCDCDJ"),
        ("A -> B A -> C A -> K B -> J C -> J J -> K K -> D D -> A when x < 2 D -> end", "ABCJKD" * 2),
        ("A -> B A -> C A -> J B -> J C -> D D -> J J -> A when x < 2 J -> end", "ABCDJ" * 2),
        ("A -> B when x > 5 A -> C B -> D C -> D D -> A when x < 2 D -> end", "ACD" * 2),
        ("A -> B B -> A B -> end", "AB" * 4),
        ("A -> B A -> C B -> D C -> D D -> A D -> end", "ABCD" * 4),
        ("A -> B when x > 5 B -> end", "A"),
    ],
)
def test_joins_and_loops(on_all, edges, route):
    counter = {"D": "outputs: [x]"} if "D" in edges else {}
    source = flow_of(f"start -> A {edges}", "max_iterations: 4", "x: int @reducer(add)", **counter)
    for outcome in on_all(source, {"D": "1"}):
        assert (outcome.code, "".join(outcome.route).replace("CB", "BC")) == (0, route)


def test_a_loop_may_pass_the_frameworks_own_limits_and_fails_at_its_own(on_all):
    source = flow_of("start -> A A -> B B -> end when x > 1 B -> A", "max_iterations: 101")
    for outcome in on_all(source):
        assert (outcome.code, len(outcome.route)) == (1, 202)
        assert outcome.end["error"] == "max_iterations (101) is used up, and A would run again"


def test_parallel_agents_read_the_state_as_their_step_found_it_and_write_in_the_order_of_their_names(on_all):
    def answer(request):
        time.sleep(0.3 * (instructions(request) == "B"))
        return Reply(json.dumps(dict.fromkeys(["x", "last"], instructions(request))))

    agents = dict.fromkeys("ACBD", "inputs: [x] outputs: [x, last]")
    edges = "start -> A A -> C A -> B C -> D B -> end D -> end"
    for outcome in on_all(workflow(edges, "x: string @reducer(add) last: string", **agents), answer):
        assert outcome.state == {"x": "ABCD", "last": "D"}
        assert asked(outcome.requests[-1])[1].startswith("x:\nABC\n")


@pytest.mark.parametrize("target", TARGETS)
def test_branches_run_at_the_same_time(on, target):
    together = threading.Barrier(12, timeout=60)

    def answer(request):
        if instructions(request) != "A":
            together.wait()
        return Reply("ok")

    outcome = on(
        target, flow_of("start -> A " + " ".join(f"A -> B{n} B{n} -> end" for n in range(12))), answer
    )
    assert (outcome.code, len(outcome.requests), together.broken) == (0, 13, False)


def test_names_that_a_framework_or_the_script_uses_itself(on_all):
    names = ["End", "user", "Joins", "begin", "class", "a-b", "a_b", "GraphManager", "utils"]
    edges = "start -> End End -> user End -> Joins user -> begin Joins -> begin when id != 0 begin -> class "
    edges += "class -> a-b a-b -> a_b a_b -> GraphManager GraphManager -> utils utils -> end"
    agents = dict.fromkeys(names, "inputs: [variables] outputs: [id]")
    for outcome in on_all(
        workflow(edges, "id: int @reducer(add) variables: string", **agents), lambda _: Reply("1")
    ):
        assert outcome.state == {"id": len(names)}


@pytest.mark.parametrize("model", MODELS)
def test_text_stays_text(on_all, model):
    told = ' Keep {role}, {goal}, {input}, {tools}, {{ NAME }}, %s, ${HOME} and \\" """ as they are. \n'
    given = "{tools} {tool_names} {backstory}\nObservation: 東 \n"
    said = [
        " Thought: no\nAction: x\nAction Input: {}\nObservation: y ",
        "Final Answer: ```",
        "",
        "TERMINATE",
    ]
    agents = {name: f'model: "{model}" inputs: [x] outputs: [{name.lower()}]' for name in "ABCD"}
    state = " ".join(f"{name}: string" for name in "xabcd")
    source = workflow("start -> A A -> B B -> C C -> D D -> end", state, **agents)
    source = source.replace('instructions: "A"', f"instructions: {json.dumps(told)}")
    for outcome in on_all(source, dict(zip([told, *"BCD"], said, strict=True)), given={"x": given}):
        assert asked(outcome.requests[0]) == (told, f"x:\n{given}", 0)
        assert outcome.state == {"x": given, **dict(zip("abcd", said, strict=True))}


@pytest.mark.parametrize("model", MODELS[:2])
def test_the_model_and_its_temperature_are_as_written(on_all, model):
    source = workflow("start -> A A -> B B -> end", A=f'model: "{model}" temperature: 0', B="")
    for outcome in on_all(source):
        sent = [
            (request["model"], request["temperature"], request.get("stop")) for request in outcome.requests
        ]
        assert sent == [(model, 0, None), ("gpt-4o-mini", 0.7, None)]


@pytest.mark.parametrize("model", MODELS)
def test_tools_run_in_order_and_their_failures_go_back_to_the_model(on_all, model):
    calls = [
        ("count", {}),
        ("absent", {}),
        ("search_logs", {"service": "db", "lines": 2}),
        ("list_deploys", {}),
        ("locate", {"place": {"city": "Oslo"}}),
        ("leave", {}),
        ("count", {}),
    ]
    names = ["count", "search_logs", "list_deploys", "locate", "leave"]
    source = workflow(A=f'model: "{model}" tools: {json.dumps(names)} outputs: [x]')
    results = [
        "1",
        f"LookupError: there is no tool absent; there are: {', '.join(names)}",
        '{"service": "db", "lines": ["disk full 東", "disk full 東"]}',
        "RuntimeError: the registry is down",
        "Oslo",
        "SystemExit: 4",
        "2",
    ]
    for outcome in on_all(source, {"A": [Reply("Looking.", calls), "7"]}):
        assert (outcome.state, [event["text"] for event in outcome.of("reply")]) == (
            {"x": 7},
            ["Looking.", "7"],
        )
        assert [event["result"] for event in outcome.of("tool_result")] == results
        sent = tool_results(outcome.requests[1])
        if "gemini" in model:  # Its clients wrap each result in an object.
            assert len(sent) == len(results) and "the registry is down" in sent[3]
        else:
            assert sent == results
            assert "Read a service's log." in json.dumps(outcome.requests[0]["tools"][1])


@pytest.mark.parametrize("target", TARGETS)
def test_arguments_that_do_not_fit_are_a_failed_call(on, target):
    calls = [("search_logs", {"lines": "many"}), ("count", {})]
    outcome = on(target, workflow(A='tools: ["search_logs", "count"]'), {"A": [Reply(calls=calls), "ok"]})
    assert [event["failed"] for event in outcome.of("tool_result")] == [True, False]
    assert tool_results(outcome.requests[1])[0].startswith(
        "ValidationError: 2 validation errors for search_logs"
    )


def completions(*messages, **more):
    """An OpenAI server that gives these messages in turn, as they are."""
    choices = iter(
        [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant"} | m} for m in messages]
    )
    head = {"id": "c", "object": "chat.completion", "created": 1, "model": "local"} | more
    return serving(lambda request: Response(head | {"choices": [next(choices)]}))


@pytest.mark.parametrize("target", TARGETS)
def test_a_careless_server_with_no_usage_no_ids_and_broken_arguments(on, target):
    calls = [
        {"id": "", "type": "function", "function": {"name": "count", "arguments": arguments}}
        for arguments in ("", "{}", "{not json")
    ]
    with completions({"content": None, "tool_calls": calls}, {"content": "ok"}) as server:
        outcome = on(target, workflow(A='tools: ["count"]'), OPENAI_BASE_URL=server.url)
    assert tool_results(server.requests[1].json) == [
        "1",
        "2",
        "ValueError: the arguments are not a JSON object",
    ]
    assert len({event["id"] for event in outcome.of("tool_call")}) == 3
    assert {count for reply in outcome.of("reply") for count in reply["usage"].values()} == {None}


@pytest.mark.parametrize("target", TARGETS)
def test_cached_and_reasoning_tokens_are_counted(on, target):
    usage = {"prompt_tokens": 90, "completion_tokens": 30, "total_tokens": 120}
    usage |= {
        "prompt_tokens_details": {"cached_tokens": 64},
        "completion_tokens_details": {"reasoning_tokens": 8},
    }
    with completions({"content": "1"}, usage=usage) as server:
        (reply,) = on(target, workflow(), OPENAI_BASE_URL=server.url).of("reply")
    assert list(reply["usage"].values()) == [90, 30, 64, None, 8]


@pytest.mark.parametrize("model", MODELS[:2])
def test_an_agent_without_tools_is_told_that_it_has_none(on_all, model):
    source = workflow(A=f'model: "{model}" outputs: [x]')
    for outcome in on_all(source, {"A": [Reply(calls=[("count", {})]), "1"]}):
        assert "there is no tool count; there are: none" in tool_results(outcome.requests[1])[0]
        assert outcome.state == {"x": 1}


NATIVE_TOOLS = {
    "langgraph": "from langchain_core.tools import tool\npager = tool('page')(_page)",
    "autogen": "from autogen_core.tools import FunctionTool\npager = FunctionTool(_page, 'Wake.', 'page')",
    "crewai": "from crewai.tools import tool\npager = tool('page')(_page)",
}


@pytest.mark.parametrize("target", TARGETS)
def test_a_tool_of_the_frameworks_own_kind(on, target):
    tools = f'def _page(name: str) -> str:\n    "Wake."\n    return f"paged {{name}}"\n{NATIVE_TOOLS[target]}'
    replies = {"A": [Reply(calls=[("page", {"name": "Kim"})]), "1"]}
    outcome = on(target, workflow(A='tools: ["page"]'), replies, tools, traced=True)
    assert outcome.requests[0]["tools"][0]["function"]["description"] == "Wake."
    assert tool_results(outcome.requests[1]) == ["paged Kim"]
    assert [span.name for span in outcome.spans].count("execute_tool page") == 1


def test_a_model_that_repeats_one_call_is_stopped_at_the_languages_limit(on_all):
    replies = {"A": Reply(calls=[("search_logs", {"service": "db"})])}
    for outcome in on_all(workflow(A='tools: ["search_logs"]'), replies):
        assert (outcome.code, len(outcome.requests)) == (1, 25)
        assert all(request.get("tools") for request in outcome.requests)
        assert outcome.end["error"] == "A: the model was still calling tools after 25 replies"


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("model", MODELS)
def test_a_refused_request_fails_the_run_and_keeps_the_state_of_the_steps_before(on, target, model):
    agents = dict.fromkeys("ABCD", f'model: "{model}" outputs: [x]')
    source = flow_of("start -> A A -> B A -> C B -> D C -> D D -> end", **agents)
    replies = {"A": "1", "B": Reply("maximum context length exceeded", status=400), "C": "2"}
    outcome = on(target, source, replies)
    assert (outcome.code, outcome.state, sorted(map(instructions, outcome.requests))) == (
        1,
        {"x": 1},
        list("ABC"),
    )
    assert outcome.end["error"].startswith(f"B: the model {model} gave no answer")
    assert "context length" in outcome.end["error"]
    assert [line for line in outcome.stderr.splitlines() if line[1:3] != ": "] == [
        " ".join(f"error: {outcome.end['error']}".split())
    ]


@pytest.mark.parametrize("target", TARGETS)
def test_a_model_that_cannot_be_reached_is_exit_code_3(on, target):
    with refusing() as url:
        outcome = on(target, workflow(), OPENAI_BASE_URL=url)
    assert (outcome.code, outcome.stderr.count("\n")) == (3, 2)


def test_a_missing_key_is_exit_code_2_when_its_agents_turn_comes(on_all):
    source = workflow("start -> A A -> B B -> end", A="outputs: [x]", B='model: "claude-x"')
    for outcome in on_all(source, {"A": "1"}, ANTHROPIC_API_KEY=""):
        assert (outcome.code, outcome.state) == (2, {"x": 1})
        assert (
            outcome.end["error"] == "B: the model claude-x needs a key for anthropic: set ANTHROPIC_API_KEY"
        )


@pytest.mark.parametrize("target", TARGETS)
def test_a_local_server_gets_any_model_whatever_its_name(on, target):
    outcome = on(target, workflow(A='model: "org/Llama-3" provider: "openai"'), OPENAI_API_KEY="")
    assert (outcome.code, outcome.requests[0]["model"]) == (0, "org/Llama-3")


def test_the_answer_is_the_named_variable(on_all):
    source = workflow("start -> A A -> B B -> end", A="outputs: [x]", B="")
    assert {outcome.end["answer"] for outcome in on_all(source, {"A": "4"})} == {"ok"}
    assert {outcome.end["answer"] for outcome in on_all(source, {"A": "4"}, arguments=["--answer=x"])} == {
        "4"
    }


@pytest.mark.parametrize("target", TARGETS)
def test_the_time_out_ends_a_stuck_tool_and_keeps_the_state_and_spans(on, target):
    source = workflow(
        "start -> A A -> B B -> end", config="timeout_seconds: 5", A="outputs: [x]", B='tools: ["wait"]'
    )
    outcome = on(target, source, {"A": "5", "B": Reply(calls=[("wait", {})])}, traced=True)
    assert (outcome.code, outcome.state, outcome.end["timed_out"]) == (1, {"x": 5}, True)
    assert outcome.stderr.endswith("error: the workflow timed out after 5 s (timeout_seconds)\n")
    failed = [span.name for span in outcome.spans if span.status_code == STATUS_ERROR]
    assert failed == ["invoke_workflow W", "invoke_agent B", "execute_tool wait"]


def test_the_spans_are_the_same_and_none_is_the_frameworks_own(on_all):
    source = flow_of("start -> A A -> B A -> C B -> end C -> end", A='tools: ["search_logs"] outputs: [x]')
    replies = {"A": [Reply(calls=[("search_logs", {"service": "db"})]), "1"]}
    outcomes = on_all(source, replies, traced=True, TRACEPARENT=f"00-{TRACE}-{PARENT}-01")
    for outcome in outcomes:
        assert {(span.trace_id, span.resource.service) for span in outcome.spans} == {(TRACE, "W")}
        assert outcome.span_tree == {
            (PARENT, "invoke_workflow W"): 1,
            **{("invoke_workflow W", f"invoke_agent {name}"): 1 for name in "ABC"},
            **{(f"invoke_agent {name}", "chat gpt-4o-mini"): 1 + (name == "A") for name in "ABC"},
            ("invoke_agent A", "execute_tool search_logs"): 1,
            ("execute_tool search_logs", "read the file"): 1,
        }
        # The first six are A's turn, where nothing is parallel.
        assert [s.attributes for s in outcome.spans[:6]] == [s.attributes for s in outcomes[0].spans[:6]]
        chat, tool = outcome.spans[2].attributes, outcome.spans[3].attributes
        assert (chat["gen_ai.usage.input_tokens"], chat["gen_ai.provider.name"]) == (100, "openai")
        assert json.loads(chat["gen_ai.output.messages"])[0]["parts"][0]["id"] == tool["gen_ai.tool.call.id"]
