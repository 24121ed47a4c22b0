"""What the vendors' APIs share. An API makes one request, and leaves retries to its caller."""

import importlib.util
import json
import os
import re
from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

from ...model.usage import Tokens
from ...model.validation import InvalidValue
from ...model.values import parse_json
from ..question import FailedRequest, Question, Reply
from ..settings import ModelSettings

NO_KEY = "not-needed"
# How the APIs that take a schema as a tool refuse to enforce it.
NOT_STRICT = r"strict|schema|grammar|additionalProperties|tools\.\d"
# Why a reply ended, in the words of all four APIs.
_WHOLE = (None, "stop", "end_turn", "stop_sequence", "tool_use", "tool_calls")
_CUT_OFF = ("length", "max_tokens")
_CONTEXT_FULL = "model_context_window_exceeded"


class Request(NamedTuple):
    question: Question
    max_tokens: int
    without: frozenset[str] = frozenset()
    """The names of the API's `optional` features to leave out."""

    @property
    def temperature(self) -> dict[str, float]:
        return {} if "temperature" in self.without else {"temperature": self.question.temperature}

    @property
    def tool(self) -> dict[str, str]:
        """The name and description of the tool that carries the schema, where one must."""
        name = self.question.schema_name
        return {"name": f"report_{name}", "description": f"Report your {name}."}


class Api(ABC):
    """A connection to a vendor's API. Making one imports its SDK, which takes a second or more."""

    module: ClassVar[str]
    extra: ClassVar[str | None] = None
    key_variables: ClassVar[tuple[str, ...]] = ()
    url_variable: ClassVar[str] = ""
    # What some models refuse, each with a pattern for the refusal. A request can go without it.
    optional: ClassVar[dict[str, str]] = {"temperature": "temperature"}

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self._client: Any = self._connect()

    @classmethod
    def key(cls, settings: ModelSettings) -> str | None:
        """The key to send. The vendor's variable is not read for another server, which would then see it."""
        if settings.api_key:
            return settings.api_key.get_secret_value()
        found = (os.environ.get(name, "").strip() for name in cls.key_variables)
        return None if settings.base_url else next(filter(None, found), None)

    @classmethod
    def check(cls, settings: ModelSettings) -> None:
        """Raises InvalidValue for what would fail every request."""
        parents = cls.module.split(".")
        if not all(importlib.util.find_spec(".".join(parents[: n + 1])) for n in range(len(parents))):
            package = f"spanjudge[{cls.extra}]" if cls.extra else cls.module
            raise InvalidValue(f"{settings.provider} models need `pip install '{package}'`", ["model"])
        if cls.key_variables and not (cls.key(settings) or settings.base_url or os.getenv(cls.url_variable)):
            advice = f"set {cls.key_variables[0]}, or give `api_key` or `base_url`"
            raise InvalidValue(f"there is no key for {settings.provider}: {advice}", ["model"])

    @classmethod
    def refused_feature(cls, failure: FailedRequest, without: frozenset[str]) -> str | None:
        """The first optional feature that was sent, and that the failure may be about."""
        if failure.status not in (400, 422):
            return None
        named = (name for name, said in cls.optional.items() if re.search(said, str(failure), re.IGNORECASE))
        return next((name for name in named if name not in without), None)

    @abstractmethod
    def _connect(self) -> Any: ...

    @abstractmethod
    async def ask(self, request: Request) -> Reply: ...

    async def aclose(self) -> None:
        await self._client.close()


def ended(text: str, usage: Tokens, reason: str | None) -> Reply:
    """The reply that ended for `reason`."""
    if reason == _CONTEXT_FULL:  # The prompt was taken, but left no room for the reply.
        raise FailedRequest(413, "the context window filled up during the reply")
    unusual = reason not in (*_WHOLE, *_CUT_OFF)
    return Reply(text=text, usage=usage, cut_off=reason in _CUT_OFF, stopped_by=reason if unusual else None)


def unbounded(schema: Any) -> Any:
    """The schema without its limits on lengths, which many models refuse."""
    if isinstance(schema, list):
        return [unbounded(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    limits = {key for key in ("maxLength", "maxItems") if isinstance(schema.get(key), int)}
    return {key: unbounded(value) for key, value in schema.items() if key not in limits}


def tool_input_text(given: Any, question: Question) -> str:
    """A tool call's input as JSON. A list or object that the model wrote into a string is taken out of it."""
    for name, field in (question.schema or {}).get("properties", {}).items():
        if field.get("type") in ("object", "array") and isinstance(given.get(name), str):
            given[name] = parse_json(given[name])
    return json.dumps(given, ensure_ascii=False)


def failure_of(error: Any) -> FailedRequest:
    """Reads an error of OpenAI's SDK or Anthropic's, which have one shape."""
    if not hasattr(error, "status_code"):
        return FailedRequest(None, error.__cause__ or error)
    body = error.body.get("error", error.body) if isinstance(error.body, dict) else error.body
    message = body.get("message", body) if isinstance(body, dict) else body
    if getattr(error, "code", None) == "insufficient_quota":
        message = f"insufficient_quota: {message}"
    return FailedRequest(error.status_code, message or error, error.response.headers)
