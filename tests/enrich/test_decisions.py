"""Structure picks the question and the answer, in any language. What only wording tells apart is a gap."""

import json

import pytest
from building import agent, built, chat, span, tool

from spanjudge.model.run import gap_names

QUESTION, ANSWER = "Is the blue kettle in stock?", "Yes, we have 12 blue kettles in the warehouse."
CALL = {"role": "assistant", "tool_calls": [{"id": "c1", "name": "stock", "arguments": {}}]}
RESULT = {"role": "tool", "tool_call_id": "c1", "content": "12"}
STREAMED = {"gen_ai.request.stream": True}
HTTP = {"http.request.method": "POST"}


def told(*messages, system=None):
    """Text is a message of the user's."""
    listed = [{"role": "user", "content": one} if isinstance(one, str) else one for one in messages]
    orders = [{"role": "system", "content": system}] if system else []
    return {"gen_ai.input.messages": json.dumps(orders + listed)}


def replied(text):
    return {"role": "assistant", "content": text}


def rules(run):
    return {name: reason.rule for name, reason in run.why.items() if name not in ("tokens", "cost")}


@pytest.mark.parametrize(
    ("shown", "reply", "output"),
    [
        (QUESTION, "Blauer Wasserkocher", ANSWER),
        (QUESTION, "青いケトルの在庫", ANSWER),
        (QUESTION, "What does it cost?\nIs there a red one?\nCan you deliver it?", ANSWER),
        (ANSWER, "Kettle availability", None),
        (ANSWER, '{"facts": []}', None),
        (ANSWER, "It is polite, and I find no fault with it.", None),
        (ANSWER, "Oui, nous en avons douze.", None),
        ("Can I cancel order 12?", "Order 12 is cancelled, and the money is on its way.", None),
        (ANSWER, report := "Our report on the stock of kettles follows here. " * 3, report),
    ],
)
def test_a_call_after_a_reply_is_a_side_call_or_the_next_stage_or_leaves_a_gap(shown, reply, output):
    root = span(None, 0, 9)
    later = chat(root, 3, reply, more=told(shown, system="Tu es."))
    run = built(root, chat(root, 1, ANSWER, more=told(QUESTION)), later)
    assert (run.input, run.output, gap_names(run)) == (QUESTION, output, [] if output else ["output"])


def test_the_stream_that_the_user_watched_is_the_answer():
    root = span(None, 0, 9)
    later = chat(
        root, 3, "Das Gespräch handelt von Kesseln.", more=told(QUESTION, replied(ANSWER), "Fasse zusammen")
    )
    assert built(root, chat(root, 1, ANSWER, more=told(QUESTION) | STREAMED), later).output == ANSWER


@pytest.mark.parametrize(("around", "output"), [(HTTP, None), ({}, "A blue one costs 30 euros.")])
def test_no_user_speaks_twice_in_one_request(around, output):
    root = span(None, 0, 9, around)
    later = chat(
        root, 3, "A blue one costs 30 euros.", more=told(QUESTION, replied(ANSWER), "And the price?")
    )
    assert built(root, chat(root, 1, ANSWER, more=told(QUESTION)), later).output == output


@pytest.mark.parametrize(
    ("reply", "output"), [("Kettles", None), (text := "In short, there are twelve.", text)]
)
def test_an_agents_name_decides_nothing(reply, output):
    root = span(None, 0, 9)
    first = agent(root, 1, 2, "researcher", QUESTION, ANSWER)
    second = agent(root, 4, 2, "title_examiner", ANSWER, reply)
    calls = [chat(first, 1, ANSWER, more=told(QUESTION)), chat(second, 4, reply, more=told(ANSWER))]
    run = built(root, first, second, *calls)
    assert run.output == output
    assert run.gap_settings == ({} if output else {"output": {"side_calls": ["title_examiner"]}})


def test_a_summary_in_the_middle_of_a_loop_is_not_the_answer_and_hides_no_result():
    root, summary = span(None, 0, 9), "The customer asked about kettles, and we are looking."
    run = built(
        root,
        chat(root, 1, ("c1", "stock", {}), more=told(QUESTION)),
        chat(root, 3, summary, more=told(f"Résume:\nuser: {QUESTION}\nassistant: stock()")),
        chat(root, 5, ANSWER, more=told(summary, CALL, RESULT)),
    )
    assert (run.input, run.output, run.tool_calls[0].result) == (QUESTION, ANSWER, "12")


def test_of_two_unrelated_prompts_neither_is_taken_for_the_question():
    root = span(None, 0, 9)
    run = built(root, chat(root, 1, "ok", more=told("quota")), chat(root, 3, ANSWER, more=told(QUESTION)))
    assert (run.input, run.output, gap_names(run)) == (None, ANSWER, ["input"])


@pytest.mark.parametrize(
    "history",
    [
        [f"<environment_context>\n/shop\n</environment_context>\n{QUESTION}"],
        [QUESTION, "<system-reminder>Be brief.</system-reminder>"],
        [QUESTION, CALL, RESULT, "<budget_left>3 turns</budget_left>"],
        [QUESTION, replied("```bash\nls\n```"), "<returncode>0</returncode>\n<output>a</output>"],
    ],
)
def test_what_a_harness_writes_in_the_users_role_is_not_the_question(history):
    assert built(chat(None, 0, ANSWER, more=told(*history))).input == QUESTION


