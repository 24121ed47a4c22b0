"""One thing that differs between two sets of runs."""

from typing import Literal

from pydantic import BaseModel

Kind = Literal[
    "prompt",
    "tool_definition",
    "model",
    "tool_error",
    "tool_result",
    "tool_latency",
    "tool_use",
    "cache",
    "steps",
    "tokens",
    "cost",
    "topic",
]


class Change(BaseModel):
    """A changed prompt or tool has a unified `diff`. A changed figure has its values and its `verdict`."""

    kind: Kind
    subject: str  # A tool, a model, a figure or a topic's id.
    text: str
    agent: str | None = None  # Only where several agents are on both sides.
    diff: str | None = None
    baseline: float | None = None
    candidate: float | None = None
    verdict: Literal["better", "worse"] | None = None
