"""The model client, through each vendor's real SDK, against scripted servers."""

import asyncio
import json
import threading
from contextlib import aclosing
from itertools import pairwise
from typing import get_args

import pytest
from clocks import SkippingClock
from loopback import Response
from scripted_judge import MODELS, refusal, scripted_judge, settings

from spanjudge.evaluators import Context
from spanjudge.evaluators.judge import proposal
from spanjudge.evaluators.judge.reply import Listing, reply_schema
from spanjudge.experiments.model_user import MOVE_SCHEMA, REVIEW_SCHEMA
from spanjudge.findings import titles
from spanjudge.llm.client import ModelClient
from spanjudge.llm.question import Message, Question, TooLong
from spanjudge.model.errors import BadInput, SpanjudgeError, Unreachable

pytestmark = pytest.mark.usefixtures("dummy_credentials")

OPENAI, ANTHROPIC, BEDROCK, GEMINI = MODELS
HELLO = Question("Be brief.", [Message("user", "Hi")])
SCHEMA = {
    "type": "object",
    "properties": {"cities": {"type": "array", "items": {"type": "string"}, "maxItems": 3}},
    "required": ["cities"],
    "additionalProperties": False,
}
CITIES = HELLO._replace(schema=SCHEMA)


class Replies(Context):
    def __init__(self, **kept):
        self.kept = kept

    async def cached_reply(self, key):
        return self.kept.get(key)

    async def cache_reply(self, key, reply):
        self.kept[key] = reply


def with_client(work, *replies, clock=None, path="", **more):
    """What `work(client)` gives, and the requests that it made."""

    async def go(url):
        written = settings(url, **more)
        written["base_url"] += path
        async with aclosing(ModelClient(written, clock=clock or SkippingClock())) as client:
            return await work(client)

    with scripted_judge(*replies) as server:
        return asyncio.run(go(server.url)), server.requests


def asked(question, *replies, store=None, **more):
    return with_client(lambda client: client.ask(question, store), *replies, **more)


def completion(prompt_tokens=10, reason="stop"):
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": 100}
    return Response({"choices": [{"message": {"content": "Hello"}, "finish_reason": reason}], "usage": usage})


@pytest.mark.parametrize("model", MODELS)
def test_a_conversation_without_a_schema_gets_plain_text(model):
    said = [Message("user", "One"), Message("assistant", "Two"), Message("user", "Three")]
    reply, (request,) = asked(Question("", said), "Four", model=model)
    turns = request.json.get("messages") or request.json["contents"]
    assert [turn["role"] for turn in turns] == ["user", "model" if model == GEMINI else "assistant", "user"]
    assert all(message.content in json.dumps(turn) for message, turn in zip(said, turns, strict=True))
    assert not any(word in request.body.lower() for word in (b"tool", b"json", b"system"))
    assert (reply.text, reply.usage.input_tokens) == ("Four", 1000)


def test_the_keys_of_stored_replies_and_fingerprints_stay_as_released():
    client = ModelClient({"model": "ollama:small"})
    store = Replies(**{"13db9355543a9448d540aa089c276ad0": {"text": "Hello", "usage": {}}})
    question = HELLO._replace(schema={"type": "object"})
    assert asyncio.run(client.cached(question, store)).text == "Hello"
    assert client.identity == ["ollama:small", "http://127.0.0.1:11434/v1", None, 4096, 100_000]
    thinker = ModelClient({"model": "ollama:small", "effort": "high"})
    assert thinker.identity != client.identity and not asyncio.run(thinker.cached(question, store))


@pytest.mark.parametrize(
    ("model", "status"), [(OPENAI, 429), (ANTHROPIC, 529), (BEDROCK, 429), (GEMINI, 503)]
)
def test_throttling_is_waited_out_for_minutes(model, status):
    clock = SkippingClock()
    reply, _ = asked(
        HELLO,
        lambda _: "Hello" if clock.ahead > 200 else refusal(status, "Slow down"),
        model=model,
        clock=clock,
    )
    assert reply.text == "Hello" and 200 < clock.ahead < 300


