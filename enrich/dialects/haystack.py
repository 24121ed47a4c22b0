"""Haystack under OpenInference. A pipeline's output is keyed by component, and a retriever gets a vector."""

import re
from functools import partial
from typing import Any

from ...model.draft import Draft
from ...model.message_parts import answered
from ..attributes import content, first, mapping
from ..content.chat import python_literal, read_messages
from ..content.documents import read_query
from ..observation import Dialect, Observation, fetched
from .openinference import MARK

_PIPELINES = ("Pipeline.run", "Pipeline.run_async", "AsyncPipeline.run", "AsyncPipeline.run_async")
_PRINTED_RESULT = re.compile(
    r"""ChatMessage\(_role=<ChatRole.TOOL: 'tool'>, _content=\[ToolCallResult\("""
    r"""result=(?P<result>'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"), """
    r"""origin=ToolCall\(tool_name='(?P<name>[^']+)'"""
    r""".*\), error=(?P<error>True|False)\)""",
    re.DOTALL,
)


def _relate(nodes: list[Observation]) -> None:
    embedded: dict[Observation | None, object] = {}  # By pipeline, the text that was embedded last.
    for seen in nodes:
        if seen.kind == "embedding":
            embedded[seen.parent] = content(seen.span.attributes, "embedding.embeddings.0.embedding.text")
        elif seen.kind == "retrieval" and seen.parent in embedded and read_query(seen.input) is None:
            seen.input = embedded[seen.parent]
        elif seen.kind == "model" and "ToolCallResult(" in str(seen.span.attributes.get("input.value")):
            seen.input = partial(_with_results, seen.input, seen.span.attributes["input.value"])
        elif seen.span.name in _PIPELINES:
            components = [mapping(output) for output in mapping(seen.output).values()]
            answers = [found for output in components if (found := first(output, "answers", "replies"))]
            if len(answers) == 1 and isinstance(answers[0], list):
                seen.output = answers[0][:1]


def _with_results(history: Any, request: Any) -> list[Draft]:
    """The flattened messages leave a tool's result out. Only its printed message has it."""
    drafts = [draft for draft in read_messages(fetched(history), "user") if draft.type != "tool_result"]
    messages = mapping(request).get("messages")
    for message in messages if isinstance(messages, list) else ():
        if isinstance(message, str) and (found := _PRINTED_RESULT.match(message)):
            drafts.append(
                answered(None, found["name"], python_literal(found["result"]), found["error"] == "True")
            )
    return drafts


DIALECT = Dialect(marks=frozenset({MARK}), relate=_relate)
