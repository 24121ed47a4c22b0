"""LlamaIndex under OpenInference. Its workflows are sent as printed events, which name the agent at work."""

import re

from ...model.draft import Draft
from ..attributes import label
from ..content.chat import is_printed, tool_output
from ..observation import Dialect, Observation
from .openinference import MARK

_CURRENT_AGENT = re.compile(r"current_agent_name='([^']{1,200})'")
_DEFAULT_NAME = "Agent"


def _relate(nodes: list[Observation]) -> None:
    at_work: dict[Observation | None, str | None] = {}  # By workflow, and by each span within one.
    for seen in nodes:
        owner, _, method = seen.span.name.rpartition(".")
        if seen.kind == "model" and method.startswith("_prepare_"):  # It only builds the request.
            seen.kind, seen.model, seen.is_repeat = None, None, True
        elif seen.kind == "model" and seen.span.scope.name.endswith("llama_index"):
            for draft in seen.output if isinstance(seen.output, list) else ():
                if isinstance(draft, Draft) and draft.content == seen.span.attributes.get("output.value"):
                    draft.content = draft.content and draft.content.removeprefix("assistant: ")
        elif seen.kind == "tool":
            _unwrap_call(seen)
        elif method == "run_agent_step" and seen.parent:
            _read_step(seen, seen.parent, owner, at_work)
        elif method == "run" and isinstance(seen.input, str) and '"start_event"' in seen.input:
            seen.input = None  # The workflow's whole state.
        if at_work:
            at_work[seen] = at_work.get(seen.parent)
            if seen.kind in ("model", "tool", "retrieval"):
                seen.agent = seen.agent or at_work[seen]


def _read_step(
    step: Observation, workflow: Observation, owner: str, at_work: dict[Observation | None, str | None]
) -> None:
    names = _CURRENT_AGENT.findall(label(step.span.attributes, "input.value") or "")
    name = names[-1] if names and names[-1] != _DEFAULT_NAME else None
    at_work[workflow] = name
    if workflow.kind == "workflow":
        workflow.team = owner if workflow.span.name == "AgentWorkflow.run" else name


def _unwrap_call(seen: Observation) -> None:
    output = seen.result
    if not isinstance(output, dict) or not {"tool_name", "raw_input"} <= output.keys():
        return
    seen.result = tool_output(output.get("blocks") or output.get("content") or output.get("raw_output"))
    if isinstance(seen.arguments, dict):  # The workflow passes its context along with the model's arguments.
        seen.arguments = {
            key: value
            for key, value in seen.arguments.items()
            if not (isinstance(value, str) and value[:1] == "<" and is_printed(value))
        }


DIALECT = Dialect(marks=frozenset({MARK}), relate=_relate)