@pytest.mark.parametrize(
    "mark", ["[Scrubbed due to 'auth']", "[Filtered]", "<masked>", "[content redacted]", "*****", "REDACTED"]
)
def test_a_redactions_mark_is_no_speech_no_id_and_no_result(mark):
    root = agent(question=mark, answer=mark, more={"session.id": mark, "user.id": mark})
    run = built(root, tool(root, 1, "stock", arguments={}, result=mark), chat(root, 3, mark, more=told(mark)))
    assert (run.input, run.output, run.conversation_id, run.user_id) == (None,) * 4
    assert {"input", "output", "tool_results"} <= set(gap_names(run))


@pytest.mark.parametrize(
    "words", ["Hidden", "[email:0123456789ab]", "[redacted:0123456789ab]", "[Masked] is a film."]
)
def test_words_that_resemble_a_mark_stay(words):
    assert built(chat(None, 0, words)).output == words


def deltas(*pieces):
    return [{"choices": [{"index": 0, "delta": piece}]} for piece in pieces]


@pytest.mark.parametrize(
    "chunks",
    [
        [replied("We have"), replied(" twelve.")],
        [replied("We"), replied("We have"), replied("We have twelve.")],
        [{"role": "model", "parts": [{"text": text}]} for text in ("We have twe", "lve.")],
        deltas({"role": "assistant"}, {"content": "We have twe"}, {"content": "lve."}),
        "\n\n".join(
            f"data: {json.dumps(one)}" for one in deltas({"content": "We have"}, {"content": " twelve."})
        ),
        [{"type": "content_block_delta", "delta": {"text": text}} for text in ("We have twe", "lve.")],
    ],
)
def test_a_streams_chunks_are_joined(chunks):
    sent = chunks if isinstance(chunks, str) else json.dumps(chunks)
    assert built(chat(None, 0, more={"gen_ai.output.messages": sent})).output == "We have twelve."


def test_a_call_that_came_in_chunks_is_whole():
    pieces = [
        {"id": "c1", "function": {"name": "stock", "arguments": '{"sku"'}},
        {"function": {"arguments": ":4}"}},
    ]
    sent = json.dumps(deltas(*({"tool_calls": [{"index": 0} | piece]} for piece in pieces)))
    (call,) = built(chat(None, 0, more={"gen_ai.output.messages": sent})).tool_calls
    assert (call.name, call.arguments) == ("stock", {"sku": 4})


@pytest.mark.parametrize(("second", "calls"), [(QUESTION, 1), ("And the red one?", 2)])
def test_one_response_id_is_one_request_unless_the_prompts_differ(second, calls):
    root, same = span(None, 0, 9), {"gen_ai.response.id": "r"}
    run = built(
        root,
        chat(root, 1, ANSWER, more=told(QUESTION) | same),
        chat(root, 3, ANSWER, more=told(second) | same),
    )
    assert (run.usage.llm_calls, run.usage.input_tokens) == (calls, 100 * calls)


def test_a_call_that_really_ran_twice_counts_twice():
    root = agent(question=QUESTION)
    runs = [tool(root, at, "refund", "c1", {}, "done") for at in (3, 5)]
    assert len(built(root, chat(root, 1, ("c1", "refund", {})), *runs).tool_calls) == 2


def test_each_value_names_its_rule_and_span():
    root = agent(question=QUESTION)
    run = built(root, call := chat(root, 1, ANSWER))
    assert rules(run) == {
        "input": "stated_input",
        "output": "last_reply",
        "status": "no_lasting_failure",
        "agent": "outermost_name",
    }
    assert (run.why["input"].span_id, run.why["output"].span_id) == (root.span_id, call.span_id)
    assert rules(built(chat(None, 0, more=told(QUESTION), error="down"))) == {
        "input": "last_user_message",
        "status": "outermost_failed",
        "agent": "service_name",
    }


@pytest.mark.parametrize(
    ("reply", "output"),
    [(f"<think>Look it up.</think>\n{ANSWER}", ANSWER), ("Yes, we ha... [truncated 31 chars]", None)],
)
def test_thoughts_and_half_an_answer_are_not_the_answer(reply, output):
    run = built(chat(None, 0, reply, more=told(QUESTION)))
    assert (run.output, gap_names(run)) == (output, [] if output else ["output"])


@pytest.mark.parametrize("answer", ["Yes.", ANSWER])
def test_a_long_summary_after_a_short_answer_is_not_taken_for_it(answer):
    root, earlier = span(None, 0, 9), "user: Hello, I have some questions about your kettles.\n" * 9
    summary = "The customer had some questions about kettles, and was told of the stock. " * 2
    later = chat(root, 3, summary, more=told(f"{earlier}user: {QUESTION}\nassistant: {answer}"))
    assert gap_names(built(root, chat(root, 1, answer, more=told(QUESTION)), later)) == ["output"]
