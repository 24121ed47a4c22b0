"""What holds for every connector, shown with an agent of each type that misbehaves on request."""

import asyncio
import json
import time
from dataclasses import dataclass

import aws_events
import pytest
from calling import TRACEPARENT, call, using
from loopback import Response, refusing, serving, sse
from processes import have_ended

from spanjudge.connectors import Context


@dataclass
class Protocol:
    """A whole answer is `start + end`. `start` holds a call of the tool "look", where the protocol can."""

    settings: dict
    start: bytes
    end: bytes
    bad_json: bytes
    filler: bytes
    content_type: str = "text/event-stream"
    shows_steps: bool = True


def line(event):
    return json.dumps(event).encode() + b"\n"


def delta(**fields):
    return sse({"choices": [{"delta": fields}]})


ASKED = {"type": "human", "id": "1", "content": "Hello"}
LOOKED = {"type": "ai", "id": "2", "content": "", "tool_calls": [{"id": "c", "name": "look", "args": {}}]}
USED = {"role": "assistant", "content": [{"toolUse": {"toolUseId": "c", "name": "look", "input": {}}}]}
PLAIN_JSON = (b'{"output": ', b'"fine"}', b"{oops", b" " * 4096, "application/json", False)
WEB = {
    "ag-ui": Protocol(
        {"type": "ag-ui"},
        sse({"type": "TOOL_CALL_START", "toolCallId": "c", "toolCallName": "look"}),
        sse({"type": "TEXT_MESSAGE_CHUNK", "messageId": "m", "delta": "fine"})
        + sse({"type": "RUN_FINISHED"}),
        sse("{oops"),
        sse({"type": "TEXT_MESSAGE_CHUNK", "messageId": "m", "delta": "y" * 4096}),
    ),
    "langgraph": Protocol(
        {"type": "langgraph"},
        sse({"messages": [ASKED]}, "values") + sse({"messages": [ASKED, LOOKED]}, "values"),
        sse({"messages": [ASKED, LOOKED, {"type": "ai", "id": "3", "content": "fine"}]}, "values"),
        sse("{oops", "values"),
        sse({"messages": [ASKED, LOOKED], "padding": "y" * 4096}, "values"),
    ),
    "langgraph-invoke": Protocol({"type": "langgraph"}, *PLAIN_JSON),
    "http": Protocol({"type": "http"}, *PLAIN_JSON),
    "openai": Protocol(
        {"type": "openai"},
        delta(tool_calls=[{"index": 0, "id": "c", "function": {"name": "look", "arguments": "{}"}}]),
        delta(content="fine") + sse("[DONE]"),
        sse("{oops"),
        delta(content="y" * 4096),
    ),
    "bedrock": Protocol(
        {"type": "strands", "agent_id": "AGENT"},
        aws_events.orchestration(aws_events.function_call("look")),
        aws_events.chunk(b"fine"),
        aws_events.frame("chunk", b"{oops"),
        aws_events.chunk(b"y" * 4096),
        "application/vnd.amazon.eventstream",
    ),
    "agentcore": Protocol(
        {"type": "strands", "runtime_arn": "arn:aws:bedrock-agentcore:eu-west-1:123456789012:runtime/a"},
        sse({"message": USED}),
        sse({"message": {"role": "assistant", "content": [{"text": "fine"}]}}),
        sse("{oops"),
        sse({"event": {"contentBlockDelta": {"delta": {"text": "y" * 4096}}}}),
    ),
}
PROGRAMS = {
    "command": Protocol({"type": "command", "output": "json"}, *PLAIN_JSON),
    "claude-code": Protocol(
        {"type": "claude-code"},
        line(
            {"type": "assistant", "message": {"content": [{"type": "tool_use", "id": "c", "name": "look"}]}}
        ),
        line({"type": "result", "subtype": "success", "result": "fine"}),
        b"{oops\n",
        b"y" * 4096,
    ),
}
PROGRAM = """
cd "$(dirname "$0")"
echo "$TRACEPARENT" >> calls
if [ "$THEN" = hang ]; then
    sleep 60 & child=$!
    setsid sleep 60 & echo $$ $child $! > pids
fi
cat body
touch spoke
case "$THEN" in
    hang) wait;;
    repeat) head -c 100000000 /dev/zero | tr '\\0' ' ';;
    cut) echo "out of memory" >&2; exit 7;;
esac
"""


