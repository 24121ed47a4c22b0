"""What a model is asked, what it replies, and how a request fails."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from ..model.errors import BadInput
from ..model.retry_after import asked_pause
from ..model.usage import Tokens
from ..model.values import Text


class Message(NamedTuple):
    role: Literal["user", "assistant"]
    content: str


class Question(NamedTuple):
    system: str
    messages: Sequence[Message]
    """They take turns. The first and the last are the user's."""
    schema: dict[str, Any] | None = None
    """The JSON schema of an object to reply with. Some models take none, so describe it in `system` too."""
    temperature: float = 0.0
    schema_name: str = "reply"

    @property
    def text(self) -> str:
        return self.system + "".join(message.content for message in self.messages)


class Reply(BaseModel):
    text: Text
    usage: Tokens
    cut_off: bool = False
    stopped_by: str | None = None  # An unusual end, such as a content filter's.
    cached: bool = False


class TooLong(BadInput):
    """The model cannot take the prompt."""


class FailedRequest(Exception):
    """An API's error status, or, with no status, the lack of an answer. It never leaves the client."""

    def __init__(self, status: int | None, message: object, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(str(message))
        self.status, self.retry_after = status, asked_pause(headers or {})

    @property
    def is_too_large(self) -> bool:
        """OpenAI's 429 for one request that is over the account's tokens per minute. No wait helps it."""
        return "Request too large" in str(self)

    @property
    def may_pass(self) -> bool:
        """Whether the same request may work later. 424 is Bedrock's for a model's broken tool call."""
        return (
            self.status in (None, 408, 409, 424, 429) or (self.status or 0) >= 500
        ) and not self.is_too_large

    @property
    def is_throttling(self) -> bool:
        """Whether the API asks for fewer calls. An account without credit gets a 429 too."""
        return self.status in (429, 503, 529) and self.may_pass and "insufficient_quota" not in str(self)
