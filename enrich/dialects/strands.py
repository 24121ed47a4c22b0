"""What Strands Agents adds to the standard: interrupts, cancellation and structured output."""

from ...model.values import as_text
from ..attributes import mapping, structure
from ..content.chat import read_data, read_messages
from ..observation import Approval, Dialect, Observation, fetched


def _relate(nodes: list[Observation]) -> None:
    own = [
        seen
        for seen in nodes
        if seen.span.scope.name.startswith("strands") or "gen_ai.event.start_time" in seen.span.attributes
    ]
    for seen in own:
        if "strands.cancellation.type" in seen.span.attributes:
            seen.stop = "cancelled"
        elif seen.kind == "agent":
            _read_agent(seen)
        elif seen.span.name in ("invoke_swarm", "invoke_graph"):
            seen.team = ""
        elif seen.kind == "tool":
            seen.answers = seen.result == f"Successfully validated {seen.tool_name} structured output"
    stop = next((seen.stop for seen in own if seen.stop), None)
    for seen in own if stop else ():
        if seen.kind == "tool" and not seen.failed and "gen_ai.tool.status" not in seen.span.attributes:
            seen.stop = stop  # A call that ended has a status.


def _read_agent(seen: Observation) -> None:
    messages = structure(fetched(seen.output))
    last = mapping(messages[-1]) if isinstance(messages, list) and messages else {}
    reason = seen.finish_reason or last.get("finish_reason")
    said = next((draft.content for draft in read_messages(messages, "assistant")), None)
    if reason == "interrupt" or (said or "").startswith("[{'id': 'v1:"):
        asked = read_data(said)
        reasons = [mapping(item).get("reason") for item in asked] if isinstance(asked, list) else []
        seen.stop, seen.output = "paused", None
        seen.approvals = [Approval("pending", as_text(text) if text else None) for text in reasons]
    elif reason == "cancelled":
        seen.stop = "cancelled"
    # An agent that is given a person's decision is sent with no message of the user's.
    if (last or seen.events) and all(
        draft.type == "system" for draft in read_messages(fetched(seen.input), "user")
    ):
        seen.approvals = [Approval(None), *seen.approvals]


DIALECT = Dialect(marks=frozenset({"strands.telemetry.tracer", "gen_ai.event.start_time"}), relate=_relate)
