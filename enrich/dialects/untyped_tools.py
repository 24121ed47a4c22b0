"""For SDKs that trace any function, and leave it to the programmer to say which are tools."""

from collections.abc import Callable, Iterator

from ..content.chat import read_messages
from ..observation import Observation, fetched


def untyped_tools(
    nodes: list[Observation], is_untyped: Callable[[Observation], bool]
) -> Iterator[Observation]:
    """The plain spans named as a tool that a model asked for, where that tool has no span of its kind."""
    plain = [seen for seen in nodes if seen.kind == "workflow" and seen.parent and is_untyped(seen)]
    if not plain:
        return
    first_asked: dict[str | None, int] = {}
    for model in (seen for seen in nodes if seen.kind == "model"):
        for draft in read_messages(fetched(model.output), "assistant"):
            if draft.type == "action":
                first_asked[draft.tool_name] = min(
                    model.start_ns, first_asked.get(draft.tool_name, model.start_ns)
                )
    typed = {seen.tool_name for seen in nodes if seen.kind == "tool"}
    for seen in plain:
        name = seen.span.name
        if name in first_asked and name not in typed and first_asked[name] < seen.start_ns:
            yield seen