def test_throttling_slows_all_calls_and_they_speed_up_again():
    clock, arrivals, together = SkippingClock(), [], threading.Barrier(8, timeout=30)

    def respond(request):
        arrivals.append(clock.ahead)
        if len(arrivals) <= 8 or b"Last" in request.body:
            together.wait()
        return "Hello" if clock.ahead > 60 else refusal(429, "Slow down")

    async def work(client):
        await asyncio.gather(*(client.ask(HELLO) for _ in range(60)))
        return await asyncio.gather(*(client.ask(HELLO._replace(system="Last")) for _ in range(8)))

    replies, _ = with_client(work, respond, concurrency=8, clock=clock)
    throttled = [at for at in arrivals if at <= 60]
    assert len(replies) == 8 and len(throttled) <= 8 + 4 + 2 + 6
    assert all(later > earlier for earlier, later in pairwise(throttled[14:]))


def test_throttling_without_end_fails_once_slowly_and_then_quickly():
    clock = SkippingClock()

    async def work(client):
        waited = []
        for _ in range(2):
            with pytest.raises(Unreachable, match=r"answered 503: Busy \(throttled for over 5 minutes\)"):
                await client.ask(HELLO)
            waited.append(clock.ahead)
        return waited

    (first, second), _ = with_client(work, refusal(503, "Busy"), clock=clock)
    assert 300 <= first < 400 and second - first < 5


def test_an_account_without_credit_is_not_waited_for():
    clock = SkippingClock()
    broke = Response({"error": {"code": "insufficient_quota", "message": "You exceeded your quota"}}, 429)
    with pytest.raises(Unreachable, match="4 attempts"):
        asked(HELLO, broke, clock=clock)
    assert clock.ahead < 5


def test_googles_pause_is_read_from_the_body():
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "37s"}]
    busy, clock = (
        Response({"error": {"code": 429, "message": "Quota", "details": details}}, 429),
        SkippingClock(),
    )
    asked(HELLO, busy, "Hello", model=GEMINI, clock=clock)
    assert clock.pauses == [pytest.approx(37, abs=1)]


def test_a_cancelled_call_gives_up_its_place():
    release = threading.Event()

    async def work(client):
        calls = [asyncio.create_task(client.ask(HELLO)) for _ in range(3)]
        await asyncio.to_thread(arrived.wait, 30)
        for call in calls:
            call.cancel()
        await asyncio.wait(calls)
        release.set()
        return await client.ask(HELLO)

    arrived = threading.Event()
    reply, requests = with_client(
        work, lambda _: arrived.set() or (release.wait(30) and "Hello"), concurrency=1
    )
    assert (reply.text, len(requests)) == ("Hello", 2)


@pytest.mark.parametrize(
    ("model", "counted", "is_cut"),
    [
        (OPENAI, 2050, True),
        ("ollama:x", 4096, True),
        (OPENAI, 4096, False),
        ("ollama:x", 4500, False),
        (OPENAI, 9, False),
    ],
)
def test_a_prompt_that_the_server_cut_is_too_long_and_is_not_cached(model, counted, is_cut):
    question, store = Question("", [Message("user", "The order was sent on Monday. " * 600)]), Replies()
    if is_cut:
        with pytest.raises(TooLong, match=f"read only {counted:,} tokens"):
            asked(question, completion(counted), model=model, store=store)
    else:
        asked(question, completion(counted), model=model, store=store)
    assert len(store.kept) == (not is_cut)


@pytest.mark.parametrize(
    "text", ["-" * 90_000, "आपका ऑर्डर सोमवार को भेजा गया " * 300], ids=["a rule", "Hindi"]
)
def test_text_that_takes_few_tokens_is_not_taken_for_cut(text):
    assert asked(Question("", [Message("user", text)]), completion(2000))[0].text == "Hello"


def test_a_stored_reply_to_a_cut_prompt_is_not_used():
    question, store = Question("", [Message("user", "The order was sent on Monday. " * 600)]), Replies()

    async def work(client):
        await client.ask(question, store)
        (kept,) = store.kept.values()
        kept["usage"]["input_tokens"] = 2050
        return await client.ask(question, store)

    assert not with_client(work, completion(4500))[0].cached


def test_a_model_that_thinks_long_gets_more_room_unless_the_limit_is_stated():
    def thinker(request):
        return completion(reason="length" if request.json["max_tokens"] < 9000 else "stop")

    async def twice(client):
        return [await client.ask(HELLO) for _ in range(2)]

    replies, requests = with_client(twice, thinker)
    assert [request.json["max_tokens"] for request in requests] == [4096, 16384, 16384]
    assert [(reply.cut_off, reply.usage.output_tokens) for reply in replies] == [(False, 200), (False, 100)]
    assert asked(HELLO, thinker, max_tokens=4096)[0].cut_off
    assert asked(HELLO, thinker, refusal(400, "max_tokens is too large"))[0].cut_off


