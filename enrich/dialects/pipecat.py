"""Pipecat, which keeps a model's messages under plain keys."""

from ..attributes import content
from ..observation import Dialect, Observation
from .logged import said


def _read(seen: Observation) -> None:
    if seen.kind == "model":
        attributes = seen.span.attributes
        seen.input = seen.input or content(attributes, "input")
        seen.output = seen.output or said("assistant", content(attributes, "output", "text_output"))
        seen.instructions = seen.instructions or content(attributes, "system")
        seen.streamed = attributes.get("stream") is True


DIALECT = Dialect(marks=frozenset({"pipecat"}), read=_read)
