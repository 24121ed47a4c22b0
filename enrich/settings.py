"""What an operator may tell enrichment."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from ..model.score_kinds import ScoreKind
from ..model.usage import Amount


class Price(BaseModel):
    """US dollars per million tokens. A kind of token that is not priced here costs as much as the others."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    input: Amount
    output: Amount
    cache_read: Amount | None = None
    cache_write: Amount | None = None
    cache_write_1h: Amount | None = None
    input_audio: Amount | None = None
    output_audio: Amount | None = None
    hosted_call: Amount | None = None  # US dollars for each call of a tool that the vendor runs.


SenderField = Literal[
    "input",
    "output",
    "agent",
    "conversation_id",
    "user_id",
    "model",
    "input_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "cost_usd",
    "tool_name",
    "arguments",
    "result",
]


class Sender(BaseModel):
    """How to read one service's telemetry. A span is named by its name, its agent's, or as `KEY=VALUE`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    runs: list[str] = Field(default_factory=list)  # Each of these spans is a run.
    side_calls: list[str] = Field(default_factory=list)  # These hold neither the question nor the answer.
    fields: dict[SenderField, str | list[str]] = Field(default_factory=dict)  # The attributes that hold each.


class EnrichSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    # By model name, in which `*` stands for any text. These beat the price table.
    prices: dict[str, Price] = Field(default_factory=dict)
    # Keys of span, log or resource attributes to copy onto each run.
    attributes: list[str] = Field(default_factory=list)
    # Scales and categories, by the score's name.
    scores: dict[str, ScoreKind] = Field(default_factory=dict)
    # By `service.name`, in which `*` stands for any text.
    senders: dict[str, Sender] = Field(default_factory=dict)
