"""smolagents under OpenInference. An agent is named by its span, and answers by calling a tool."""

from ..observation import Dialect, Observation


def _relate(nodes: list[Observation]) -> None:
    for seen in nodes:
        if seen.kind == "agent" and any(key.startswith("smolagents.") for key in seen.span.attributes):
            seen.agent = seen.agent or seen.span.name.removesuffix(".run")
        elif seen.kind == "tool" and seen.tool_name == "final_answer" and not seen.failed:
            seen.answers = True


DIALECT = Dialect(
    marks=frozenset({"smolagents.max_steps", "smolagents.tools_names"}),
    relate=_relate,
    own_prompts=("New task:\n",),
)
