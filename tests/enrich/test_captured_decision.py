"""A capture that opens with a decision tells that the spans' history is of an earlier run."""

import json

from building import agent, built, capture, chat

from spanjudge.model.step import Step


def test_a_denial_in_the_agent_s_own_words_does_not_repeat_the_paused_turn():
    def exchange(name, result):
        return [
            {
                "role": "assistant",
                "parts": [{"type": "tool_call", "id": name, "name": name, "arguments": {}}],
            },
            {"role": "tool", "parts": [{"type": "tool_call_response", "id": name, "response": result}]},
        ]

    asked = {"role": "user", "parts": [{"type": "text", "content": "Refund 7"}]}
    history = [asked, *exchange("get_order", "shipped"), *exchange("refund", "Not this time")]
    root = agent()
    model = chat(root, 1, "Sorry.", more={"gen_ai.input.messages": json.dumps(history)})
    steps = [
        Step(type="approval", outcome="denied"),
        Step(type="action", tool_name="refund", tool_call_id="refund", arguments={}),
        Step(type="tool_result", tool_name="refund", tool_call_id="refund", result="Not this time"),
    ]
    run = built(root, model, capture(steps, input="no", output="Sorry."))
    assert [call.name for call in run.tool_calls] == ["refund"]
    assert [step.type for step in run.steps] == ["approval", "action", "tool_result", "response"]
