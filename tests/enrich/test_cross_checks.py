"""Evidence that contradicts itself, or that only looks like speech, gives the right value or a gap."""

import json

import pytest
from building import agent, built, chat, nanos, said, span, tool

from spanjudge.model.run import gap_names
from spanjudge.model.telemetry import Event, Scope

QUESTION, ANSWER = "Is the blue kettle in stock?", "Yes, we have 12 blue kettles in the warehouse."
FOUND = "Blue kettle: 12 in the warehouse."
FILLED = f"Use the context.\n{FOUND}\nQuestion: {QUESTION}"
REPLY = {"role": "assistant", "content": ANSWER}


def asked(text=QUESTION, *later, system=None):
    orders = [{"role": "system", "content": system}] if system else []
    return {"gen_ai.input.messages": json.dumps([*orders, {"role": "user", "content": text}, *later])}


def inferred(parent, at, kind, attributes):
    return span(parent, at, attributes={"openinference.span.kind": kind} | attributes)


def responded(response=None, parent=None, prompt=QUESTION, **more):
    """A model call whose attributes hold only the words and the plain counts of its response."""
    attributes = {
        "llm.model_name": "gpt-4o",
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": prompt,
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.content": ANSWER,
        "llm.token_count.prompt": 100,
        "llm.token_count.completion": 20,
        "output.value": response and json.dumps(response),
    }
    return inferred(parent, 3, "LLM", attributes | more)


def raised(kind, **more):
    return [Event("exception", nanos(4), {"exception.type": kind, "exception.message": "stop"} | more)]


@pytest.mark.parametrize(
    "call",
    [
        chat(None, 0, ANSWER, more=asked() | {"gen_ai.response.finish_reasons": ["tool_calls"]}),
        chat(None, 0, more=asked() | {"gen_ai.output.messages": [REPLY | {"finish_reason": "tool_call"}]}),
        responded({"choices": [{"finish_reason": "tool_calls", "message": REPLY}]}),
        responded(REPLY | {"stop_reason": "tool_use"}),
    ],
)
def test_a_finish_reason_that_says_tool_calls_with_none_seen_is_a_gap(call):
    run = built(call)
    assert (run.output, gap_names(run)) == (None, ["output", "tool_calls"])
    assert "OTEL_" not in str(run.gaps) and "OPENINFERENCE_" not in str(run.gaps)


@pytest.mark.parametrize(
    "call",
    [
        chat(None, 0, '<tool_call>\n{"name": "stock", "arguments": {}}\n</tool_call>', more=asked()),
        chat(None, 0, '{"name": "stock", "parameters": {"sku": 1}}', more=asked()),
        responded(REPLY | {"usage": {"server_tool_use": {"web_search_requests": 2}}}),
        responded({"choices": [{"message": REPLY | {"annotations": [{"type": "url_citation"}]}}]}),
    ],
)
def test_signs_of_a_call_never_prove_that_none_ran(call):
    assert gap_names(built(call)) in (["tool_calls"], ["tool_calls", "cost"])


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (chat(None, 0, '[{"toolUse": {"toolUseId": "c1", "name": "stock", "input": {}}}]'), "stock"),
        (chat(None, 0, '[{"id": "c1", "type": "function", "function": {"name": "stock"}}]'), "stock"),
        (
            responded({"candidates": [{"groundingMetadata": {"webSearchQueries": ["kettle"]}}]}),
            "google_search",
        ),
        (responded({"choices": [{"message": REPLY | {"executed_tools": [{"type": "python"}]}}]}), "python"),
    ],
)
def test_calls_outside_their_usual_place_are_found(call, name):
    assert [one.name for one in built(call).tool_calls] == [name]


@pytest.mark.parametrize("recorded", [["Let me check."], [("c1", "stock", {})]])
def test_a_call_that_only_the_next_history_shows_is_found_once(recorded):
    calls = {"c1": "stock", "c2": "wipe"}
    history = asked(
        QUESTION,
        {"role": "assistant", "tool_calls": [{"id": key, "name": name} for key, name in calls.items()]},
        *({"role": "tool", "tool_call_id": key, "content": "ok"} for key in calls),
    )
    root = span(None, 0, 9)
    requests = [
        chat(root, 1, *recorded, more=asked()),
        *(chat(root, at, ANSWER, more=history) for at in (3, 5)),
    ]
    assert [(call.name, call.state) for call in built(root, *requests).tool_calls] == [
        ("stock", "done"),
        ("wipe", "done"),
    ]