class WebAgent:
    def __init__(self, name, server):
        self.name, self.protocol, self.server = name, WEB[name], server

    def at(self, url):
        if self.protocol.settings["type"] == "strands":
            return self.protocol.settings | {"endpoint_url": url}
        return self.protocol.settings | {"url": url + ("/invoke" if self.name.endswith("invoke") else "")}

    def sending(self, body, then="end"):
        keep_alive = aws_events.frame("ping", b"") if self.name == "bedrock" else b"\n"

        def chunks():
            yield body
            self.spoke = True
            for _ in range({"hang": 2_000, "repeat": 100_000}.get(then, 0)):
                time.sleep(0.01 if then == "hang" else 0)
                yield keep_alive if then == "hang" else self.protocol.filler

        self.spoke = False
        self.server.respond = lambda _: Response(chunks(), 200, self.protocol.content_type, cut=then == "cut")
        return self.at(self.server.url)

    def traceparents(self):
        return [request.headers["traceparent"] for request in self.server.requests]

    def was_ended(self):
        return self.server.hung_up.wait(10)


class ProgramAgent:
    def __init__(self, name, folder):
        self.name, self.protocol, self.folder = name, PROGRAMS[name], folder
        (folder / "agent.sh").write_text(PROGRAM)

    def sending(self, body, then="end"):
        (self.folder / "body").write_bytes(body)
        return self.protocol.settings | {
            "command": ["sh", str(self.folder / "agent.sh")],
            "env": {"THEN": then},
        }

    @property
    def spoke(self):
        return (self.folder / "spoke").exists()

    def traceparents(self):
        return (self.folder / "calls").read_text().splitlines()

    def was_ended(self):
        return have_ended((self.folder / "pids").read_text().split())


@pytest.fixture
def agent(request, tmp_path, monkeypatch):
    if request.param in PROGRAMS:
        yield ProgramAgent(request.param, tmp_path)
        return
    aws_events.use_dummy_keys(monkeypatch, tmp_path)
    with serving(None) as server:
        yield WebAgent(request.param, server)


every_agent = pytest.mark.parametrize("agent", [*WEB, *PROGRAMS], indirect=True)
every_web_agent = pytest.mark.parametrize("agent", WEB, indirect=True)
every_program = pytest.mark.parametrize("agent", PROGRAMS, indirect=True)


def assert_kept_the_call(agent, result):
    if agent.protocol.shows_steps:
        assert [step.tool_name for step in result.trajectory if step.type == "action"] == ["look"]


@every_agent
def test_trace_context_goes_out_and_the_conversation_is_recorded(agent):
    settings = agent.sending(agent.protocol.start + agent.protocol.end)
    result = call(settings, traceparent=TRACEPARENT, conversation_id="ours")
    assert (result.status, result.error) == ("ok", None)
    assert "fine" in result.model_dump_json(include={"output", "trajectory"})
    assert agent.traceparents() == [TRACEPARENT]
    assert "ours" in result.conversation_ids


@every_agent
def test_a_time_out_ends_the_agent_and_keeps_what_it_did(agent):
    async def execute(connector):
        if connector.type == "strands":
            await connector.check()  # boto3 is slow to start.
        return await connector.execute("Hello")

    for seconds in (0.25, 5):  # A busy machine needs longer to start the agent.
        result = using(agent.sending(agent.protocol.start, "hang") | {"timeout": seconds}, execute)
        if agent.spoke and (result.trajectory or not agent.protocol.shows_steps):
            break
    assert result.status == "timeout"
    assert f"timed out after {seconds} s" in result.error
    assert_kept_the_call(agent, result)
    assert agent.was_ended()