def test_running_out_of_room_may_be_a_refusal():
    full = refusal(400, "Could not finish the message because max_tokens or model output limit was reached.")
    reply, requests = asked(HELLO, full, "Hello")
    assert (reply.text, [request.json["max_tokens"] for request in requests]) == ("Hello", [4096, 16384])
    assert asked(HELLO, full)[0].cut_off


def test_content_may_be_a_list_of_thinking_and_text():
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    message = {"content": [thinking, {"type": "text", "text": "Hello"}]}
    assert asked(HELLO, Response({"choices": [{"message": message}]}))[0].text == "Hello"


@pytest.mark.parametrize("model", MODELS)
def test_every_schema_of_ours_passes_each_sdk(model):
    verdicts = [reply_schema(2, lists) for lists in (None, *get_args(Listing))]
    for schema in (*verdicts, proposal._SCHEMA, titles._SCHEMA, MOVE_SCHEMA, REVIEW_SCHEMA):
        reply, (request,) = asked(HELLO._replace(schema=schema), {"fine": True}, model=model)
        assert json.loads(reply.text) == {"fine": True}
        assert all(f'"{key}"'.encode() in request.body for key in schema["properties"])


def test_a_request_that_boto3_refuses_is_not_called_bedrocks_answer():
    with pytest.raises(SpanjudgeError, match="Parameter validation failed") as raised:
        asked(HELLO._replace(schema={"enum": ("a",)}), "Hello", model=BEDROCK)
    assert "answered" not in str(raised.value)


@pytest.mark.parametrize("model", MODELS)
def test_the_effort_reaches_each_api(model):
    _, (request,) = asked(HELLO, "Hello", model=model, effort="low")
    assert b'"low"' in request.body.lower()


def test_gemini_3_keeps_its_own_temperature_unless_one_is_stated():
    _, (request,) = asked(HELLO, "Hello", model="gemini:gemini-3-pro")
    assert b"temperature" not in request.body and request.path.startswith("/v1beta/")
    assert b"temperature" in asked(HELLO, "Hello", model="gemini:gemini-3-pro", temperature=0)[1][0].body


def test_geminis_bare_refusal_of_a_schema_drops_its_limits_only_if_that_helps():
    bare = refusal(400, "Request contains an invalid argument.")

    async def work(client):
        with pytest.raises(BadInput):
            await client.ask(CITIES)
        return [await client.ask(CITIES) for _ in range(2)]

    _, requests = with_client(work, bare, bare, bare, bare, {"cities": []}, model=GEMINI)
    assert [b"maxItems" in request.body for request in requests] == [True, False, False, True, False, False]
    assert b"cities" in requests[-1].body


@pytest.mark.parametrize("model", [ANTHROPIC, BEDROCK])
def test_tools_are_strict_where_they_can_be_and_a_list_in_a_string_is_read(model):
    reply, (strict, lax) = asked(
        CITIES, refusal(400, "strict is not supported"), {"cities": '["Köln"]'}, model=model
    )
    assert b'"strict"' in strict.body and b"maxItems" not in strict.body and b'"strict"' not in lax.body
    assert json.loads(reply.text) == {"cities": ["Köln"]}


def test_nova_gets_a_schema_that_it_takes_and_its_broken_tool_call_is_retried():
    broken = refusal(424, "Model produced invalid sequence as part of ToolUse")
    _, (_, request) = asked(CITIES, broken, {"cities": []}, model="bedrock:us.amazon.nova-pro-v1:0")
    (tool,) = request.json["toolConfig"]["tools"]
    assert set(tool["toolSpec"]["inputSchema"]["json"]) == {"type", "properties", "required"}


@pytest.mark.parametrize("path", ["/dep", "/dep/", "/dep/chat/completions"])
def test_an_azure_address_keeps_its_query_last(path):
    _, (request,) = asked(HELLO, "Hello", path=f"{path}?api-version=2024-10-21", api_key="k")
    assert (request.path, request.headers["api-key"]) == (
        "/v1/dep/chat/completions?api-version=2024-10-21",
        "k",
    )
