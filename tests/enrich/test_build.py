"""The shape of a trace, and the run that it makes."""

from building import agent, built, chat, log, outline, span, tool

from spanjudge.model.telemetry import Resource

HTTP = {"http.request.method": "POST", "tenant": "acme"}


def test_a_trace_with_nothing_about_genai_makes_no_run():
    root = span(attributes=HTTP | {"session.id": "s", "events": "[]", "span.type": "tool"})
    assert built(root, span(root, attributes={"db.system": "postgresql"}), log(root, 1, "checkout")) is None


def test_an_agent_under_an_http_root_is_found_with_its_ids_and_the_listed_attributes():
    root = span(None, 0, 10, HTTP | {"user.id": 42})
    inner = agent(root, 1, 5, question="Hi", answer="Hello", more={"gen_ai.conversation.id": "c-1"})
    run = built(root, inner, chat(inner, 2), attributes=["tenant", "service.version", "absent"])
    assert (run.agent, run.service, run.version, run.model) == ("support", "shop", "1.2", "gpt-4o")
    assert (run.input, run.output, run.conversation_id, run.user_id) == ("Hi", "Hello", "c-1", "42")
    assert run.attributes == {"tenant": "acme", "service.version": "1.2"}
    assert (run.duration_ms, run.gaps) == (10_000, [])


def test_an_unnamed_agent_is_called_after_its_service():
    assert built(chat(None, 0, resource=Resource({"service.name": "billing"}))).agent == "billing"


def test_a_trace_whose_root_never_came_is_a_run_that_says_so():
    lost = agent()
    run = built(chat(lost, 1, ("c1", "stock", {})), tool(lost, 2, "stock", "c1"), chat(lost, 4, "Seven."))
    assert (run.output, len(run.tool_calls), run.usage.llm_calls) == ("Seven.", 1, 2)
    assert run.gap("parent_spans")


def test_a_sub_agent_keeps_its_name_and_depth_on_each_step():
    root = agent(question="Plan a trip", answer="Booked.")
    handover = tool(root, 2, "delegate", "c1", {"to": "flights"}, "LH7", took=10)
    flights = agent(handover, 3, 8, "flights", "Find a flight", "LH7")
    seats = agent(flights, 6, 3, "seats")
    spans = [root, handover, flights, seats, tool(flights, 4, "search"), tool(seats, 7, "pick")]
    run = built(*spans, chat(flights, 9.5, "LH7", model="gpt-4o-mini"), chat(root, 13, "Booked."))
    assert outline(run, "agent", "depth") == [
        ("user", "Plan a trip", "support", 0),
        ("action", "delegate", "support", 0),
        ("action", "search", "flights", 1),
        ("tool_result", "search", "flights", 1),
        ("action", "pick", "seats", 2),
        ("tool_result", "pick", "seats", 2),
        ("assistant", "LH7", "flights", 1),
        ("tool_result", "delegate", "support", 0),
        ("response", "Booked.", "support", 0),
    ]
    assert (run.agent, run.model, run.input) == ("support", "gpt-4o", "Plan a trip")


def test_parallel_calls_keep_the_order_in_which_the_model_asked():
    root = agent()
    asks = chat(root, 1, ("c1", "stock", {"sku": 1}), ("c2", "stock", {"sku": 2}))
    run = built(
        root,
        asks,
        tool(root, 3, "stock", None, {"sku": 2}, "b"),
        tool(root, 4, "stock", None, {"sku": 1}, "a"),
    )
    assert [(call.id, call.result) for call in run.tool_calls] == [("c1", "a"), ("c2", "b")]


def test_a_reused_call_id_keeps_each_result_with_its_call():
    root = agent()
    spans = [chat(root, 10 * n, ("c", "stock", {"sku": n})) for n in range(3)]
    spans += [tool(root, 10 * n + 2, "stock", "c", result=f"{n} left") for n in range(3)]
    calls = built(root, *spans).tool_calls
    assert [(call.arguments["sku"], call.result) for call in calls] == [(n, f"{n} left") for n in range(3)]


def test_a_tool_with_two_instrumentations_is_called_once():
    outer = tool(root := agent(), 1, "stock", "c1")
    (call,) = built(root, outer, tool(outer, 1, "stock", None, {"sku": 4}, "7 left")).tool_calls
    assert (call.id, call.arguments, call.result) == ("c1", {"sku": 4}, "7 left")


def test_only_a_failure_that_the_agent_did_not_recover_from_fails_the_run():
    root = agent(answer="Sorry.")
    assert built(root, tool(root, 1, "stock", error="down"), chat(root, 3, error="429")).status == "ok"
    crashed = built(root := agent(error="out of budget"), chat(root, 1, "Let me see."))
    assert (crashed.status, crashed.error, crashed.output) == ("error", "out of budget", None)


def test_no_call_seen_is_not_the_same_as_no_call_made():
    assert built(chat(None, 0, more={"gen_ai.response.finish_reasons": ["tool_calls"]})).gap("tool_calls")
    assert built(chat(None, 0, "Hello")).gap("tool_calls") is None


def test_a_cycle_of_parents_loses_nothing():
    one, selfish = agent(), chat(None, 5)
    other = tool(one, 1, "stock")
    one.parent_span_id, selfish.parent_span_id = other.span_id, selfish.span_id
    run = built(one, other, selfish)
    assert ([call.name for call in run.tool_calls], run.usage.input_tokens) == (["stock"], 100)


def test_a_chain_ten_thousand_deep_is_read_to_its_end():
    spans = [agent()]
    for depth in range(1, 10_000):
        spans.append(agent(spans[-1], name=f"a{depth}") if depth % 2 else tool(spans[-1], 0, f"t{depth}"))
    run = built(*spans, chat(spans[-1], 0))
    assert (len(run.tool_calls), run.usage.input_tokens) == (4999, 100)
    assert max(step.depth for step in run.steps) >= 4998
