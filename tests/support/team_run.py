"""One run with all that a team's can hold."""

from spanjudge.model import Run

MARKUP = "<b>[bold]x</b>"


def team_run(**fields):
    def call(name, call_id, agent="triage", **more):
        return {"type": "action", "tool_name": name, "tool_call_id": call_id, "agent": agent, **more}

    def result(call_id, value, agent="triage", **more):
        return {"type": "tool_result", "tool_call_id": call_id, "result": value, "agent": agent, **more}

    found = [{"id": f"kb-{n}", "content": f"Rule {n} {MARKUP}", "score": 1 / n} for n in range(1, 61)]
    inner = {"agent": "researcher", "depth": 1}
    steps = [
        {"type": "user", "content": "Refund order 7"},
        {"type": "guardrail", "name": "on_topic", "outcome": "passed", "agent": "triage"},
        call("weather", "a", arguments={"city": "Oslo"}),
        call("weather", "b", arguments={"city": "Rome"}),
        result("b", "sunny"),
        result("a", "snow"),
        *(
            step
            for n in range(25)
            for step in (call("search", f"s{n}", **inner), result(f"s{n}", f"hit {n}", **inner))
        ),
        {
            "type": "retrieval",
            "name": "handbook",
            "content": "refunds",
            "documents": found,
            "agent": "triage",
        },
        call("to_billing", "h", kind="handoff", arguments={}),
        call("refund", "r", "billing", arguments={"order": 7}, state="pending"),
        {"type": "approval", "tool_name": "refund", "outcome": "pending", "agent": "billing"},
    ]
    facts = {"id": "7" * 32, "agent": "desk", "agents": ["triage", "researcher", "billing"], "tags": ["beta"]}
    return Run(**facts | {"input": "Refund order 7", "stop_reason": "paused", "steps": steps} | fields)