@pytest.mark.parametrize(
    ("usage", "counts"),
    [
        ({"usage": {"input_tokens": 100, "output_tokens": 20, "cache_read_input_tokens": 40}}, (140, 20, 40)),
        (
            {
                "usage": {
                    "inputTokens": 100,
                    "outputTokens": 20,
                    "cacheWriteInputTokens": 9,
                    "totalTokens": 129,
                }
            },
            (109, 20, None),
        ),
        (
            {"usage": {"prompt_tokens": 100, "completion_tokens": 20, "cache_read_input_tokens": 40}},
            (100, 20, 40),
        ),
        (
            {"usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 20, "thoughtsTokenCount": 7}},
            (100, 27, 0),
        ),
        ({"usage": {"prompt_tokens": 50, "completion_tokens": 10}}, (100, 20, None)),
    ],
)
def test_tokens_that_only_the_vendors_response_shows_are_counted(usage, counts):
    used = built(responded(REPLY | usage)).usage
    assert (used.input_tokens, used.output_tokens, used.cache_read_tokens) == counts


@pytest.mark.parametrize(("tokens", "total"), [((100, 0), None), ((0, 20), None), ((100, 20), 900)])
def test_counts_that_cannot_be_true_leave_the_cost_unknown(tokens, total):
    run = built(chat(None, 0, ANSWER, tokens=tokens, more=asked() | {"gen_ai.usage.total_tokens": total}))
    assert (run.usage.cost_usd, gap_names(run)) == (None, ["tokens", "cost"])


@pytest.mark.parametrize(
    ("model", "provider"),
    [("llama.cpp:deepseek-r1", None), ("deepseek-r1", "llama_cpp"), ("deepseek-r1:7b", "openai")],
)
def test_a_model_that_one_runs_oneself_has_no_listed_price(model, provider):
    run = built(chat(None, 0, ANSWER, model=model, more=asked() | {"gen_ai.system": provider}))
    assert (run.usage.cost_usd, gap_names(run)) == (None, ["cost"])


def test_a_routers_prompt_is_not_the_question():
    root = span(None, 0, 9)
    router = chat(root, 1, "inventory", more=asked(f"Classify this message: {QUESTION}"))
    run = built(root, router, chat(root, 3, ANSWER, more=asked()))
    assert (run.input, run.steps[0].content, run.output) == (QUESTION, QUESTION, ANSWER)


@pytest.mark.parametrize(
    ("query", "found", "question", "texts"),
    [
        (QUESTION, {"ids": [["d"]], "documents": [[FOUND]]}, QUESTION, [FOUND]),
        (QUESTION, {"retrievalResults": [{"content": {"text": FOUND}}]}, QUESTION, [FOUND]),
        (QUESTION, {"matches": [{"id": "d", "metadata": {"text": FOUND}}]}, QUESTION, [FOUND]),
        (QUESTION, [{"id": "d"}], QUESTION, [None]),
        ("blue kettle", [FOUND], None, [FOUND]),
    ],
)
def test_neither_a_filled_template_nor_keywords_are_the_question(query, found, question, texts):
    root = span(None, 0, 9)
    search = inferred(root, 1, "RETRIEVER", {"input.value": query, "output.value": json.dumps(found)})
    run = built(root, search, responded(parent=root, prompt=FILLED))
    assert (run.input, [document.content for document in run.documents]) == (question, texts)
    assert bool(run.gap("input")) == (question is None)


def test_a_templates_variables_name_the_question():
    variables = {"llm.prompt_template.variables": json.dumps({"context": FOUND, "question": QUESTION})}
    assert built(responded(prompt=FILLED, **variables)).input == QUESTION


def test_a_vector_stores_hits_are_documents():
    hit = {
        "db.query.result.id": "d",
        "db.query.result.score": 0.5,
        "db.query.result.metadata": str({"text": FOUND}),
    }
    root, scope = agent(question=QUESTION), Scope("opentelemetry.instrumentation.pinecone")
    run = built(root, span(root, 1, scope=scope, events=[Event("db.query.result", nanos(1), hit)]))
    assert [(found.id, found.content, found.score) for found in run.documents] == [("d", FOUND, 0.5)]


@pytest.mark.parametrize(
    "printed",
    [
        *("[object Object]", "UserMessage{content='Hi'}", "[UserMessage { name = null }]", "map[role:user]"),
        *("shop.Request(text='Hi')", "(Request(id=1),)", "com.shop.Request@1f2e", "<not serializable>"),
        *('{ "messages": [ { "role": "us', '{\n    "messages": [', "Microsoft.Extensions.AI.ChatMessage[]"),
    ],
)
def test_a_printed_object_or_cut_json_is_not_speech(printed):
    chain = span(
        None, 0, 9, {"openinference.span.kind": "CHAIN", "input.value": printed, "output.value": printed}
    )
    run = built(chain, responded(parent=chain))
    assert (run.input, run.output) == (QUESTION, ANSWER)


@pytest.mark.parametrize("kind", ["langgraph.errors.GraphInterrupt", "ApprovalRequired"])
def test_a_pause_is_known_by_its_exception_under_any_instrumentation(kind):
    root = agent(question=QUESTION)
    waits = tool(root, 3, "refund", "c1", {}, error="stop", events=raised(kind))
    run = built(root, chat(root, 1, ("c1", "refund", {})), waits)
    assert (run.stop_reason, [call.state for call in run.tool_calls]) == ("paused", ["pending"])


@pytest.mark.parametrize(
    ("root", "ending"),
    [
        (
            agent(question=QUESTION, events=raised("ValueError", **{"exception.escaped": True})),
            ("error", None),
        ),
        (agent(question=QUESTION, events=raised("TaskCanceledException"), error="stop"), ("ok", "cancelled")),
        (span(None, 0, 9, {"http.response.status_code": 499}), ("ok", "cancelled")),
    ],
)
def test_words_before_a_run_broke_off_are_no_answer(root, ending):
    run = built(root, chat(root, 1, "Yes, we", more={"gen_ai.input.messages": said("user", QUESTION)}))
    assert (run.status, run.stop_reason, run.output) == (*ending, None)
