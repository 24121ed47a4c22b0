"""Independent requests in one trace are runs of their own. A team, a loop and a conversation are one."""

import json
import random

import pytest
from building import TRACE, agent, chat, log, span, tool

from spanjudge.enrich.build import build_run
from spanjudge.enrich.settings import EnrichSettings
from spanjudge.enrich.structure.parts import trace_parts
from spanjudge.model.evidence import Evidence

TALKS = [
    ("What does a chain cost?", "A chain costs 18 euros, fitted."),
    ("Can I cancel order 12?", "Order 12 is cancelled, and the money is on its way."),
]
SERVER = 2


def runs(spans, logs=(), **sender):
    settings = EnrichSettings(senders={"*": sender} if sender else {})
    parts = trace_parts(Evidence(spans, list(logs)), settings.senders)
    return [build_run(TRACE, part, settings) for part in parts.values()]


def talks(spans, **sender):
    return [(run.input, run.output) for run in runs(spans, **sender)]


def answered(parent, at, question, answer, history=()):
    messages = [*history, {"role": "user", "content": question}]
    return chat(parent, at, answer, more={"gen_ai.input.messages": json.dumps(messages)})


def batch(key=None, kind=0, root=None, pairs=TALKS):
    spans = [top := span(None, 0, 20, root)]
    for at, pair in enumerate(pairs):
        request = span(top, 5 * at, 4, key and {key: f"id-{at}"}, name="ticket", kind=kind)
        spans += [request, answered(request, 5 * at + 1, *pair)]
    return spans


@pytest.mark.parametrize(
    "spans",
    [
        batch("user.id"),
        batch("session.id"),
        batch(kind=SERVER),
        batch("user.id", root={"openinference.span.kind": "CHAIN", "input.value": "all tickets"}),
        batch("user.id")[1:],
    ],
)
def test_ids_or_requests_tell_runs_apart_in_any_order(spans):
    assert talks(spans) == talks(random.Random(1).sample(spans, len(spans))) == TALKS


def test_two_users_who_ask_the_same_are_two_runs():
    assert [run.user_id for run in runs(batch("user.id", pairs=TALKS[:1] * 2))] == ["id-0", "id-1"]


def test_without_ids_it_is_a_gap_until_the_settings_name_the_span():
    (run,) = runs(spans := batch())
    assert (run.output, run.gap_settings) == (None, {"output": {"runs": ["ticket"]}})
    assert talks(spans, runs=["ticket"]) == TALKS
    assert talks(batch("acme.customer"), fields={"user_id": "acme.customer"}) == TALKS


def test_a_run_keeps_its_tools_logs_and_key():
    spans = batch("user.id")
    keys = [*trace_parts(Evidence(spans), {})]
    spans += [tool(spans[3], 5, "cancel"), span(spans[3], 5, name="SELECT")]
    found = runs(spans, [log(spans[-1], 5, "note")])
    assert [(len(run.tool_calls), run.span_count, run.log_count) for run in found] == [(0, 2, 0), (1, 4, 1)]
    assert [*trace_parts(Evidence(spans), {})] == keys


def test_a_team_whose_agents_each_have_a_conversation_is_one_run():
    spans = [root := span(None, 0, 30)]
    summary = (" ".join(answer for _, answer in TALKS), "Both things are settled, as you wished.")
    for at, pair in enumerate([*TALKS, summary]):
        member = agent(root, 5 * at, 4, f"member-{at}", more={"gen_ai.conversation.id": f"c{at}"})
        spans += [member, answered(member, 5 * at + 1, *pair)]
    assert [output for _, output in talks(spans)] == [summary[1]]


@pytest.mark.parametrize("key", [None, "user.id"])
def test_a_request_whose_history_holds_another_is_no_run_of_its_own(key):
    """Deleting the first would leave its words in the second."""
    spans = batch(key, SERVER)
    history = [
        {"role": role, "content": text} for role, text in zip(("user", "assistant"), TALKS[0], strict=True)
    ]
    spans[-1] = answered(spans[-2], 6, *TALKS[1], history)
    assert talks(spans) == [(TALKS[0][0], None)]