@every_agent
def test_cancelling_ends_the_agent_and_hands_over_what_it_did(agent):
    partial = []

    async def cancel(connector):
        task = asyncio.create_task(connector.execute("Hello", Context(on_cancel=partial.append)))
        while not agent.spoke and not task.done():
            await asyncio.sleep(0.01)
        for _ in range(20):
            await asyncio.sleep(0.005)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    using(agent.sending(agent.protocol.start, "hang"), cancel)
    (result,) = partial
    assert (result.status, result.error, result.stop_reason) == ("ok", None, "cancelled")
    assert_kept_the_call(agent, result)
    assert agent.was_ended()


@every_agent
def test_bad_json_is_named(agent):
    result = call(agent.sending(agent.protocol.start + agent.protocol.bad_json))
    assert result.status == "error"
    assert "not valid JSON" in result.error and "oops" in result.error
    assert_kept_the_call(agent, result)


@every_agent
def test_invalid_utf8_is_named(agent):
    end = agent.protocol.end.replace(b"fine", b"fin\xff")
    result = call(
        agent.sending(agent.protocol.start + (aws_events.chunk(b"\xff") if agent.name == "bedrock" else end))
    )
    assert (result.status, result.error) == ("error", "the output is not valid UTF-8 (byte 0xff)")
    assert_kept_the_call(agent, result)


@every_agent
def test_an_endless_output_is_stopped_at_the_limit(agent):
    result = call(agent.sending(agent.protocol.start, "repeat") | {"max_output_mb": 1})
    assert (result.status, result.error) == ("error", "the output passed the limit of 1 MB (`max_output_mb`)")
    assert len(result.model_dump_json()) < 300_000
    assert_kept_the_call(agent, result)


@every_web_agent
def test_a_cut_stream_is_named_and_the_agent_is_not_called_again(agent):
    result = call(agent.sending(agent.protocol.start, "cut"))
    assert result.status == "error" and "cut off" in result.error
    assert_kept_the_call(agent, result)
    assert len(agent.server.requests) == 1


@every_agent
def test_an_answer_that_stops_in_mid_event_is_no_success(agent):
    result = call(agent.sending(agent.protocol.start + agent.protocol.end[: len(agent.protocol.end) // 2]))
    assert result.status == "error"
    assert "cut off" in result.error or "not valid JSON" in result.error


@every_web_agent
@pytest.mark.parametrize("status", [401, 503])
def test_a_refusal_is_named_and_not_tried_again(agent, status):
    agent.server.respond = lambda _: Response({"message": "not today"}, status)
    result = call(agent.at(agent.server.url))
    assert result.status == "error"
    assert f"HTTP {status}" in result.error and "not today" in result.error
    assert len(agent.server.requests) == 1


@every_web_agent
def test_a_server_that_hangs_up_is_not_called_again(agent):
    agent.server.respond = lambda _: None
    assert "closed the connection without an answer" in call(agent.at(agent.server.url)).error
    assert len(agent.server.requests) == 1


@every_web_agent
def test_a_refused_connection_is_named_without_the_password(agent):
    with refusing() as url:
        result = call(agent.at(url.replace("//", "//user:hunter2@")))
    assert result.status == "error"
    assert url in result.error and "connection refused" in result.error
    assert "hunter2" not in result.error


@every_program
def test_a_non_zero_exit_is_named_with_its_last_words(agent):
    result = call(agent.sending(agent.protocol.start, "cut"))
    assert result.status == "error" and result.error.endswith("exited with code 7: out of memory")
    assert_kept_the_call(agent, result)
    assert len(agent.traceparents()) == 1


@every_program
def test_a_missing_program_is_named(agent):
    result = call(agent.protocol.settings | {"command": "no-such-agent-program"})
    assert result.error == "the program 'no-such-agent-program' was not found on PATH"


@every_agent
def test_calls_at_once_do_not_mix(agent):
    async def many(connector):
        return await asyncio.gather(*(connector.execute("Hello") for _ in range(6)))

    settings = agent.sending(agent.protocol.start + agent.protocol.end)
    first, *others = using(settings, many)
    assert first.status == "ok"
    assert all((other.output, other.trajectory) == (first.output, first.trajectory) for other in others)
