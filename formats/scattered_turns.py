"""One turn of Gemini CLI as one trace.

Without a screen it gives each call a trace of its own, and its logs none. Runs are built trace by trace, so
these records get their turn's id as they are decoded. Each keeps the id that it came with as an attribute.
"""

from collections.abc import Sequence

from ..model.telemetry import SENT_TRACE_ID, Log, Span
from ..model.values import digest

_SERVICE = "gemini-cli"
_IN_A_SESSION = "########"  # Between the id of an interactive session and the number of its prompt.


def gather_turns(records: Sequence[Span | Log]) -> None:
    resource, is_scattered = None, False
    own: list[Span | Log] = []
    for record in records:
        if record.resource is not resource:
            resource, is_scattered = record.resource, record.resource.service == _SERVICE
        if is_scattered:
            own.append(record)
    loose = {record.trace_id for record in own if isinstance(record, Span) and _is_outside_a_prompt(record)}
    for record in own:
        if (turn := _turn_of(record, record.trace_id in loose)) and (
            trace_id := digest(turn)
        ) != record.trace_id:
            if record.trace_id:
                record.attributes = record.attributes | {SENT_TRACE_ID: record.trace_id}
            record.trace_id = trace_id


def _is_outside_a_prompt(span: Span) -> bool:
    """With a screen, the span of the user's prompt is around these."""
    is_main = span.attributes.get("gen_ai.prompt.name", 0) == span.attributes.get("gen_ai.conversation.id")
    return not span.parent_span_id and (is_main or span.name == "schedule_tool_calls")


def _turn_of(record: Span | Log, is_loose: bool) -> list[str] | None:
    """A process with no screen takes one turn, unless an editor drives it."""
    process, attributes = record.resource.attributes, record.attributes
    listed = process.get("process.command_args")
    flags = {str(word).partition("=")[0] for word in listed} if isinstance(listed, list) else set()
    if "session.id" not in process or not flags.isdisjoint(("--acp", "--experimental-acp")):
        return None
    key = [str(process.get(name)) for name in ("session.id", "process.pid")]
    if is_loose or not flags.isdisjoint(("-p", "--prompt")):
        return key
    prompt_id = str(attributes.get("prompt_id"))
    if not record.trace_id and _IN_A_SESSION in prompt_id:  # Versions that send no spans.
        return [*key, prompt_id]
    return key if attributes.get("interactive") is False else None
