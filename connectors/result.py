"""What one call of an agent gave."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from ..model.errors import SpanjudgeError
from ..model.run import RunStatus, StopReason
from ..model.step import Step
from ..model.usage import ModelCall, Usage
from ..model.values import Json, Text


class AgentResult(BaseModel):
    """A `trajectory` of `None` was not seen. A list is all that the agent did after the prompt.

    `server_run_ids` and `conversation_ids` join spans that did not continue the trace id.
    `carry` is whatever the next turn needs, which finds it in `context.previous`. It is never stored.
    """

    model_config = ConfigDict(extra="forbid", validate_assignment=True)

    output: Text | None = None
    trajectory: list[Step] | None = None
    metadata: dict[Text, Json] = Field(default_factory=dict)
    usage: Usage | None = None
    status: RunStatus = "ok"
    stop_reason: StopReason | None = None
    error: Text | None = None
    model: Text | None = None
    server_run_ids: list[Text] = Field(default_factory=list)
    conversation_ids: list[Text] = Field(default_factory=list)
    diff: Text | None = None
    model_calls: list[ModelCall] | None = Field(default=None, exclude=True, repr=False)  # Set by the proxy.
    carry: Any = Field(default=None, exclude=True, repr=False)


class AgentFailed(SpanjudgeError):
    """Raised by a connector to end the run as an error, with this message as its cause."""

    exit_code = 3
